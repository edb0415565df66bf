"""Points in, lines of answers.csv out. The same code serves a local run and a cluster's workers."""

import math
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from landwater.backends.llama import native
from landwater.backends.llama.loading import load_safely
from landwater.backends.llama.model import Model
from landwater.backends.llama.prompts import Prompter
from landwater.backends.llama.queries import Choice, Number
from landwater.backends.llama.runner import Runner
from landwater.base import hashing
from landwater.base.settings import Compute, Settings
from landwater.errors import InputError
from landwater.geo.grid import Grid, Point
from landwater.questions.question import Question
from landwater.store.record import ROUNDING, Machine, Prompt, Record, SelfCheck
from landwater.store.rows import Layout, Reading

EXAMPLE = Point(41, -73)
SELF_CHECK_POINTS = 8


def describe_prompt(prompter: Prompter, question: Question, point: Point = EXAMPLE) -> Prompt:
    message = question.message_at(point)
    tokens = prompter.tokens(message)
    answers = prompter.answer_tokens(message, question.candidates)
    return Prompt(
        options=prompter.options,
        template_sha256=prompter.template and hashing.text_sha256(prompter.template),
        text=prompter.model.text(tokens),
        tokens=tokens,
        answer_tokens=answers,
        answer_pieces=tuple(map(prompter.model.piece, answers)),
    )


def this_machine() -> Machine:
    return Machine.of(native.describe_machine())


class Job(Settings):
    """All that decides the answer at a point, besides the weights."""

    question: Question
    prompt: Prompt
    samples: int | None = None
    seed: int = 0

    @classmethod
    def of_record(cls, record: Record) -> Self:
        question, seed = record.question, record.grid.seed
        return cls(question=question, prompt=record.prompt, samples=record.samples, seed=seed)


@dataclass(frozen=True)
class Look:
    """What the model would say at one point. `mass` is the probability of an allowed answer."""

    point: Point
    prompt: Prompt
    mass: float
    answers: list[float]  # The probability of each candidate.
    likeliest: list[tuple[str, float]]


@dataclass(frozen=True)
class Batch:
    """Answered points, and what they cost. `by` describes the process that answered."""

    index: np.ndarray
    lines: list[str]
    by: dict[str, Any]
    prompt_tokens: int
    decoded_tokens: int
    seconds: float
    check: SelfCheck | None = None
    worker: str = ""


class Backend(Protocol):
    """Where a run's points are asked."""

    def look(self, points: Sequence[Point]) -> list[Look]: ...

    def fill(self, grid: Grid, missing: np.ndarray) -> Iterator[Batch]: ...


class Slot:
    """Holds one model at a time, so that a sweep or a worker loads each model once."""

    def __init__(self) -> None:
        self._stamp = ""
        self._vocabulary: Model | None = None
        self._runner: tuple[Compute, Runner] | None = None

    def _turn_to(self, path: Path) -> None:
        if (stamp := hashing.stamp(path)) != self._stamp:
            self._stamp, self._vocabulary, self._runner = stamp, None, None

    def vocabulary(self, path: Path) -> Model:
        self._turn_to(path)
        self._vocabulary = self._vocabulary or load_safely(path, weights=False)
        return self._vocabulary

    def runner(self, path: Path, compute: Compute) -> Runner:
        self._turn_to(path)
        if self._runner is None or self._runner[0] != compute:
            self._runner = None  # Free the old one first.
            self._runner = compute, Runner(path, compute)
        return self._runner[1]


def with_checks(blocks: list[np.ndarray]) -> list[tuple[np.ndarray, int]]:
    """Each block with its share of the self-check. The first and the last always have some."""
    places = np.linspace(0, len(blocks) - 1, SELF_CHECK_POINTS).round().tolist()
    return [(block, min(places.count(i), len(block))) for i, block in enumerate(blocks)]


