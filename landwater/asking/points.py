"""Ask a recorded question at points, through any back end that gives logits.

The same code serves a run, a cluster's workers and the audit.
"""

import logging
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pandas as pd

from landwater.asking.base import EXAMPLE, Batch, Preview
from landwater.asking.inside import rows_with_arrays
from landwater.asking.thinking import Redrawn
from landwater.asking.wording import ThoughtsAt, Wording
from landwater.backends.base import Backend, Output
from landwater.backends.threads import ThreadPool
from landwater.geo.grid import Point
from landwater.readouts import readout_of
from landwater.readouts.base import Row
from landwater.store.arithmetic import STOCK
from landwater.store.arrays import array_distance
from landwater.store.record import ROUNDING, Record, SelfCheck, Worker
from landwater.store.thoughts import Thought

log = logging.getLogger(__name__)

_AUDITED_TOGETHER = 256


def in_arithmetic_of(record: Record, backend: Backend) -> Backend:
    """Switch the back end to the stock kernels, if the run began with them."""
    return backend.using(kernels="stock") if record.arithmetic == STOCK else backend


class PointAsker:
    """Asks every wording of a record, each exactly as a run of that wording alone would.

    All their requests go to the back end together, which shares their prefixes.
    """

    watch: Callable[[Point, Output], None] | None = None  # As in `Wording.requests_at`.

    def __init__(self, backend: Backend, record: Record) -> None:
        self.backend, self.record = in_arithmetic_of(record, backend), record
        self.readout, self._engine = readout_of(record.question), backend.compute.engine
        self._samples = record.samples or 1
        self.wordings = [
            Wording(self.backend, each, first_sample=i * self._samples)
            for i, each in enumerate(record.each_wording)
        ]
        examples = [wording.requests_at(EXAMPLE) for wording in self.wordings]
        length = max(len(first.prompt) + first.room for first, *_ in examples)
        self.lanes = 1 if self._engine == "plain" else self.backend.lanes(length)
        self.points_at_once = max(1, self.lanes // sum(map(len, examples)))

    def _wording_of(self, thought: Thought) -> Wording:
        return self.wordings[thought.sample // self._samples]

    def is_intact(self, thought: Thought) -> bool:
        return self._wording_of(thought).thinker.is_intact(thought)

    def preview(self, points: Sequence[Point]) -> Iterator[Preview]:
        if notice := self.backend.notice:
            log.warning("%s", notice)
        for wording in self.wordings:
            yield from wording.preview(points)

    def ask(
        self,
        index: np.ndarray,
        points: Sequence[Point],
        engine: str,
        stored: ThoughtsAt | None = None,
    ) -> Iterator[Batch]:
        """Yield points as they finish, labelled by their entries in `index`."""
        backend = self.backend
        origin, decoded = backend.origin, backend.decoded_tokens
        [machine] = origin.machines
        worker = Worker(engine=engine, threads=backend.threads, lanes=self.lanes, machine=machine)
        asked = ThreadPool(backend.threads).map(  # By point, wording and sample.
            lambda point: [each.requests_at(point, stored, self.watch) for each in self.wordings],
            points,
        )
        # A wording's prompts share most, so they go together.
        queue = [
            (point, request)
            for wording in zip(*asked, strict=True)
            for point, samples in enumerate(wording)
            for request in samples
        ]
        waiting = Counter(point for point, _ in queue)
        for finished in backend.run([request for _, request in queue], engine):
            came = [queue[i][0] for i in finished]
            waiting.subtract(came)
            if done := [point for point in dict.fromkeys(came) if not waiting[point]]:
                answers = [[r.take_result() for r in chain(*asked[i])] for i in done]
                replies = [[reply for some, _ in at for reply in some] for at in answers]
                yield Batch(
                    index=index[done],
                    rows=rows_with_arrays(self.record, self.readout, replies),
                    thoughts=[thought for at in answers for _, some in at for thought in some],
                    worker=worker,
                    address=backend.address,
                    arithmetic=origin.arithmetic,
                    prompt_tokens=sum(len(first.prompt) for i in done for first, *_ in asked[i]),
                    decoded_tokens=backend.decoded_tokens - decoded,
                )
                decoded = backend.decoded_tokens

    def ask_checked(
        self, index: np.ndarray, points: Sequence[Point], checks: int
    ) -> Iterator[Batch]:
        """Ask, then repeat `checks` of the points with the plain engine.

        The last batch waits for that self-check, so that no run can finish unchecked.
        """
        checks *= self._engine == "shared"
        places = random.Random(len(points)).sample(range(len(points)), checks)
        chosen = {int(index[i]): points[i] for i in places}
        rows: dict[Point, Row] = {}
        thoughts: dict[Point, list[Thought]] = {point: [] for point in chosen.values()}
        left = len(points)
        for batch in self.ask(index, points, self._engine):
            answered = zip(batch.index.tolist(), batch.rows, strict=True)
            rows |= {chosen[i]: row for i, row in answered if i in chosen}
            for thought in batch.thoughts:
                thoughts.get(thought.point, []).append(thought)
            if left := left - len(batch.rows):
                yield batch
        if checks:  # After the loop, which holds the lanes' memory.
            if checks > 1 and (self.record.think or len(self.wordings) > 1):  # It takes minutes.
                log.info("Self-check: asking %d points again, one prompt at a time", checks)
            again = list(self.replay(list(rows), thoughts.__getitem__))
            distance = self.readout.distance(pd.DataFrame(rows.values()), pd.DataFrame(again))
            largest = max(float(distance.largest.max()), *map(array_distance, rows.values(), again))
            passed = largest <= ROUNDING and not distance.other_texts.any()
            check = SelfCheck(points=checks, largest_difference=largest, passed=passed)
            batch = replace(batch, check=check)
        yield batch

    def replay(self, points: Sequence[Point], stored: ThoughtsAt) -> Iterator[Row]:
        """Yield each point's row in order, from the plain engine, after its stored thoughts."""
        for start in range(0, len(points), _AUDITED_TOGETHER):
            some = points[start : start + _AUDITED_TOGETHER]
            for batch in self.ask(np.arange(len(some)), some, "plain", stored):
                yield from batch.rows

    def redraw(self, thoughts: Iterable[Thought]) -> Iterator[Redrawn]:
        """Draw the tokens of stored thoughts again, many thoughts at once, in any order."""
        rest = (self._wording_of(thought).redraw(thought) for thought in thoughts)
        while asked := list(islice(rest, _AUDITED_TOGETHER)):
            for finished in self.backend.run(asked, "shared"):
                yield from (asked[i].take_result() for i in finished)
