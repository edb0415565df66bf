"""Collect rows into a run folder, from an earlier run and from a model, keeping its record true."""

import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn

import numpy as np

from landwater.asking.base import Batch
from landwater.errors import InputError
from landwater.geo.points import Points
from landwater.scoring.scored import ScoredRun
from landwater.store.arithmetic import STOCK, Origin
from landwater.store.arrays import ArrayFile, array_files
from landwater.store.folder import RunFolder
from landwater.store.read import read_rows
from landwater.store.record import Record, Reuse, SelfCheck, read_record
from landwater.store.thoughts import ThoughtFile
from landwater.workflows.progress import Pace, Progress

log = logging.getLogger(__name__)


class SelfCheckError(Exception):
    """The shared engine is not exact here. The record says by how much."""


class EarlierRun:
    """The run that --reuse names. `origin` is what computes the rest of the run of `record`."""

    def __init__(self, path: Path, record: Record, points: Points, origin: Origin) -> None:
        def refuse(problem: str, advice: str = "") -> NoReturn:
            raise InputError(f"cannot reuse {path}: {problem}; drop --reuse{advice}")

        self._name, other = path.resolve().name, read_record(path)
        if differences := record.differences(other):
            refuse(f"it differs in {', '.join(differences)}")
        if conflict := other.origin.conflict(origin):
            stock = ", or add --kernels stock" * (other.arithmetic == STOCK != origin.arithmetic)
            refuse(f"it was computed {conflict}", f" to ask every point anew{stock}")
        self._machines = tuple(other.origin.machines)
        self._rows = rows = read_rows(path, other)
        if rows.edited:
            refuse("its answers have been edited")
        if other.self_check and not other.self_check.passed:
            refuse("it failed its self-check")
        self._thoughts = ThoughtFile(path, other, rows.points)
        self._arrays = array_files(path, other, len(rows.points))
        files: list[ThoughtFile | ArrayFile] = [self._thoughts, *self._arrays.values()]
        for file in files:
            if not file.complete[rows.index].all():
                refuse(f"its {file.path.name} lacks points")
        self._index = points.find(**rows.points.keeping(rows.index).where)
        if not (self._index >= 0).any():
            refuse("none of its points is one of this run's")

    def copy_to(self, folder: RunFolder) -> None:
        """Append the rows that the folder lacks, with their thoughts and arrays."""
        rows, reused = self._rows, folder.record.reused
        if not len(new := np.flatnonzero(np.isin(self._index, folder.missing))):
            return
        if all(known.answers_sha256 != rows.sha256 for known in reused):
            source = {"run": self._name, "answers_sha256": rows.sha256, "machines": self._machines}
            folder.save(reused=(*reused, Reuse.of(source | {"points": len(new)})))
        stored = rows.table.iloc[new].to_dict("records")
        for name, file in self._arrays.items():
            entries = file.read()
            for row, i in zip(stored, rows.index[new], strict=True):
                row[name] = entries[i]
        folder.append(self._index[new], stored, self._thoughts.of(rows.index[new]))
        log.info("Reused %s points of %s", f"{len(new):,}", self._name)


def store(folder: RunFolder, batches: Iterable[Batch], score: Callable[[], ScoredRun]) -> None:
    """Append the batches, showing progress. `score` scores the rows so far.

    A new machine and a self-check reach the disk before the lines that they speak of.
    """
    pace = Pace(folder.record, time.perf_counter())
    with Progress(folder, pace, score) as progress:
        for batch in batches:
            record, machine = folder.record, batch.worker.machine
            if conflict := machine and record.origin.conflict(Origin(batch.arithmetic, [machine])):
                raise InputError(
                    f"worker {batch.address} cannot join a run computed {conflict}; the rows so "
                    "far are kept, so remove that worker and repeat the command"
                )
            folder.note(usage=batch.usage)
            folder.add_work(
                batch.worker,
                len(batch.rows),
                batch.address,
                prompt_tokens=batch.prompt_tokens,
                decoded_tokens=batch.decoded_tokens,
                seconds=pace.add(batch, time.perf_counter()),
            )
            if batch.check:
                folder.save(self_check=_combined(record.self_check, batch.check))
                if not batch.check.passed:
                    raise SelfCheckError
            folder.append(batch.index, batch.rows, batch.thoughts)
            progress.done += len(batch.rows)


def _combined(one: SelfCheck | None, other: SelfCheck) -> SelfCheck:
    if one is None:
        return other
    return SelfCheck(
        points=one.points + other.points,
        largest_difference=max(one.largest_difference, other.largest_difference),
        passed=one.passed and other.passed,
    )
