"""What a run would take, found without downloading or writing anything."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import psutil

from landwater.asking.base import Batch, Destination
from landwater.asking.local import SELF_CHECK_POINTS, LocalAsker
from landwater.backends.memory import least_memory
from landwater.store.read import read_rows
from landwater.store.record import RECORD, Record, read_record
from landwater.workflows import run
from landwater.workflows.pace import Pace
from landwater.workflows.score import Scorer
from landwater.workflows.spec import RunSpec

_MEASURED_S = 5  # At least, unless the run is shorter.


@dataclass(frozen=True)
class Forecast:
    """`points` are those left to ask. `seconds` is None unless the model is here to measure."""

    points: int
    seconds: float | None
    memory_bytes: int
    download_bytes: int


def forecast(spec: RunSpec) -> Forecast:
    spec.refuse_unused()
    path, asker = spec.folder, spec.asker
    stored = read_record(path) if (path / RECORD).exists() else None
    truth = run.open_truth(spec, stored, Scorer())
    grid, points, _ = run.plan(spec, truth)
    missing = np.arange(len(points))
    if stored:
        wanted = stored.model_copy(update=run.record_of_points(grid, points))
        missing = np.setdiff1d(missing, read_rows(path, run.resumed(stored, wanted, path)).index)
    if not isinstance(asker, LocalAsker):  # Timing a served model would cost money.
        return Forecast(len(missing), None, 0, 0)
    source = asker.backend.source
    if not source.is_here:
        return Forecast(len(missing), None, least_memory(source), source.download_bytes)
    with closing(asker):
        record = asker.prepare(grid, truth.used, Destination(path, stored, points))
        record = record.model_copy(update=run.record_of_points(grid, points))
        record = run.resumed(stored, record, path) if stored else record
        asker.preview(record, points.spread(1))  # Loading the weights is no part of asking.
        seconds, memory = _measure(asker.answer(record, points, missing), record, len(missing))
    return Forecast(len(missing), round(seconds, 1), max(memory, least_memory(source)), 0)


def _measure(batches: Iterator[Batch], record: Record, points: int) -> tuple[float, int]:
    """Begin the run, and return the seconds of all of it and the most memory that it held."""
    pace, process, memory = Pace(record, time.perf_counter()), psutil.Process(), 0
    checks, tokens = SELF_CHECK_POINTS, 0
    for batch in batches:
        pace.add(batch, time.perf_counter())
        memory = max(memory, process.memory_info().rss)
        points, tokens = points - len(batch.rows), tokens + batch.decoded_tokens
        checks -= batch.check.points if batch.check else 0
        if points and pace.rate and pace.seconds >= _MEASURED_S:
            # The self-check decodes whole prompts, which is much of a short run.
            checked = checks * batch.prompt_tokens / len(batch.rows)
            checked *= batch.worker.engine == "shared"
            return pace.seconds * (1 + checked / tokens) + points / pace.rate, memory
    return pace.seconds, memory
