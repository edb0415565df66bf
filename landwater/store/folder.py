"""Write a run folder so that it can be resumed after anything."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np

from landwater.base.files import remove_partial_files, replacing, with_filename, write_text
from landwater.errors import InputError
from landwater.geo.points import Points
from landwater.readouts import readout_of
from landwater.readouts.base import Row
from landwater.store.columns import format_points
from landwater.store.read import read_rows, stored_sha256
from landwater.store.record import (
    ANSWERS,
    BATCHES,
    MAP,
    POINTS,
    RECORD,
    REPLIES,
    RESULTS,
    SCORES,
    THOUGHTS,
    TRUTH,
    Record,
    is_probe,
    read_record,
    write_record,
)
from landwater.store.rows import format_lines, header_line
from landwater.store.thoughts import Thought, ThoughtFile

_SAVE_EVERY_S = 10
_LOCK = ".landwater.lock"
_DERIVED = (SCORES, MAP, TRUTH)
_INEXACT = ".inexact"  # There from a failed self-check until the run is finished.


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Lock the folder for this process.

    The operating system drops the lock of a killed process. A new folder left empty is removed.
    """
    lock = filelock.FileLock(path / _LOCK, blocking=False)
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
        yield
    finally:
        with suppress(OSError):
            (path / _LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for folder in new:
                folder.rmdir()


@contextmanager
def claim(path: Path) -> Iterator[Record | None]:
    """Lock a run's folder, and give the record that it already holds, if any."""
    with locked(path):
        if is_probe(path):
            raise InputError(f"{path} is a probe, not a run; choose another --out")
        recorded = (path / RECORD).exists()
        if not recorded and any(
            (path / name).exists() for name in (*RESULTS, POINTS, TRUTH, THOUGHTS)
        ):
            raise InputError(f"{path} holds results but no {RECORD}; choose another --out")
        yield read_record(path) if recorded else None


def _lines(path: Path, mode: str) -> IO[str]:
    return path.open(mode, encoding="utf-8", newline="")


class RunFolder:
    """A claimed folder. Rows are appended as they come, and put in order at the end."""

    def __init__(
        self, path: Path, record: Record, points: Points, truth_columns: Iterable[str] = ()
    ) -> None:
        self.path, self.record, self.points = path, record, points
        self._truth_columns = list(truth_columns)
        self._columns = readout_of(record.question).columns
        self.lines = np.full(len(points), "", dtype=object)
        if (path / ANSWERS).exists():
            rows = read_rows(path, record)
            if rows.edited:
                raise InputError(
                    f"{path / rows.edited} has changed since the run finished; restore it, "
                    f"delete {ANSWERS} to ask every point again, or choose another --out"
                )
            if record.think and rows.lines and not (path / THOUGHTS).exists():
                raise InputError(
                    f"{path / THOUGHTS} is missing; restore it, delete {ANSWERS} to ask every "
                    "point again, or choose another --out"
                )
            self.lines[rows.index] = rows.lines
        self._thoughts = ThoughtFile(path, record, points)
        self.lines[~self._thoughts.complete] = ""  # A crash can leave a row without its thoughts.
        self._saved_at = time.monotonic()

    @property
    def missing(self) -> np.ndarray:
        return np.flatnonzero(self.lines == "")

    @property
    def inexact(self) -> bool:
        """Whether the shared engine has failed a self-check, in this process or an earlier one."""
        check = self.record.self_check
        return bool(check and not check.passed) or (self.path / _INEXACT).exists()

    def note(self, **changes: Any) -> None:
        """Change the record. It reaches the disk at the next save."""
        self.record = self.record.model_copy(update=changes)

    def save(self) -> None:
        write_record(self.path, self.record)
        self._saved_at = time.monotonic()

    def discard_answers(self) -> None:
        """After a failed self-check, forget every row. The disk follows at the next `appending`."""
        (self.path / _INEXACT).touch()
        self.lines[:] = ""
        self.forget_workers()

    def forget_workers(self) -> None:
        """Clear the record of who answered, when none of their rows is left."""
        self.note(stints=(), reused=(), self_check=None, decoded_tokens=0, seconds=0)

    def _wrote(self, name: str) -> bool:
        """Whether a file of scores, map or truth is here as this run wrote it."""
        path, record = self.path / name, self.record
        if not path.is_file():
            return False
        if name in record.sha256:
            return stored_sha256(path) == record.sha256[name]
        if name == TRUTH:  # Without a hash, as in format 1, it is known by its columns.
            with path.open(encoding="utf-8", errors="replace") as file:
                header = file.readline().strip().split(",")
            return record.truth.source == "file" and header == ["lat", "lon", *self._truth_columns]
        return record.finished  # The run was stopped before it could record the hash.

    def require_replaceable(self, *names: str) -> None:
        """Raise if one of these files is here, and is someone else's or has been edited."""
        for name in names:
            if (self.path / name).exists() and not self._wrote(name):
                raise InputError(
                    f"{self.path / name} is not as this run wrote it, and would be replaced; "
                    "move it out of the folder, or choose another --out"
                )

    def remove_derived(self) -> None:
        """Remove the scores, map and truth that this run wrote."""
        for name in filter(self._wrote, _DERIVED):
            (self.path / name).unlink()
        self.note(sha256={k: v for k, v in self.record.sha256.items() if k not in _DERIVED})

    def _rewrite(self) -> None:
        with replacing(self.path / ANSWERS) as temporary, _lines(temporary, "w") as file:
            file.write(header_line(self._columns))
            file.writelines(self.lines)
        self._thoughts.rewrite(self.lines != "")

    @contextmanager
    def appending(self) -> Iterator[None]:
        """Around the calls to `append`. If the block succeeds, the answers are final."""
        if len(self.missing) == len(self.lines):  # So that no record vouches for discarded rows.
            (self.path / ANSWERS).unlink(missing_ok=True)
        self.remove_derived()
        self.note(sha256={})
        self.save()
        remove_partial_files(self.path)
        if self.record.points_sha256:
            write_text(self.path / POINTS, format_points(self.points))
        self._rewrite()  # Drops a torn last line.
        try:
            self._file = _lines(self.path / ANSWERS, "a")
            try:
                yield
            finally:
                with with_filename(self.path / ANSWERS):
                    self._file.close()
        except BaseException:
            with suppress(OSError):  # On a full disk the older record still serves.
                self.save()
            raise
        self._rewrite()
        logs = [REPLIES, BATCHES] * bool(self.record.usage) + [THOUGHTS] * bool(self.record.think)
        self.seal(ANSWERS, *(name for name in logs if (self.path / name).exists()))
        (self.path / _INEXACT).unlink(missing_ok=True)

    def append(
        self, index: np.ndarray, rows: Sequence[Row], thoughts: Iterable[Thought] = ()
    ) -> None:
        self._thoughts.append(thoughts)
        lines = format_lines(self._columns, self.points.at(index), rows)
        with with_filename(self.path / ANSWERS):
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