class Asker:
    """Asks in this process."""

    def __init__(self, runner: Runner, job: Job, engine: str) -> None:
        self.runner, self.job, self.engine = runner, job, engine
        self.layout = Layout(job.question)
        self.prompter = Prompter(runner.model, job.prompt.options)
        if describe_prompt(self.prompter, job.question) != job.prompt:
            raise InputError(
                "these weights and options do not give the recorded prompt; "
                "use the landwater version that run.json names"
            )
        self.lanes = 1 if engine == "plain" else runner.lanes(len(job.prompt.tokens))

    def look(self, points: Sequence[Point], top: int = 8) -> list[Look]:
        prompts = [describe_prompt(self.prompter, self.job.question, point) for point in points]
        allowed = self.job.prompt.answer_tokens
        if any(prompt.answer_tokens != allowed for prompt in prompts):
            raise InputError(
                "the answers' first tokens change from point to point; "
                "do not end the prompt with a coordinate"
            )
        allowed = allowed or tuple(self.runner.grammar.allowed_after("").tolist())
        choices = [Choice(prompt.tokens, allowed, keep_top=top) for prompt in prompts]
        for _ in self.runner.ask(choices, "plain"):
            pass
        looks = []
        for point, prompt, choice in zip(points, prompts, choices, strict=True):
            shares = list(map(math.exp, choice.logp))
            likeliest = [(self.runner.model.piece(token), p) for token, p in choice.likeliest]
            answers = shares if prompt.answer_tokens else []
            looks.append(Look(point, prompt, math.fsum(shares), answers, likeliest))
        return looks

    def _queries(self, point: Point) -> list[Choice] | list[Number]:
        job, message = self.job, self.job.question.message_at(point)
        tokens = self.prompter.tokens(message)
        if job.prompt.answer_tokens:
            return [Choice(tokens, job.prompt.answer_tokens)]
        seeds: list[str | None] = [f"{job.seed} {k} {message}" for k in range(job.samples or 0)]
        return [Number(tokens, self.runner.grammar, seed) for seed in seeds or [None]]

    def _reading(self, queries: list[Choice] | list[Number]) -> Reading:
        first = queries[0]
        top = self.runner.model.piece(first.top)
        if isinstance(first, Choice):
            return Reading(first.logp, top)
        texts = [query.text for query in queries if isinstance(query, Number)]
        return Reading([first.logp_start], top, texts)

    def ask(self, index: np.ndarray, points: Sequence[Point], engine: str) -> Iterator[Batch]:
        """Yields points as they finish, labelled by their entries in `index`."""
        since, decoded = time.perf_counter(), self.runner.work.tokens
        by = {"engine": engine, "threads": self.runner.threads, "lanes": self.lanes}
        queries = self.runner.pool.map(self._queries, points)
        each = len(queries[0])
        waiting = [each] * len(points)
        for finished in self.runner.ask([query for own in queries for query in own], engine):
            done = []
            for i in finished:
                waiting[i // each] -= 1
                if not waiting[i // each]:
                    done.append(i // each)
            if done:
                readings = [self._reading(queries[i]) for i in done]
                yield Batch(
                    index=index[done],
                    lines=self.layout.lines([points[i] for i in done], readings),
                    by=by | {"machine": this_machine()},
                    prompt_tokens=sum(len(queries[i][0].prompt) for i in done),
                    decoded_tokens=self.runner.work.tokens - decoded,
                    seconds=time.perf_counter() - since,
                )
                since, decoded = time.perf_counter(), self.runner.work.tokens

    def plain_lines(self, points: Sequence[Point]) -> Iterator[str]:
        """Each point's line in order, from the plain engine."""
        for start in range(0, len(points), 256):
            some = points[start : start + 256]
            for batch in self.ask(np.arange(len(some)), some, "plain"):
                yield from batch.lines

    def block(self, index: np.ndarray, points: Sequence[Point], checks: int) -> Iterator[Batch]:
        """The last batch waits for the self-check, so that no run can finish unchecked."""
        lines: dict[int, str] = {}
        for batch in self.ask(index, points, self.engine):
            lines.update(zip(batch.index.tolist(), batch.lines, strict=True))
            if len(lines) == len(points) and checks and self.engine == "shared":
                chosen = random.Random(len(points)).sample(range(len(points)), checks)
                again = self.plain_lines([points[i] for i in chosen])
                found = list(map(self.layout.difference, [lines[index[i]] for i in chosen], again))
                largest = max(each.largest for each in found)
                passed = largest <= ROUNDING and not any(each.other_texts for each in found)
                check = SelfCheck(points=checks, largest_difference=largest, passed=passed)
                batch = replace(batch, check=check)
            yield batch

    def fill(self, grid: Grid, missing: np.ndarray) -> Iterator[Batch]:
        rows = max(1, self.lanes // (self.job.samples or 1))
        for index, checks in with_checks(grid.blocks(missing, rows=rows)):
            yield from self.block(index, grid.at(index), checks)
