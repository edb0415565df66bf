"""What a run would take, found without downloading or writing anything."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import psutil

from landwater.asking.base import Destination
from landwater.asking.local import SELF_CHECK_POINTS, LocalAsker
from landwater.asking.points import PointAsker
from landwater.backends.base import Backend, Request, Steps
from landwater.backends.memory import least_memory
from landwater.backends.tokenizer import shared_length
from landwater.geo import order
from landwater.geo.grid import Point
from landwater.geo.points import Points
from landwater.store.read import missing_points
from landwater.store.record import RECORD, Record, read_record
from landwater.workflows import run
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
    destination = Destination(path, stored, points)
    if stored:
        run.record_for(destination, grid, stored)
    missing = missing_points(path, points)
    if not isinstance(asker, LocalAsker):  # Timing a served model would cost money.
        return Forecast(len(missing), None, 0, 0)
    source = asker.backend.source
    if not source.is_here:
        return Forecast(len(missing), None, least_memory(source), source.download_bytes)
    with closing(asker):
        record = run.record_for(destination, grid, asker.prepare(grid, truth.used, destination))
        # Without the coordinates that its grid has cached, since it may go to a cluster.
        task = partial(_measure, Record.of(record.model_dump()), points, missing)
        [(seconds, memory)] = asker.backend.execute([task])
        seconds /= asker.backend.cluster_size() or 1
    return Forecast(len(missing), round(seconds, 1), max(memory, least_memory(source)), 0)


def _measure(
    record: Record, points: Points, missing: np.ndarray, backend: Backend
) -> Iterator[tuple[float, int]]:
    """Begin the run, and yield the seconds of all of it and the memory that it holds."""
    asker, engine = PointAsker(backend, record), backend.compute.engine
    signed = record.question.coordinates == "signed"
    seconds, left, until = 0.0, len(missing), time.perf_counter() + _MEASURED_S
    for block in order.blocks(points, missing, rows=asker.points_at_once, sign_first=signed):
        taken = _time(asker, points.at(block), engine, _MEASURED_S)
        seconds, left = seconds + taken, left - len(block)
        if time.perf_counter() > until:
            seconds += taken / len(block) * left
            break
    memory = psutil.Process().memory_info().rss
    # The self-check decodes a few points alone, which is much of a short run. It does not think.
    if engine == "shared" and len(missing) and not record.think:
        alone = _time(asker, points.at(missing[:1]), "plain", _MEASURED_S / 5)
        seconds += alone * min(SELF_CHECK_POINTS, len(missing))
    yield seconds, memory


def _time(asker: PointAsker, points: Sequence[Point], engine: str, limit_s: float) -> float:
    """Estimate the seconds that these points take, from about `limit_s` of asking them.

    Fixed answers take a known number of tokens, which for countries is hundreds a point, so the
    work is counted in tokens. Other replies have no known length, so it is counted in requests.
    """
    started, backend = time.perf_counter(), asker.backend
    requests = [r for each in asker.wordings for point in points for r in each.requests_at(point)]
    # Each mark is a time, and the work done by then.
    if fixed := asker.readout.request not in ("number", "text") and not asker.record.think:
        total, least = backend.decoded_tokens + _tokens(asker.record, requests, engine), 1
        marks = []
    else:
        total, least = len(requests), 2 * asker.lanes
        marks = [(started, 0)]

    def is_over() -> bool:
        seconds, work = np.subtract(marks[-1], marks[0]) if marks else (0, 0)
        return seconds > limit_s and work >= least

    def timed(request: Request) -> Steps[None]:
        while request.tokens and not is_over():
            request.send((yield request.step))
            if (fixed or not request.tokens) and not is_over():
                marks.append((time.perf_counter(), backend.decoded_tokens if fixed else len(marks)))

    timers = [
        Request(
            timed(r), r.room, open_ended=r.open_ended, activations=r.activations, prompt=r.prompt
        )
        for r in requests
    ]
    for _ in backend.run(timers, engine):
        if is_over():
            (first_s, first), (last_s, last) = marks[0], marks[-1]
            return last_s - started + (last_s - first_s) / (last - first) * max(0, total - last)
    return time.perf_counter() - started


def _tokens(record: Record, requests: Sequence[Request], engine: str) -> int:
    """Count the tokens to decode: the prompts, and each proper prefix of an answer after each."""
    prompts = sorted(request.prompt for request in requests)
    shared = sum(shared_length(a, b) for a, b in pairwise(prompts))
    shared *= engine == "shared"
    answers = [each.prompt.answers for each in record.each_wording]
    prefixes = sum(len({a[:i] for a in each for i in range(1, len(a))}) for each in answers)
    return sum(map(len, prompts)) - shared + prefixes * len(requests) // len(answers)
