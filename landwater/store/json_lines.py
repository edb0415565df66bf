"""An append-only file of JSON lines that survives a crash and never alters a foreign file."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import ValidationError

from landwater.base.files import with_filename
from landwater.base.settings import Settings
from landwater.errors import InputError

Line = TypeVar("Line", bound=Settings)


class JsonLines(Generic[Line]):
    """Holds one `kind` a line. Call `read` before `append`. With no `path`, nothing is stored."""

    def __init__(self, path: Path | None, kind: type[Line]) -> None:
        self.path, self._kind = path, kind
        self._torn_bytes, self._line_end = 0, b""

    def read(self) -> list[Line]:
        return [line for _, line in self.with_offsets()]

    def with_offsets(self) -> Iterator[tuple[int, Line]]:
        """Yield every line but a last one that a crash cut short. Anything else is refused."""
        if not (self.path and self.path.exists()):
            return
        offset, first = 0, True
        with self.path.open("rb") as file:
            for number, text in enumerate(file, 1):
                ended = text.endswith(b"\n")
                try:
                    if text.strip():
                        yield offset, self._kind.model_validate_json(text)
                        first = False
                    self._line_end = b"" if ended else b"\n"
                except ValidationError as error:
                    if ended or not self._is_torn(text, error, first=first):
                        raise InputError(
                            f"{self.path}, line {number} is not as landwater writes it; choose "
                            "another --out, or if the file is this run's, restore or delete that "
                            "line"
                        ) from error
                    self._torn_bytes = len(text)
                offset += len(text)

    def _is_torn(self, line: bytes, error: ValidationError, *, first: bool) -> bool:
        """Whether a last line is unfinished. A first line must also begin as ours do."""
        problem = error.errors()[0]
        start = f'{{"{next(iter(self._kind.model_fields))}":'.encode()
        ours = not first or (start.startswith(line[: len(start)]) and "EOF" in problem["msg"])
        return ours and problem["type"] == "json_invalid"

    def append(self, line: Line, *, sync: bool = False) -> int:
        """Add a line, in place of a torn one, and return its offset. `sync` waits for the disk."""
        if not self.path:
            return 0
        with with_filename(self.path), self.path.open("ab") as file:
            end = file.tell() - self._torn_bytes
            if self._torn_bytes:
                file.truncate(end)
            file.write(self._line_end + encode(line))
            offset, self._torn_bytes, self._line_end = end + len(self._line_end), 0, b""
            if sync:
                file.flush()
                os.fsync(file.fileno())
        return offset


def encode(line: Settings) -> bytes:
    return line.model_dump_json(exclude_defaults=True).encode() + b"\n"
