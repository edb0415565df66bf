"""Ask a recorded question at points, through any back end that gives logits.

The same code serves a run, a cluster's workers and the audit.
"""

import logging
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from landwater.asking import requests
from landwater.asking.base import EXAMPLE, Batch, Preview
from landwater.asking.inside import Answer, InsideReader
from landwater.asking.prompts import recorded_prompter
from landwater.asking.thinking import Redrawn, Thinker
from landwater.backends.base import Backend, Request, Steps
from landwater.backends.llama.sampler import UNCHANGED
from landwater.backends.threads import ThreadPool
from landwater.backends.tokenizer import Tokens
from landwater.errors import InputError
from landwater.geo.grid import Point
from landwater.readouts import readout_of
from landwater.readouts.base import Reply, Row
from landwater.store.arithmetic import STOCK
from landwater.store.arrays import array_distance
from landwater.store.record import ROUNDING, Record, SelfCheck, Worker
from landwater.store.thoughts import Thought

log = logging.getLogger(__name__)

_LIKELIEST = 10
_AUDITED_TOGETHER = 256

ThoughtsAt = Callable[[Point], Sequence[Thought]]


class _Reader(NamedTuple):
    """How replies are had from a prompt and its seeds. The rest is as in a `Request`."""

    steps: Callable[[Tokens, Sequence[str]], Steps[list[Reply]]]
    room: int
    open_ended: bool = False


def in_arithmetic_of(record: Record, backend: Backend) -> Backend:
    """A run that began with the stock kernels goes on with them."""
    return backend.using(kernels="stock") if record.arithmetic == STOCK else backend


