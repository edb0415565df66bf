"""An append-only file of JSON lines that survives a crash and never alters a foreign file."""

import os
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
        """Every line, but for a last one that a crash cut short. Anything else is refused."""
        if not (self.path and self.path.exists()):
            return []
        lines = self.path.read_bytes().split(b"\n")
        parsed = []
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    parsed.append(self._kind.model_validate_json(line))
            except ValidationError as error:
                if not (number == len(lines) and self._is_torn(line, error, first=not parsed)):
                    raise InputError(
                        f"{self.path}, line {number} is not as landwater writes it; choose "
                        "another --out, or if the file is this run's, restore or delete that line"
                    ) from error
                self._torn_bytes = len(line)
        self._line_end = b"\n" if lines[-1] and not self._torn_bytes else b""
        return parsed

    def _is_torn(self, line: bytes, error: ValidationError, *, first: bool) -> bool:
        """Whether a last line is unfinished. A first line must also begin as ours do."""
        problem = error.errors()[0]
        start = f'{{"{next(iter(self._kind.model_fields))}":"'.encode()
        ours = not first or (line.startswith(start) and "EOF" in problem["msg"])
        return ours and problem["type"] == "json_invalid"

    def append(self, line: Line, *, sync: bool = False) -> None:
        """Add a line, in place of a torn one. With `sync`, it is on the disk on return."""
        if not self.path:
            return
        with with_filename(self.path), self.path.open("ab") as file:
            if self._torn_bytes:
                file.truncate(file.tell() - self._torn_bytes)
            file.write(
                self._line_end + line.model_dump_json(exclude_defaults=True).encode() + b"\n"
            )
            self._torn_bytes, self._line_end = 0, b""
            if sync:
                file.flush()
                os.fsync(file.fileno())
