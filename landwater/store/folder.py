"""Write a run folder so that it can be resumed after anything."""

import datetime
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Generic

import filelock
import numpy as np

from landwater.base.files import remove_partial_files, replacing, with_filename, write_text
from landwater.base.hashing import text_sha256
from landwater.errors import InputError
from landwater.geo.points import Points
from landwater.readouts import readout_of
from landwater.readouts.base import Row
from landwater.store.arithmetic import Origin
from landwater.store.arrays import array_files
from landwater.store.columns import format_columns, format_points
from landwater.store.draft import is_draft
from landwater.store.read import edited_files, read_rows, stored_sha256
from landwater.store.record import (
    ANSWERS,
    EXPERTS,
    LAYERS,
    MAP,
    POINTS,
    SCORES,
    THOUGHTS,
    TRUTH,
    AnyRecord,
    Record,
    Worker,
    kind_of,
    read_record_as,
    write_record,
)
from landwater.store.rows import format_lines, header_line
from landwater.store.thoughts import Thought, ThoughtFile

_SAVE_EVERY_S = 10
_LOCK = ".landwater.lock"
_DERIVED = (SCORES, MAP, TRUTH)
_INEXACT = ".inexact"  # There from a failed self-check until the run is finished.


@contextmanager
def _locked(path: Path) -> Iterator[None]:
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
def claim(path: Path, kind: type[AnyRecord]) -> Iterator[AnyRecord | None]:
    """Lock a folder for a run of this kind, and yield the record that it already holds, if any."""
    with _locked(path):
        recorded = (path / kind_of(path).file).exists()
        names = (*kind.results, POINTS, TRUTH, THOUGHTS, LAYERS, EXPERTS)
        if not recorded and any((path / name).exists() for name in names):
            raise InputError(f"{path} holds results but no {kind.file}; choose another --out")
        yield read_record_as(kind, path) if recorded else None


class Folder(Generic[AnyRecord]):
    """A claimed folder and its record, for any kind of run."""

    def __init__(self, path: Path, record: AnyRecord) -> None:
        self.path, self.record = path, record
        self._saved_at = time.monotonic()
        self._started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        self._workers: dict[str, int] = {}  # By address, their places in the record's `stints`.

    def note(self, **changes: Any) -> None:
        """Change the record. It reaches the disk at the next save."""
        self.record = self.record.model_copy(update=changes)

    def save(self, **changes: Any) -> None:
        self.note(**changes)
        write_record(self.path, self.record)
        self._saved_at = time.monotonic()

    def seal(self, *names: str) -> None:
        """Record the hashes of finished files."""
        hashes = {name: stored_sha256(self.path / name) for name in names}
        self.save(sha256=self.record.sha256 | hashes)

    def admit(self, origin: Origin) -> None:
        """Record what computes the rest of the run, or raise if stored results cannot join it."""
        if self.record.arithmetic:
            self.record.origin.require_joinable(origin, self.path)
        self.note(arithmetic=origin.arithmetic)

    def add_work(self, worker: Worker, points: int, address: str = "", **amounts: float) -> None:
        """Add points to a worker, and `amounts` to the record's totals. A new worker is saved."""
        stints = list(self.record.stints)
        place = self._workers.setdefault(address, len(stints))
        if is_new := place == len(stints):
            stints.append(worker.model_copy(update={"started": self._started}))
        stints[place] = stints[place].model_copy(update={"points": stints[place].points + points})
        totals = {name: round(getattr(self.record, name) + n, 6) for name, n in amounts.items()}
        (self.save if is_new else self.note)(stints=tuple(stints), **totals)

    def forget_workers(self) -> None:
        """Clear the record of who answered, when none of their results is left."""
        self._workers.clear()
        self.note(stints=(), reused=(), self_check=None, decoded_tokens=0, seconds=0)


