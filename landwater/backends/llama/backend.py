"""The back end for a GGUF on this machine."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from landwater.backends.base import Backend, Batch, Cache, Preview
from landwater.backends.llama.asker import Asker, with_checks
from landwater.backends.llama.loading import load_safely
from landwater.backends.llama.prompts import Prompter
from landwater.backends.llama.requests import choose_sampling, describe_prompt, require_room
from landwater.backends.llama.runner import Runner
from landwater.backends.llama.weights import describe_weights
from landwater.base import hashing
from landwater.base.files import read_text
from landwater.base.options import RunOptions
from landwater.base.settings import Compute, PromptOptions, Sampling
from landwater.geo.grid import Point
from landwater.geo.points import Points
from landwater.models.weights import Source, find_source
from landwater.questions.question import Question
from landwater.readouts import readout_of
from landwater.store.record import Record


def load_runner(cache: Cache, path: Path, compute: Compute) -> Runner:
    return cache.get("weights", (hashing.stamp(path), compute), lambda: Runner(path, compute))


class LlamaBackend(Backend):
    def __init__(self, options: RunOptions, cache: Cache) -> None:
        super().__init__(options, cache)
        self.compute = Compute.of(options.pick(*Compute.model_fields))
        given = options.pick("system", "prefill", "date", variables="template_vars")
        given["template"] = options.template and read_text(Path(options.template))
        self._given = PromptOptions.of(given | {"completion": options.completion or None})

    @cached_property
    def source(self) -> Source:
        return find_source(str(self.options.model))

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        return self.source.fetch()

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def download_bytes(self) -> int | None:
        entry = self.source.entry
        return entry.size if entry and not self.source.is_here else 0

    def prompter(self, question: Question) -> Prompter:
        """The catalog supplies the prompt options that the user did not set."""
        options, base, path = self._given, self.source.prompt, self.paths[0]
        thinks = bool(self.options.think)
        if thinks:  # The catalog's prefills are there to skip the thought.
            base = base.model_copy(update={"prefill": ""})
        if not options.completion:
            variables = {"variables": base.variables | options.variables}
            options = base.model_copy(update=options.model_dump(exclude_unset=True) | variables)
        vocabulary = self.cache.get(
            "vocabulary", hashing.stamp(path), lambda: load_safely(path, weights=False)
        )
        return Prompter(vocabulary, options, question.prefill, thinks=thinks)

    def describe(self, question: Question) -> dict[str, Any]:
        prompter = self.prompter(question)
        if readout_of(question).request == "first tokens" and not question.readout:
            whole = question.read_with("whole")
            first = describe_prompt(prompter, whole).answer_tokens
            question = whole if len(set(first)) < len(first) else question
        prompt = describe_prompt(prompter, question)
        if self.options.think:
            require_room(prompter, prompt, self.options.think)
        given = Sampling.of(self.options.pick(*Sampling.model_fields)).given
        return {
            "model": describe_weights(self.source, self.paths, prompter.model.architecture),
            "question": question,
            "prompt": prompt,
            "sampling": choose_sampling(prompter, question, given),
        }

    def count_tokens(self, question: Question, points: Sequence[Point]) -> int:
        prompter = self.prompter(question)
        return sum(len(prompter.tokens(question.message_at(point))) for point in points)

    def use_plain_engine(self) -> None:
        self.compute = self.compute.model_copy(update={"engine": "plain"})

    def asker(self, record: Record) -> Asker:
        runner = load_runner(self.cache, self.paths[0], self.compute)
        return Asker(runner, record, self.compute.engine)

    def preview(self, record: Record, points: Sequence[Point]) -> list[Preview]:
        return self.asker(record).preview(points)

    def answer(self, record: Record, points: Points, missing: np.ndarray) -> Iterator[Batch]:
        asker = self.asker(record)
        for index, checks in with_checks(points.blocks(missing, rows=asker.points_at_once)):
            yield from asker.block(index, points.at(index), checks)
