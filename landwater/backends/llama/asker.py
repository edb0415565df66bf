"""Points in, rows out. The same code serves a local run, a cluster's workers and the audit."""

import logging
import math
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from landwater.backends.base import EXAMPLE, Batch, Preview
from landwater.backends.llama.generation import Rethinking, Thinking
from landwater.backends.llama.queries import Query
from landwater.backends.llama.requests import Requests, describe_prompt
from landwater.backends.llama.runner import Runner
from landwater.errors import InputError
from landwater.geo.grid import Point
from landwater.readouts import readout_of
from landwater.readouts.base import Row
from landwater.store.record import ROUNDING, Record, SelfCheck, Worker
from landwater.store.thoughts import Thought

log = logging.getLogger(__name__)

SELF_CHECK_POINTS = 8
_LIKELIEST = 10
_AUDITED_TOGETHER = 256


def with_checks(blocks: list[np.ndarray]) -> list[tuple[np.ndarray, int]]:
    """Each block with its share of the self-check. The first and the last always have some."""
    places = np.linspace(0, len(blocks) - 1, SELF_CHECK_POINTS).round().tolist()
    return [(block, min(places.count(i), len(block))) for i, block in enumerate(blocks)]


def _taken(queries: Sequence[Query], point: Point) -> list[Thought]:
    return [q.take_thought(point, k) for k, q in enumerate(queries) if isinstance(q, Thinking)]


class Asker:
    def __init__(self, runner: Runner, record: Record, engine: str) -> None:
        self.runner, self.record, self.engine = runner, record, engine
        self.readout, self.requests = readout_of(record.question), Requests(runner, record)
        example = self.requests.queries(EXAMPLE)
        length = len(example[0].prompt) + example[0].room
        self.lanes = 1 if engine == "plain" else runner.lanes(length)
        self.points_at_once = max(1, self.lanes // len(example))

    def preview(self, points: Sequence[Point]) -> list[Preview]:
        """With thinking, after each point's first thought."""
        if notice := self.runner.arithmetic.notice:
            log.warning("%s", notice)
        requests, model, recorded = self.requests, self.runner.model, self.record.prompt
        prompts = [describe_prompt(requests.prompter, self.record.question, p) for p in points]
        if any(prompt.answers != recorded.answers for prompt in prompts):
            raise InputError(
                "the answers' tokens change from point to point; "
                "do not end the prompt with a coordinate"
            )
        choices = [requests.choice(prompt.tokens, _LIKELIEST) for prompt in prompts]
        queries = list(map(requests.after_first_thought, points, choices))
        for _ in self.runner.ask(queries, self.engine):
            pass
        return [
            Preview(
                point=point,
                prompt=prompt,
                pieces=list(map(model.piece, prompt.tokens)),
                mass=math.fsum(map(math.exp, choice.logp)),
                answers=[
                    (model.text(tokens), math.exp(logp))
                    for tokens, logp in zip(recorded.answers, choice.logp, strict=False)
                ],
                likeliest=[(model.piece(token), p) for token, p in choice.likeliest],
                thought=(thought := next(iter(_taken([query], point)), None)),
                thought_as_read=model.text(thought.token_ids) if thought else "",
            )
            for point, prompt, choice, query in zip(points, prompts, choices, queries, strict=True)
        ]

    def ask(
        self,
        index: np.ndarray,
        points: Sequence[Point],
        engine: str,
        queries_at: Callable[[Point], list[Query]] | None = None,
    ) -> Iterator[Batch]:
        """Yields points as they finish, labelled by their entries in `index`."""
        runner = self.runner
        since, decoded = time.perf_counter(), runner.work.tokens
        [machine] = runner.arithmetic.origin.machines
        worker = Worker(engine=engine, threads=runner.threads, lanes=self.lanes, machine=machine)
        queries = runner.pool.map(queries_at or self.requests.queries, points)
        each = len(queries[0])
        waiting = [each] * len(points)
        for finished in runner.ask([query for own in queries for query in own], engine):
            done = []
            for i in finished:
                waiting[i // each] -= 1
                if not waiting[i // each]:
                    done.append(i // each)
            if done:
                replies = [[r for q in queries[i] for r in q.replies(runner.model)] for i in done]
                yield Batch(
                    index=index[done],
                    rows=self.readout.rows(replies),
                    thoughts=[thought for i in done for thought in _taken(queries[i], points[i])],
                    worker=worker,
                    arithmetic=runner.arithmetic.name,
                    prompt_tokens=sum(len(queries[i][0].prompt) for i in done),
                    decoded_tokens=runner.work.tokens - decoded,
                    seconds=time.perf_counter() - since,
                )
                since, decoded = time.perf_counter(), runner.work.tokens

    def plain_rows(
        self, points: Sequence[Point], thoughts_at: Callable[[Point], Sequence[Thought]]
    ) -> Iterator[Row]:
        """Each point's row in order, from the plain engine. Thoughts are replayed, not drawn."""

        def replaying(point: Point) -> list[Query]:
            return self.requests.replaying(point, thoughts_at(point))

        for start in range(0, len(points), _AUDITED_TOGETHER):
            some = points[start : start + _AUDITED_TOGETHER]
            for batch in self.ask(np.arange(len(some)), some, "plain", replaying):
                yield from batch.rows

    def rethink(self, thoughts: Iterable[Thought]) -> Iterator[Rethinking]:
        """Follow stored thoughts token by token, many at once, in any order."""
        rest = map(self.requests.rethinking, thoughts)
        while queries := list(islice(rest, _AUDITED_TOGETHER)):
            for finished in self.runner.ask(queries, "shared"):
                yield from (queries[i] for i in finished)

    def block(self, index: np.ndarray, points: Sequence[Point], checks: int) -> Iterator[Batch]:
        """The last batch waits for the self-check, so that no run can finish unchecked."""
        checks *= self.engine == "shared"
        places = random.Random(len(points)).sample(range(len(points)), checks)
        chosen = {int(index[i]): points[i] for i in places}
        rows: dict[Point, Row] = {}
        thoughts: dict[Point, list[Thought]] = {point: [] for point in chosen.values()}
        left = len(points)
        for batch in self.ask(index, points, self.engine):
            found = zip(batch.index.tolist(), batch.rows, strict=True)
            rows |= {chosen[i]: row for i, row in found if i in chosen}
            for thought in batch.thoughts:
                thoughts.get(thought.point, []).append(thought)
            if left := left - len(batch.rows):
                yield batch
        if checks:  # After the loop, which holds the lanes' memory.
            again = pd.DataFrame(self.plain_rows(list(rows), thoughts.__getitem__))
            apart = self.readout.distance(pd.DataFrame(rows.values()), again)
            largest = float(apart.largest.max())
            passed = largest <= ROUNDING and not apart.other_texts.any()
            check = SelfCheck(points=checks, largest_difference=largest, passed=passed)
            batch = replace(batch, check=check)
        yield batch
