"""The back end for a GGUF on this machine."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from landwater.backends.base import Backend, Batch, Cache, Preview
from landwater.backends.llama.asker import Asker, with_checks
from landwater.backends.llama.loading import load_safely
from landwater.backends.llama.model import Model
from landwater.backends.llama.prompts import Prompter, default_variables
from landwater.backends.llama.requests import (
    choose_sampling,
    describe_prompt,
    recorded_prompter,
    require_room,
)
from landwater.backends.llama.runner import Runner
from landwater.backends.llama.weights import describe_weights
from landwater.base import hashing
from landwater.base.files import read_text
from landwater.base.options import RunOptions
from landwater.base.settings import Compute, PromptOptions, Sampling
from landwater.errors import InputError
from landwater.geo.grid import Point
from landwater.geo.points import Points
from landwater.models.weights import Source, find_source
from landwater.questions.land_water import is_published
from landwater.questions.question import Question
from landwater.readouts import readout_of
from landwater.store.arithmetic import STOCK, Origin
from landwater.store.record import Record, Weights

log = logging.getLogger(__name__)


def load_asker(cache: Cache, path: Path, compute: Compute, record: Record) -> Asker:
    """A record in the stock arithmetic gets llama.cpp's kernels."""
    if record.arithmetic == STOCK:
        compute = compute.model_copy(update={"kernels": "stock"})
    runner = cache.get("weights", (hashing.stamp(path), compute), lambda: Runner(path, compute))
    return Asker(runner, record, compute.engine)


class LlamaBackend(Backend):
    unused = ("key_env", "concurrency", "timeout", "batch", "max_cost", "price")
    takes_seed = True

    def __init__(self, options: RunOptions, cache: Cache) -> None:
        super().__init__(options, cache)
        self.compute = Compute.of(options.pick(*Compute.model_fields))
        given = options.pick("system", "prefill", "date", variables="template_vars")
        given["template"] = options.template and read_text(Path(options.template))
        self._given = PromptOptions.of(given | {"completion": options.completion or None})
        self._stored: Record | None = None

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
        return self.source.download_bytes

    def attach(self, folder: Path, stored: Record | None, points: Points) -> None:
        self._stored = stored

    def _prompt_options(self, stored: Record | None) -> PromptOptions:
        """The user's options, and the catalog's for those that the user did not set."""
        options, base, usual = self._given, self.source.prompt, PromptOptions()
        if options.completion:
            return options
        if self.options.think:  # The catalog's prefills are there to skip the thought.
            base = base.model_copy(update={"prefill": ""})
        if stored and stored.prompt.options.date == usual.date:  # From before the catalog had one.
            base = base.model_copy(update={"date": usual.date})
        variables = {"variables": base.variables | options.variables}
        return base.model_copy(update=options.model_dump(exclude_unset=True) | variables)

    @property
    def _vocabulary(self) -> Model:
        path = self.paths[0]
        return self.cache.get(
            "vocabulary", hashing.stamp(path), lambda: load_safely(path, weights=False)
        )

    def prompter(self, question: Question) -> Prompter:
        """A stored run keeps the rules that its prompt was made by."""
        earlier = self._stored and recorded_prompter(self._vocabulary, self._stored)
        return Prompter(
            self._vocabulary,
            self._prompt_options(self._stored),
            question.prefill,
            thinks=bool(self.options.think),
            first_rules=bool(earlier and earlier.first_rules),
        )

    def would_repeat(self, question: Question, stored: Record) -> bool:
        if not ((entry := self.source.entry) and isinstance(stored.model, Weights)):
            return False
        wanted, had = self._prompt_options(stored), stored.prompt.options
        defaults = default_variables(thinks=bool(stored.think), harmony=True)
        if not (question.readout or self.options.readout) and stored.question.readout == "whole":
            question = question.read_with("whole")
        same_pin = (stored.model.repo, stored.model.revision) == (entry.repo, entry.revision)
        return (
            (same_pin or stored.model.identity["weights"] == [f.sha256 for f in entry.files])
            and question.model_copy(update={"truth": stored.question.truth}) == stored.question
            and wanted.model_copy(update={"variables": had.variables}) == had
            and defaults | wanted.variables == defaults | had.variables
        )

    def _with_readout(self, prompter: Prompter, question: Question) -> Question:
        """Read whole answers, unless first tokens are the same, were asked for or are published."""
        by_first = readout_of(question).request == "first tokens"
        if not by_first or question.readout or self.options.readout == "first-token":
            return question
        whole = question.read_with("whole")
        answers = describe_prompt(prompter, whole).answers
        if len({answer[0] for answer in answers}) < len(answers):
            return whole
        if is_published(question) or all(len(answer) == 1 for answer in answers):
            return question
        if self._stored and self._stored.question.readout_name == "first-token":
            log.warning(
                "Warning: this stored run reads only each answer's first token, and goes on so. "
                "To read whole answers, use another --out."
            )
            return question
        return whole

    def _require_template_uses(self, template: str) -> None:
        """Raise if --date or a --template-var would leave the prompt as it is."""
        if "strftime_now" not in template:
            self.options.refuse(["date"], "does nothing, since this model's prompt has no date")
        defaults = default_variables(thinks=bool(self.options.think))
        for name, value in self._given.variables.items():
            if (name, value) not in defaults.items() and name not in re.findall(r"\w+", template):
                raise InputError(
                    f"the chat template has no variable {name!r}; check its spelling, or drop "
                    "that --template-var"
                )

    def describe(self, question: Question) -> dict[str, Any]:
        prompter = self.prompter(question)
        if not self._stored:
            self._require_template_uses(prompter.template or "")
        question = self._with_readout(prompter, question)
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
        return load_asker(self.cache, self.paths[0], self.compute, record)

    def origin(self, record: Record) -> Origin:
        return self.asker(record).runner.arithmetic.origin

    def preview(self, record: Record, points: Sequence[Point]) -> list[Preview]:
        return self.asker(record).preview(points)

    def answer(self, record: Record, points: Points, missing: np.ndarray) -> Iterator[Batch]:
        asker = self.asker(record)
        for index, checks in with_checks(points.blocks(missing, rows=asker.points_at_once)):
            yield from asker.block(index, points.at(index), checks)
