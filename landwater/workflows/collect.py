"""Collect rows into a run folder, from an earlier run and from a model, keeping its record true."""

import datetime
import logging
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from landwater.asking.base import Batch
from landwater.errors import InputError
from landwater.geo.points import Points
from landwater.scoring.scored import ScoredRun
from landwater.store.arithmetic import STOCK, Origin
from landwater.store.arrays import ArrayFile, array_files, with_arrays
from landwater.store.folder import RunFolder
from landwater.store.read import Rows, read_rows
from landwater.store.record import Record, Reuse, SelfCheck, Worker, read_record
from landwater.store.thoughts import ThoughtFile
from landwater.workflows.pace import Pace
from landwater.workflows.progress import Progress

log = logging.getLogger(__name__)

Reusable = tuple[Reuse, np.ndarray, Rows, ThoughtFile, dict[str, ArrayFile]]


class SelfCheckError(Exception):
    """The shared engine is not exact here. The record says by how much."""


def reusable(path: Path, record: Record, points: Points, origin: Origin) -> Reusable:
    """The rows of the run at `path`, their places among `points` or -1, and its thoughts.

    `origin` is what computes the rest.
    """
    other = read_record(path)
    if differences := record.differences(other):
        raise InputError(
            f"cannot reuse {path}: it differs in {', '.join(differences)}; drop --reuse"
        )
    if conflict := other.origin.conflict(origin):
        stock = other.arithmetic == STOCK != origin.arithmetic
        raise InputError(
            f"cannot reuse {path}: it was computed {conflict}; drop --reuse to ask every point anew"
            + ", or add --kernels stock" * stock
        )
    rows = read_rows(path, other)
    if rows.edited:
        raise InputError(f"cannot reuse {path}: its answers have been edited; drop --reuse")
    if other.self_check and not other.self_check.passed:
        raise InputError(f"cannot reuse {path}: it failed its self-check; drop --reuse")
    index = points.find(lat=rows.table["lat"].to_numpy(), lon=rows.table["lon"].to_numpy())
    thoughts = ThoughtFile(path, other, rows.points)
    if not thoughts.complete[rows.index].all():
        raise InputError(f"cannot reuse {path}: some of its thoughts are missing; drop --reuse")
    arrays = array_files(path, other, len(rows.points))
    if lacking := [name for name, file in arrays.items() if not file.complete[rows.index].all()]:
        raise InputError(f"cannot reuse {path}: its {lacking[0]} lacks points; drop --reuse")
    if not (index >= 0).any():
        raise InputError(
            f"cannot reuse {path}: none of its points is one of this run's; drop --reuse"
        )
    name, machines = path.resolve().name, tuple(other.origin.machines)
    reuse = Reuse(run=name, answers_sha256=rows.sha256, points=0, machines=machines)
    return reuse, index, rows, thoughts, arrays


def take_over(
    folder: RunFolder,
    reuse: Reuse,
    index: np.ndarray,
    rows: Rows,
    thoughts: ThoughtFile,
    arrays: dict[str, ArrayFile],
) -> None:
    new = np.flatnonzero(np.isin(index, folder.missing))
    if not len(new):
        return
    if all(known.answers_sha256 != reuse.answers_sha256 for known in folder.record.reused):
        folder.note(reused=(*folder.record.reused, reuse.model_copy(update={"points": len(new)})))
        folder.save()
    stored = with_arrays(rows.table.iloc[new].to_dict("records"), arrays, rows.index[new])
    folder.append(index[new], stored, thoughts.of(rows.index[new]))
    log.info("Reused %s points of %s", f"{len(new):,}", reuse.run)


def store(folder: RunFolder, batches: Iterable[Batch], score: Callable[[], ScoredRun]) -> None:
    """Append the batches, showing progress. `score` scores the rows so far.

    A new machine and a self-check reach the disk before the lines that they speak of.
    """
    started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    earlier, pace = folder.record.stints, Pace(folder.record, time.perf_counter())
    workers: dict[str, Worker] = {}
    with Progress(folder, pace, score) as progress:
        for batch in batches:
            seconds = pace.add(batch, time.perf_counter())
            record, new = folder.record, batch.address not in workers
            machine = batch.worker.machine
            if (
                new
                and machine
                and (conflict := record.origin.conflict(Origin(batch.arithmetic, [machine])))
            ):
                raise InputError(
                    f"worker {batch.address} cannot join a run computed {conflict}; the rows so "
                    "far are kept, so remove that worker and repeat the command"
                )
            worker = workers.get(batch.address, batch.worker)
            workers[batch.address] = worker.model_copy(
                update={"started": started, "points": worker.points + len(batch.rows)}
            )
            folder.note(
                stints=(*earlier, *workers.values()),
                prompt_tokens=record.prompt_tokens + batch.prompt_tokens,
                decoded_tokens=record.decoded_tokens + batch.decoded_tokens,
                seconds=round(record.seconds + seconds, 6),
                usage=batch.usage,
                self_check=_combined(record.self_check, batch.check),
            )
            if new or batch.check:
                folder.save()
            if batch.check and not batch.check.passed:
                raise SelfCheckError
            folder.append(batch.index, batch.rows, batch.thoughts)
            progress.done += len(batch.rows)


def _combined(one: SelfCheck | None, other: SelfCheck | None) -> SelfCheck | None:
    if one is None or other is None:
        return one or other
    return SelfCheck(
        points=one.points + other.points,
        largest_difference=max(one.largest_difference, other.largest_difference),
        passed=one.passed and other.passed,
    )


class _Lines(tqdm):
    """A progress bar for a log file: plain lines, with no carriage returns."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        print(self, file=sys.stderr)


def progress_bar(
    total: int, *, done: int = 0, unit: str = "points", items: Iterable[object] | None = None
) -> tqdm:
    """On stderr. A log file gets an update every 15 s."""
    kind, every_s, bar = (tqdm, 0.2, " {bar}") if sys.stderr.isatty() else (_Lines, 15, "")
    return kind(
        items,
        total=total,
        initial=done,
        unit=f" {unit}",
        smoothing=0,
        mininterval=every_s,
        maxinterval=60,
        bar_format="{percentage:3.0f}%"
        + bar
        + " {n:,}/{total:,}, {rate_noinv_fmt}, {remaining} left",
    )
