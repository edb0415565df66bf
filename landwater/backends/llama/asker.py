"""Points in, rows out. The same code serves a local run, a cluster's workers and the audit."""

import logging
import math
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from landwater.backends.base import EXAMPLE, Batch, Preview
from landwater.backends.llama import native
from landwater.backends.llama.prompts import Prompter
from landwater.backends.llama.queries import Choice, Number, Query, WholeChoice
from landwater.backends.llama.runner import Runner
from landwater.base import hashing
from landwater.errors import InputError
from landwater.geo.grid import Point
from landwater.questions.question import Question
from landwater.readouts import readout_of
from landwater.readouts.base import Row
from landwater.store.record import ROUNDING, Machine, Prompt, Record, SelfCheck, Worker

log = logging.getLogger(__name__)

SELF_CHECK_POINTS = 8
_LIKELIEST = 10


def describe_prompt(prompter: Prompter, question: Question, point: Point = EXAMPLE) -> Prompt:
    message, texts = question.message_at(point), question.candidates and question.candidates.texts
    tokens, answers = prompter.tokens(message), prompter.whole_answers(message, texts or ())
    by_first = readout_of(question).request == "first tokens"
    first = prompter.answer_tokens(message, texts or ()) if by_first else [a[0] for a in answers]
    return Prompt(
        options=prompter.options,
        template_sha256=prompter.template and hashing.text_sha256(prompter.template),
        text=prompter.model.text(tokens),
        tokens=tokens,
        answer_tokens=tuple(first),
        answer_pieces=tuple(map(prompter.model.piece, first)),
        whole_answers=() if by_first else answers,
    )


def this_machine(**versions: str) -> Machine:
    machine = Machine.of(native.describe_machine())
    return machine.model_copy(update={"versions": machine.versions | versions})


def with_checks(blocks: list[np.ndarray]) -> list[tuple[np.ndarray, int]]:
    """Each block with its share of the self-check. The first and the last always have some."""
    places = np.linspace(0, len(blocks) - 1, SELF_CHECK_POINTS).round().tolist()
    return [(block, min(places.count(i), len(block))) for i, block in enumerate(blocks)]


class Asker:
    def __init__(self, runner: Runner, record: Record, engine: str) -> None:
        self.runner, self.record, self.engine = runner, record, engine
        self.question, self.readout = record.question, readout_of(record.question)
        self.prompter = Prompter(runner.model, record.prompt.options, self.question.prefill)
        if describe_prompt(self.prompter, self.question) != record.prompt:
            raise InputError(
                "these weights and options do not give the recorded prompt; "
                "use the landwater version that run.json names"
            )
        self.lanes = 1 if engine == "plain" else runner.lanes(len(record.prompt.tokens))

    def _choice(self, prompt: tuple[int, ...], keep_top: int = 0) -> Choice:
        """Weighs the candidates, or with none the tokens that can start a number."""
        recorded = self.record.prompt
        if recorded.whole_answers:
            return WholeChoice(
                prompt, recorded.answer_tokens, keep_top, answers=recorded.whole_answers
            )
        first = recorded.answer_tokens or tuple(self.runner.grammar.allowed_after("").tolist())
        return Choice(prompt, first, keep_top)

    def preview(self, points: Sequence[Point]) -> list[Preview]:
        if notice := self.runner.kernels_notice(self.engine):
            log.warning("%s", notice)
        prompts = [describe_prompt(self.prompter, self.question, point) for point in points]
        model, recorded = self.runner.model, self.record.prompt
        if any(prompt.answers != recorded.answers for prompt in prompts):
            raise InputError(
                "the answers' tokens change from point to point; "
                "do not end the prompt with a coordinate"
            )
        choices = [self._choice(prompt.tokens, _LIKELIEST) for prompt in prompts]
        for _ in self.runner.ask(choices, "plain"):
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
            )
            for point, prompt, choice in zip(points, prompts, choices, strict=True)
        ]

    def _queries(self, point: Point) -> list[Query]:
        record, message = self.record, self.question.message_at(point)
        tokens = self.prompter.tokens(message)
        if self.readout.request != "number":
            return [self._choice(tokens)]
        seeds = [f"{record.grid.seed} {k} {message}" for k in range(record.samples or 0)]
        return [Number(tokens, self.runner.grammar, seed) for seed in seeds or [None]]  # type: ignore[list-item]

    def ask(self, index: np.ndarray, points: Sequence[Point], engine: str) -> Iterator[Batch]:
        """Yields points as they finish, labelled by their entries in `index`."""
        runner = self.runner
        since, decoded = time.perf_counter(), runner.work.tokens
        machine = this_machine(kernels=runner.kernels(engine))
        worker = Worker(engine=engine, threads=runner.threads, lanes=self.lanes, machine=machine)
        queries = runner.pool.map(self._queries, points)
        each = len(queries[0])
        waiting = [each] * len(points)
        for finished in runner.ask([query for own in queries for query in own], engine):
            done = []
            for i in finished:
                waiting[i // each] -= 1
                if not waiting[i // each]:
                    done.append(i // each)
            if done:
                replies = [[query.reply(runner.model) for query in queries[i]] for i in done]
                yield Batch(
                    index=index[done],
                    rows=self.readout.rows(replies),
                    worker=worker,
                    prompt_tokens=sum(len(queries[i][0].prompt) for i in done),
                    decoded_tokens=runner.work.tokens - decoded,
                    seconds=time.perf_counter() - since,
                )
                since, decoded = time.perf_counter(), runner.work.tokens

    def plain_rows(self, points: Sequence[Point]) -> Iterator[Row]:
        """Each point's row in order, from the plain engine."""
        for start in range(0, len(points), 256):
            some = points[start : start + 256]
            for batch in self.ask(np.arange(len(some)), some, "plain"):
                yield from batch.rows

    def block(self, index: np.ndarray, points: Sequence[Point], checks: int) -> Iterator[Batch]:
        """The last batch waits for the self-check, so that no run can finish unchecked."""
        rows: dict[int, Row] = {}
        for batch in self.ask(index, points, self.engine):
            rows.update(zip(batch.index.tolist(), batch.rows, strict=True))
            if len(rows) < len(points):
                yield batch
        if checks and self.engine == "shared":  # After the loop, which holds the lanes' memory.
            chosen = random.Random(len(points)).sample(range(len(points)), checks)
            again = pd.DataFrame(self.plain_rows([points[i] for i in chosen]))
            found = self.readout.distance(pd.DataFrame(rows[index[i]] for i in chosen), again)
            largest = float(found.largest.max())
            passed = largest <= ROUNDING and not found.other_texts.any()
            check = SelfCheck(points=checks, largest_difference=largest, passed=passed)
            batch = replace(batch, check=check)
        yield batch