class PointAsker:
    """Asks one wording. Its thoughts at a point are numbered from `first_sample`."""

    def __init__(self, backend: Backend, record: Record, first_sample: int = 0) -> None:
        self._first_sample = first_sample
        self.backend, self.record = in_arithmetic_of(record, backend), record
        self.readout, self._model = readout_of(record.question), backend.tokenizer
        if not (prompter := recorded_prompter(self._model, record)):
            raise InputError(
                "these weights and options do not give the recorded prompt; "
                "use the landwater version that run.json names"
            )
        self.prompter, self._engine = prompter, backend.compute.engine
        self._reader, self._inside = self._choose_reader(), InsideReader(prompter, record)
        example = self._requests(self._reader, None, EXAMPLE)
        length = len(example[0].prompt) + example[0].room
        self.lanes = 1 if self._engine == "plain" else self.backend.lanes(length)
        self.points_at_once = max(1, self.lanes // len(example))

    @cached_property
    def thinker(self) -> Thinker:
        return Thinker(self.prompter, self.record.sampling or UNCHANGED, self.record.think or 0)

    @property
    def _grammar(self) -> requests.NumberGrammar:
        model, height = self._model, not self.record.question.number
        make = partial(requests.NumberGrammar, model, height=height)
        return self.backend.cache.get("grammar", (model, height), make)

    def _choose_reader(self) -> _Reader:
        record, sampling = self.record, self.record.sampling
        if self.readout.request == "text":
            write = partial(requests.write_replies, one_line=self.prompter.template is None)
            steps = partial(write, self._model, sampling or UNCHANGED)
            return _Reader(steps, requests.REPLY_TOKENS, open_ended=True)
        if self.readout.request == "number":
            number = partial(requests.write_number, self._grammar, sampling)
            drawn = not record.think and (record.samples or sampling)  # A thought is the sample.
            return _Reader(
                lambda prompt, seeds: number(prompt, seeds[0] if drawn else None),
                self._grammar.longest,
            )
        return self._scoring(record.prompt.answers)

    def _scoring(self, answers: tuple[Tokens, ...], keep_top: int = 0) -> _Reader:
        by_layer = bool(self.record.layers)
        score = partial(
            requests.score_answers, self._model, answers, keep_top=keep_top, by_layer=by_layer
        )
        return _Reader(lambda prompt, _: score(prompt), max(map(len, answers)) - 1)

    def _prompt(self, point: Point) -> tuple[Tokens, list[str]]:
        """The prompt's tokens, and each sample's seed, which no order of asking can change."""
        record, message = self.record, self.record.question.message_at(point)
        seeds = [f"{record.grid.seed} {k} {message}" for k in range(record.samples or 1)]
        return self.prompter.tokens(message), seeds

    def _requests(
        self, reader: _Reader, stored: ThoughtsAt | None, point: Point
    ) -> list[Request[Answer]]:
        """The requests for a point's samples, after any new or `stored` thoughts."""
        prompt, seeds = self._prompt(point)
        at_answer, request = self._inside.at_answer, partial(self._inside.request, prompt=prompt)

        def at_once(tokens: Tokens, seeds: Sequence[str]) -> Steps[Answer]:
            return (yield from at_answer(reader.steps(tokens, seeds))), []

        def after_thinking(sample: int) -> Steps[Answer]:
            number = self._first_sample + sample
            written, closing = yield from self.thinker.think(prompt, seeds[sample])
            replies = yield from at_answer(
                reader.steps(prompt + written + closing, [seeds[sample]])
            )
            return replies, [self.thinker.thought(point, number, written, closing, replies[0])]

        if not self.record.think and reader.open_ended:  # Replies in text share one tree.
            return [request(at_once(prompt, seeds), reader.room, open_ended=True)]
        if not self.record.think:
            return [request(at_once(prompt, [seed]), reader.room) for seed in seeds]
        if stored:
            thoughts = zip(stored(point)[self._first_sample :][: len(seeds)], seeds, strict=True)
            return [
                request(at_once(prompt + t.token_ids, [s]), len(t.token_ids) + reader.room)
                for t, s in thoughts
            ]
        room = self.record.think + len(self.thinker.time_up) + reader.room
        return [request(after_thinking(k), room, open_ended=True) for k in range(len(seeds))]

    def requests_at(self, stored: ThoughtsAt | None, point: Point) -> list[Request[Answer]]:
        return self._requests(self._reader, stored, point)

    def rows(self, replies: Sequence[Sequence[Reply]]) -> list[Row]:
        return self._inside.rows(replies)

    def is_intact(self, thought: Thought) -> bool:
        return self.thinker.is_intact(thought)

    def preview(self, points: Sequence[Point]) -> Iterator[Preview]:
        """Score the candidates, or the tokens that start a number, after each first thought."""
        if notice := self.backend.notice:
            log.warning("%s", notice)
        model, answers = self._model, self.record.prompt.answers
        prompts = [self.prompter.describe(self.record.question, point) for point in points]
        if any(prompt.answers != answers for prompt in prompts):
            raise InputError(
                "the answers' tokens change from point to point; "
                "do not end the prompt with a coordinate"
            )
        starts = answers or tuple((t,) for t in self._grammar.allowed_after("").tolist())
        reader = self._scoring(starts, _LIKELIEST)
        asked = [self._requests(reader, None, point)[0] for point in points]
        list(self.backend.run(asked, self._engine))
        for prompt, request in zip(prompts, asked, strict=True):
            [reply], thoughts = request.take_result()
            probabilities = list(map(math.exp, reply.logp))
            yield Preview(
                prompt=prompt,
                pieces=list(map(model.piece, prompt.tokens)),
                mass=math.fsum(probabilities),
                answers=list(zip(map(model.text, answers), probabilities, strict=False)),
                likeliest=reply.likeliest,
                thought=thoughts[0] if thoughts else None,
                thought_as_read=model.text(thoughts[0].token_ids) if thoughts else "",
            )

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
        pool = ThreadPool(backend.threads)
        asked = pool.map(partial(self.requests_at, stored), points)
        each = len(asked[0])
        a_wording = each // len(self.record.question.each_wording)
        waiting = [each] * len(points)
        starts = range(0, each, a_wording)  # A wording's prompts share most, so they go together.
        queue = [request for k in starts for some in asked for request in some[k : k + a_wording]]
        for finished in backend.run(queue, engine):
            done = []
            for point in (i // a_wording % len(points) for i in finished):
                waiting[point] -= 1
                if not waiting[point]:
                    done.append(point)
            if done:
                answers = [[request.take_result() for request in asked[i]] for i in done]
                replies = [[reply for some, _ in at for reply in some] for at in answers]
                yield Batch(
                    index=index[done],
                    rows=self.rows(replies),
                    thoughts=[thought for at in answers for _, some in at for thought in some],
                    worker=worker,
                    address=backend.address,
                    arithmetic=origin.arithmetic,
                    prompt_tokens=sum(len(r.prompt) for i in done for r in asked[i][::a_wording]),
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

        def request(thought: Thought) -> Request[Redrawn]:
            prompt, seeds = self._prompt(thought.point)
            steps = self.thinker.redraw(prompt, seeds[thought.sample - self._first_sample], thought)
            return Request(steps, thought.length, open_ended=True)

        rest = map(request, thoughts)
        while asked := list(islice(rest, _AUDITED_TOGETHER)):
            for finished in self.backend.run(asked, "shared"):
                yield from (asked[i].take_result() for i in finished)
