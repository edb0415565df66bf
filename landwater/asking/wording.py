"""The requests that ask one wording of a question at a point, with its seeds and thoughts."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from landwater.asking import requests
from landwater.asking.base import Preview
from landwater.asking.inside import InsideReader
from landwater.asking.prompts import recorded_prompter
from landwater.asking.thinking import Redrawn, Thinker
from landwater.backends.base import Backend, Output, Request, Step, Steps
from landwater.backends.sampler import UNCHANGED
from landwater.backends.tokenizer import Tokens
from landwater.errors import InputError
from landwater.geo.grid import Point
from landwater.readouts import readout_of
from landwater.readouts.base import Reply
from landwater.store.record import Record
from landwater.store.thoughts import Thought

_LIKELIEST = 10

Answer = tuple[list[Reply], list[Thought]]
ThoughtsAt = Callable[[Point], Sequence[Thought]]


class _Reader(NamedTuple):
    """Gets the replies to a prompt, given their seeds. The other fields are as in a `Request`."""

    steps: Callable[[Tokens, Sequence[str]], Steps[list[Reply]]]
    room: int
    open_ended: bool = False


class Wording:
    """Makes the requests of a record that has one wording.

    Its thoughts at a point are numbered from `first_sample`.
    """

    def __init__(self, backend: Backend, record: Record, first_sample: int) -> None:
        self._backend, self._model, self._record = backend, backend.tokenizer, record
        if not (prompter := recorded_prompter(self._model, record)):
            raise InputError(
                "these weights and options do not give the recorded prompt; "
                "use the landwater version that run.json names"
            )
        self.prompter, self._first_sample = prompter, first_sample
        self._reader, self._inside = self._choose_reader(), InsideReader(prompter, record)

    @cached_property
    def thinker(self) -> Thinker:
        return Thinker(self.prompter, self._record.sampling or UNCHANGED, self._record.think or 0)

    @property
    def _grammar(self) -> requests.NumberGrammar:
        model, height = self._model, not self._record.question.number
        make = partial(requests.NumberGrammar, model, height=height)
        return self._backend.cache.get("grammar", (model, height), make)

    def _choose_reader(self) -> _Reader:
        record, sampling = self._record, self._record.sampling
        kind = readout_of(record.question).request
        if kind == "text":
            write = partial(requests.write_replies, one_line=self.prompter.template is None)
            steps = partial(write, self._model, sampling or UNCHANGED)
            return _Reader(steps, requests.REPLY_TOKENS, open_ended=True)
        if kind == "number":
            number = partial(requests.write_number, self._grammar, sampling)
            drawn = not record.think and (record.samples or sampling)  # A thought is the sample.
            return _Reader(
                lambda prompt, seeds: number(prompt, seeds[0] if drawn else None),
                self._grammar.longest,
            )
        return self._scoring(record.prompt.answers)

    def _scoring(self, answers: tuple[Tokens, ...], keep_top: int = 0) -> _Reader:
        by_layer = bool(self._record.layers)
        score = partial(requests.score_answers, self._model, answers, by_layer=by_layer)
        return _Reader(lambda prompt, _: score(prompt, keep_top), max(map(len, answers)) - 1)

    def _prompt(self, point: Point) -> tuple[Tokens, list[str]]:
        """The prompt's tokens, and each sample's seed, which no order of asking can change."""
        record, message = self._record, self._record.question.message_at(point)
        seeds = [f"{record.grid.seed} {k} {message}" for k in range(record.samples or 1)]
        return self.prompter.tokens(message), seeds

    def requests_at(
        self,
        point: Point,
        stored: ThoughtsAt | None = None,
        watch: Callable[[Point, Output], None] | None = None,
        reader: _Reader | None = None,
    ) -> list[Request[Answer]]:
        """Make the requests for a point's samples, each after its new or `stored` thought.

        `watch` is shown the model's activations at the token that predicts the answer.
        """
        record, inside, reader = self._record, self._inside, reader or self._reader
        prompt, all_seeds = self._prompt(point)
        thinks, looks = bool(record.think and not stored), bool(record.arrays or watch)

        def steps(sample: int, seeds: Sequence[str], thought: Tokens) -> Steps[Answer]:
            experts = []

            def at_answer(output: Output) -> None:
                if record.experts:
                    experts.append(inside.experts(output))
                if watch:
                    watch(point, output)

            if record.experts:
                experts.append(inside.experts((yield Step(inside.up_to_coordinate(prompt)))))
            if thinks:
                written, closing = yield from self.thinker.think(prompt, seeds[0])
                thought = written + closing
            answer = reader.steps(prompt + thought, seeds)
            replies = yield from (_watched(answer, at_answer) if looks else answer)
            if experts:
                replies = [replace(reply, experts=experts) for reply in replies]
            if not thinks:
                return replies, []
            return replies, [self.thinker.thought(point, sample, written, closing, replies[0])]

        def request(sample: int, seeds: Sequence[str]) -> Request[Answer]:
            thought = stored(point)[sample].token_ids if stored and record.think else ()
            room = self.thinker.room if thinks else len(thought)
            return Request(
                steps(sample, seeds, thought),
                room + reader.room,
                open_ended=thinks or reader.open_ended,
                activations=looks,
                prompt=prompt,
            )

        in_one_tree = reader.open_ended and not record.think  # Replies in text share their starts.
        groups = [all_seeds] if in_one_tree else [[seed] for seed in all_seeds]
        return [request(k, seeds) for k, seeds in enumerate(groups, self._first_sample)]

    def redraw(self, thought: Thought) -> Request[Redrawn]:
        """Make the request that draws a stored thought's tokens again."""
        prompt, seeds = self._prompt(thought.point)
        steps = self.thinker.redraw(prompt, seeds[thought.sample - self._first_sample], thought)
        return Request(steps, thought.length, open_ended=True)

    def preview(self, points: Sequence[Point]) -> Iterator[Preview]:
        """Score the candidates, or the tokens that start a number, after each first thought."""
        model, question, answers = self._model, self._record.question, self._record.prompt.answers
        prompts = [self.prompter.describe(question, point) for point in points]
        if any(prompt.answers != answers for prompt in prompts):
            raise InputError(
                "the answers' tokens change from point to point; "
                "do not end the prompt with a coordinate"
            )
        starts = answers or tuple((t,) for t in self._grammar.allowed_after("").tolist())
        reader = self._scoring(starts, _LIKELIEST)
        asked = [self.requests_at(point, reader=reader)[0] for point in points]
        list(self._backend.run(asked, self._backend.compute.engine))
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
                wording=question.name,
            )


def _watched(steps: Steps[list[Reply]], watch: Callable[[Output], None]) -> Steps[list[Reply]]:
    """Take the same steps, and show `watch` the output of the first."""
    watch(output := (yield next(steps)))
    try:
        while True:
            output = yield steps.send(output)
    except StopIteration as end:
        return end.value
