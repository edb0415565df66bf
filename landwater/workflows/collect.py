"""Collect rows into a run folder, from an earlier run and from a model, keeping its record true."""

import datetime
import logging
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from landwater.asking.base import Batch
from landwater.errors import InputError
from landwater.geo.points import Points
from landwater.store.arithmetic import STOCK, Origin
from landwater.store.folder import RunFolder
from landwater.store.read import Rows, read_rows
from landwater.store.record import Record, Reuse, SelfCheck, Worker, read_record
from landwater.store.thoughts import ThoughtFile

log = logging.getLogger(__name__)

_FORECAST_AFTER_S, _LONG_RUN_S = 10, 60

Reusable = tuple[Reuse, np.ndarray, Rows, ThoughtFile]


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
    if not (index >= 0).any():
        raise InputError(
            f"cannot reuse {path}: none of its points is one of this run's; drop --reuse"
        )
    name, machines = path.resolve().name, tuple(other.origin.machines)
    reuse = Reuse(run=name, answers_sha256=rows.sha256, points=0, machines=machines)
    return reuse, index, rows, thoughts


def take_over(
    folder: RunFolder, reuse: Reuse, index: np.ndarray, rows: Rows, thoughts: ThoughtFile
) -> None:
    new = np.flatnonzero(np.isin(index, folder.missing))
    if not len(new):
        return
    if all(known.answers_sha256 != reuse.answers_sha256 for known in folder.record.reused):
        folder.note(reused=(*folder.record.reused, reuse.model_copy(update={"points": len(new)})))
        folder.save()
    folder.append(index[new], rows.table.iloc[new].to_dict("records"), thoughts.of(rows.index[new]))
    log.info("Reused %s points of %s", f"{len(new):,}", reuse.run)


def store(folder: RunFolder, batches: Iterable[Batch]) -> None:
    """A new machine and a self-check reach the disk before the lines that they speak of."""
    started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    earlier, size = folder.record.stints, len(folder.points)
    workers: dict[str, Worker] = {}
    with progress_bar(size, done=size - len(folder.missing)) as bar:
        thoughts = folder.record.thoughts_a_point or 1
        for batch, seconds in _timed(batches, len(folder.missing), thoughts):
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
            bar.update(len(batch.rows))


def _timed(
    batches: Iterable[Batch], points: int, thoughts_a_point: int
) -> Iterator[tuple[Batch, float]]:
    """Yield each batch with its seconds, and say once how long the rest will take, if that is long.

    At first much of the work done is still in the lanes, or on a cluster's other workers. So it
    waits until one worker has reported twice and has filled its lanes twice.
    """
    started, seconds, said = time.perf_counter(), 0.0, False
    done: Counter[str] = Counter()
    rates: dict[str, float] = {}
    for batch in batches:
        worker, before, seconds = batch.address, seconds, time.perf_counter() - started
        yield batch, seconds - before
        again = worker in done
        done[worker] += len(batch.rows)
        if not seconds:
            continue
        rates[worker] = done[worker] / seconds
        settled = again and done[worker] * thoughts_a_point >= 2 * batch.worker.lanes
        if said or not settled or seconds < _FORECAST_AFTER_S:
            continue
        said, left_s = True, points / sum(rates.values()) - seconds
        if left_s >= _LONG_RUN_S:
            with tqdm.external_write_mode(sys.stderr):
                log.info(
                    "The first %s points took %s, so expect about %s more. "
                    "Ctrl-C stops, and the same command resumes.",
                    f"{done.total():,}",
                    _duration(seconds),
                    _duration(left_s),
                )


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} seconds"


def _combined(one: SelfCheck | None, other: SelfCheck | None) -> SelfCheck | None:
    if one is None or other is None:
        return one or other
    return SelfCheck(
        points=one.points + other.points,
        largest_difference=max(one.largest_difference, other.largest_difference),
        passed=one.passed and other.passed,
    )


def progress_bar(
    total: int, *, done: int = 0, unit: str = "points", items: Iterable[object] | None = None
) -> tqdm:
    """On stderr. A log file gets an update every 15 s."""
    every_s = 0.2 if sys.stderr.isatty() else 15
    return tqdm(
        items,
        total=total,
        initial=done,
        unit=f" {unit}",
        smoothing=0,
        mininterval=every_s,
        maxinterval=60,
        bar_format="{percentage:3.0f}% {bar} {n:,}/{total:,}, {rate_noinv_fmt}, {remaining} left",
    )