class RunFolder(Folder[Record]):
    """A folder of answers. Rows are appended as they come, and put in order at the end."""

    def __init__(
        self, path: Path, record: Record, points: Points, truth: Mapping[str, np.ndarray]
    ) -> None:
        super().__init__(path, record)
        self.points, self._truth = points, points.where | dict(truth)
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
        self._arrays = array_files(path, record, len(points))
        if len(self.missing) < len(points):
            for file in self._arrays.values():
                self.lines[~file.complete] = ""

    @property
    def missing(self) -> np.ndarray:
        return np.flatnonzero(self.lines == "")

    @property
    def inexact(self) -> bool:
        """Whether the shared engine has failed a self-check, in this process or an earlier one."""
        check = self.record.self_check
        return bool(check and not check.passed) or (self.path / _INEXACT).exists()

    def discard_answers(self) -> None:
        """After a failed self-check, forget every row. The disk follows at the next `appending`."""
        (self.path / _INEXACT).touch()
        self.lines[:] = ""
        self.forget_workers()

    def write_truth(self) -> None:
        """Store the truth at the run's points, so that it can be scored without the user's file."""
        write_text(self.path / TRUTH, format_columns(self._truth))
        self.seal(TRUTH)

    def _wrote(self, name: str) -> bool:
        """Whether a file of scores, map or truth is here as this run wrote it."""
        if not (path := self.path / name).is_file():
            return False
        if name in self.record.sha256:
            return not edited_files(self.path, self.record, [name])
        # The run may have been stopped before it could record the hash.
        if name == TRUTH:
            return stored_sha256(path) == text_sha256(format_columns(self._truth))
        return self.record.finished or (name == MAP and is_draft(path))

    def require_replaceable(self, *names: str) -> None:
        """Raise if one of these files is here, and is someone else's or has been edited."""
        for name in names:
            if (self.path / name).exists() and not self._wrote(name):
                raise InputError(
                    f"{self.path / name} is not as this run wrote it, and would be replaced; "
                    "move it out of the folder, or choose another --out"
                )

    def remove_derived(self) -> None:
        """Remove the scores, pictures and truth that this run wrote."""
        derived = (*_DERIVED, *self.record.pictures)
        for name in filter(self._wrote, derived):
            (self.path / name).unlink()
        self.note(sha256={k: v for k, v in self.record.sha256.items() if k not in derived})

    def _rewrite(self) -> None:
        with replacing(self.path / ANSWERS) as temporary, temporary.open("wb") as file:
            file.writelines(map(str.encode, [header_line(self._columns), *self.lines]))
        self._thoughts.rewrite(self.lines != "")

    @contextmanager
    def appending(self) -> Iterator[None]:
        """Around the calls to `append`. If the block succeeds, the answers are final."""
        if len(self.missing) == len(self.lines):  # No record may describe discarded rows.
            (self.path / ANSWERS).unlink(missing_ok=True)
        self.remove_derived()
        self.save(sha256={})
        remove_partial_files(self.path)
        if self.record.points_sha256:
            write_text(self.path / POINTS, format_points(self.points))
        if len(self.missing) == len(self.lines):
            for file in self._arrays.values():
                file.create()
        self._rewrite()  # Drops a torn last line.
        try:
            yield
        except BaseException:
            with suppress(OSError):  # On a full disk the older record still serves.
                self.save()
            raise
        self._rewrite()
        for file in self._arrays.values():
            file.write(self.missing, [], sync=True)
        self.seal(*(name for name in self.record.data_files if (self.path / name).exists()))
        (self.path / _INEXACT).unlink(missing_ok=True)

    def append(
        self, index: np.ndarray, rows: Sequence[Row], thoughts: Iterable[Thought] = ()
    ) -> None:
        self._thoughts.append(thoughts)
        sync = time.monotonic() - self._saved_at > _SAVE_EVERY_S
        for file in self._arrays.values():
            file.write(index, rows, sync=sync)
        lines = format_lines(self._columns, self.points.at(index), rows)
        with with_filename(self.path / ANSWERS), (self.path / ANSWERS).open("ab") as answers:
            answers.write("".join(lines).encode())
            answers.flush()
            self.lines[index] = lines
            if sync:
                os.fsync(answers.fileno())
                self.save()
