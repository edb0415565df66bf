"""Write a run folder so that it can be resumed after anything."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from landwater.base.files import replacing
from landwater.errors import InputError
from landwater.store.read import read_rows, stored_sha256
from landwater.store.record import ANSWERS, MAP, RECORD, SCORES, Record, read_record, write_record
from landwater.store.rows import Layout

_SAVE_EVERY_S = 10


@contextmanager
def claim(path: Path) -> Iterator[Record | None]:
    """Lock the folder for this process, and give the record that it already holds, if any.

    The operating system drops the lock of a killed process. A new folder left empty is removed.
    """
    lock = filelock.FileLock(path / ".lock", blocking=False)
    try:
        new = [folder for folder in (path, *path.parents) if not folder.exists()]
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError(
            f"another landwater process is writing {path}; wait for it, or choose another --out"
        ) from error
    except OSError as error:
        raise InputError(
            f"cannot write to {path}: {error.strerror}; choose another --out"
        ) from error
    try:
        recorded = (path / RECORD).exists()
        if not recorded and any((path / name).exists() for name in (ANSWERS, SCORES, MAP)):
            raise InputError(f"{path} holds results but no {RECORD}; choose another --out")
        yield read_record(path) if recorded else None
    finally:
        with suppress(OSError):
            (path / ".lock").unlink()
        lock.release()
        with suppress(OSError):
            for folder in new:
                folder.rmdir()


class RunFolder:
    """A claimed folder. Lines are appended as they come, and put in grid order at the end."""

    def __init__(self, path: Path, record: Record) -> None:
        self.path, self.record = path, record
        self.layout = Layout(record.question)
        rows = read_rows(path, record)
        self.lines = np.full(record.grid.size, "", dtype=object)
        self.lines[rows.index] = rows.lines
        if (
            record.finished
            and not len(self.missing)
            and rows.sha256 != record.sha256["answers.csv"]
        ):
            raise InputError(
                f"{path / ANSWERS} has changed since the run finished; restore it, "
                "or choose another --out"
            )
        self._saved_at = time.monotonic()

    @property
    def missing(self) -> np.ndarray:
        return np.flatnonzero(self.lines == "")

    def note(self, **changes: Any) -> None:
        """Change the record. It reaches the disk at the next save."""
        self.record = self.record.model_copy(update=changes)

    def save(self) -> None:
        write_record(self.path, self.record)
        self._saved_at = time.monotonic()

    def _rewrite(self) -> None:
        with replacing(self.path / ANSWERS) as temporary, temporary.open("w", newline="") as file:
            file.write(",".join(self.layout.header) + "\n")
            file.writelines(self.lines)

    @contextmanager
    def filling(self) -> Iterator[None]:
        """Around the calls to `append`. If the block succeeds, the answers are final."""
        self.note(sha256={})
        self.save()
        for stale in (self.path / SCORES, self.path / MAP, *self.path.glob(".*.partial")):
            stale.unlink(missing_ok=True)
        self._rewrite()  # Drops a torn last line.
        try:
            with (self.path / ANSWERS).open("a", newline="") as self._file:
                yield
        except BaseException:
            with suppress(OSError):  # On a full disk the older record still serves.
                self.save()
            raise
        self._rewrite()
        self.seal(ANSWERS)

    def append(self, index: np.ndarray, lines: Sequence[str]) -> None:
        self._file.write("".join(lines))
        self._file.flush()
        self.lines[index] = lines
        if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
            os.fsync(self._file.fileno())
            self.save()

    def seal(self, *names: str) -> None:
        """Record the hashes of finished files."""
        hashes = {name: stored_sha256(self.path / name) for name in names}
        self.note(sha256=self.record.sha256 | hashes)
        self.save()
