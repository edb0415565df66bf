"""Ask a model whose weights are on this machine or on a cluster."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from landwater.asking.base import Asker, Batch, Destination, Preview, join_records
from landwater.asking.channels import recommended_sampling
from landwater.asking.inside import describe_inside, refuse_unsuited
from landwater.asking.points import PointAsker, in_arithmetic_of
from landwater.asking.prompts import (
    Prompter,
    default_variables,
    recorded_prompter,
    token_limit,
    too_many_examples,
)
from landwater.asking.requests import REPLY_TOKENS
from landwater.asking.weights import describe_weights, is_pinned_to
from landwater.backends.base import Backend, Cache
from landwater.backends.choose import choose_backend
from landwater.backends.sampler import UNCHANGED
from landwater.base.files import read_text
from landwater.base.options import RunOptions
from landwater.base.settings import Compute, PromptOptions, Sampling
from landwater.errors import InputError
from landwater.geo import order
from landwater.geo.grid import Grid, Point
from landwater.geo.points import Points
from landwater.questions.land_water import is_published
from landwater.questions.question import Question
from landwater.readouts import readout_of
from landwater.store.arithmetic import Origin
from landwater.store.record import Prompt, Record, TruthUsed, Weights

log = logging.getLogger(__name__)

SELF_CHECK_POINTS = 8
_CLUSTER_BLOCK_ROWS = 8  # A lost worker costs one block, and a late one still finds work.
_LONGER_COORDINATES = 24  # In tokens: the most by which a prompt can outgrow the example's.


class LocalAsker(Asker):
    kind = "a local model"
    unused = ("key_env", "concurrency", "timeout", "batch", "max_cost", "price")
    takes_seed = True

    def __init__(self, options: RunOptions, question: Question, cache: Cache) -> None:
        options.refuse(["base_url", "effort", "params"], f"does not apply to {self.kind}")
        self.options, self.questions = options, [question]
        refuse_unsuited(options, readout_of(question))
        compute = Compute.of(options.pick(*Compute.model_fields))
        self.backend = choose_backend(options.model, compute, cache, options.scheduler)
        given = options.pick("system", "prefill", "date", variables="template_vars")
        given["template"] = options.template and read_text(Path(options.template))
        self._given = PromptOptions.of(given | {"completion": options.completion or None})
        self._stored: Record | None = None

    @property
    def name(self) -> str:
        return self.backend.source.name

    @property
    def download_bytes(self) -> int:
        return self.backend.source.download_bytes

    def prepare(self, grid: Grid, truth: TruthUsed, to: Destination | None = None) -> Record:
        self.backend.open()
        self._stored = to.stored if to else None
        [question] = self.questions
        records = [self._record(each, grid, truth) for each in question.each_wording]
        return join_records(question, records)

    def _record(self, question: Question, grid: Grid, truth: TruthUsed) -> Record:
        """The record of one wording."""
        backend, prompter = self.backend, self.prompter(question)
        if not self._stored:
            self._require_template_uses(prompter.template or "")
        question = self._choose_readout(prompter, question)
        prompt = prompter.describe(question)
        _require_room(prompter, prompt, question, self.options.think or 0)
        record = Record(
            model=describe_weights(backend.source, backend.paths, prompter.model.architecture),
            question=question,
            samples=self.options.samples,
            think=self.options.think,
            sampling=self._choose_sampling(prompter, question),
            grid=grid,
            prompt=prompt,
            truth=truth,
        )
        return record.model_copy(update=self._inside(record))

    def _inside(self, record: Record) -> dict[str, object]:
        """Find the record's `layers` and `experts`, from the stored run if there is one."""
        wanted, stored = self.options.pick("layers", "experts"), self._stored
        if stored and all(bool(getattr(stored, name)) == on for name, on in wanted.items()):
            return {name: getattr(stored, name) for name in wanted}
        return describe_inside(self.backend, record, self.options) if any(wanted.values()) else {}

    def close(self) -> None:
        self.backend.close()

    def prompter(self, question: Question | None = None) -> Prompter:
        """Make a wording's prompter, by default the first's. A stored run keeps its rules."""
        model, question = self.backend.tokenizer, question or self.questions[0]
        earlier = self._stored and recorded_prompter(model, self._stored)
        first_rules, thinks = bool(earlier and earlier.first_rules), bool(self.options.think)
        options = self._prompt_options(self._stored)
        return Prompter(model, options, question, thinks=thinks, first_rules=first_rules)

    def _prompt_options(self, stored: Record | None) -> PromptOptions:
        """Merge the user's prompt options over the catalog's."""
        options, base, usual = self._given, self.backend.source.prompt, PromptOptions()
        if options.completion:
            return options
        if self.options.think:  # The catalog's prefills are there to skip the thought.
            base = base.model_copy(update={"prefill": ""})
        if stored and stored.prompt.options.date == usual.date:  # From before the catalog had one.
            base = base.model_copy(update={"date": usual.date})
        variables = {"variables": base.variables | options.variables}
        return base.model_copy(update=options.model_dump(exclude_unset=True) | variables)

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

    def _choose_readout(self, prompter: Prompter, question: Question) -> Question:
        """Read whole answers, unless first tokens are the same, were asked for or are published."""
        by_first = readout_of(question).request == "first tokens"
        if not by_first or question.readout or self.options.readout == "first-token":
            return question
        whole = question.read_with("whole")
        answers = prompter.describe(whole).answers
        if len({answer[0] for answer in answers}) < len(answers):
            return whole
        if is_published(question) or all(len(answer) == 1 for answer in answers):
            return question
        stored = self._stored and not self._stored.question.wordings and self._stored.question
        if stored and stored.readout_name == "first-token":
            log.warning(
                "Warning: this stored run reads only each answer's first token, and goes on so. "
                "To read whole answers, use another --out."
            )
            return question
        return whole

    def _choose_sampling(self, prompter: Prompter, question: Question) -> Sampling | None:
        """Fill in every setting. None if nothing is drawn, or only numbers at temperature 1."""
        given = Sampling.of(self.options.pick(*Sampling.model_fields)).given
        if prompter.channel:
            return recommended_sampling(prompter.model, prompter.channel).model_copy(update=given)
        if given or not readout_of(question).has_logits:
            return UNCHANGED.model_copy(update=given)
        return None

    def would_repeat(self, stored: Record) -> bool:
        """Whether it would ask as `stored` did, as far as can be told without a download."""
        [question] = self.questions
        if not (
            isinstance(stored.model, Weights) and is_pinned_to(self.backend.source, stored.model)
        ):
            return False
        wanted, had = self._prompt_options(stored), stored.prompt.options
        defaults = default_variables(thinks=bool(stored.think), harmony=True)
        if not (question.readout or self.options.readout):
            whole = [each.name for each in stored.question.each_wording if each.readout == "whole"]
            question = question.with_wordings(
                [q.read_with("whole") if q.name in whole else q for q in question.each_wording]
            )
        return (
            question.model_copy(update={"truth": stored.question.truth}) == stored.question
            and (self.options.layers, self.options.experts)
            == (bool(stored.layers), bool(stored.experts))
            and wanted.model_copy(update={"variables": had.variables}) == had
            and defaults | wanted.variables == defaults | had.variables
        )

    def count_tokens(self, points: Sequence[Point]) -> int:
        prompters = [(self.prompter(each), each) for each in self.questions[0].each_wording]
        return sum(
            len(prompter.tokens(question.message_at(point)))
            for prompter, question in prompters
            for point in points
        )

    def use_plain_engine(self) -> None:
        self.backend = self.backend.using(engine="plain")

    def origin(self, record: Record) -> Origin:
        return in_arithmetic_of(record, self.backend).origin

    def preview(self, record: Record, points: Sequence[Point]) -> list[Preview]:
        return list(self.backend.execute([lambda here: PointAsker(here, record).preview(points)]))

    def answer(self, record: Record, points: Points, missing: np.ndarray) -> Iterator[Batch]:
        """Ask in blocks, coarse to fine. The first and the last always share in the self-check."""
        if workers := self.backend.cluster_size():
            rows = len(np.unique(points.cell_lat[missing])) // (2 * workers)
            rows = min(
                rows, _CLUSTER_BLOCK_ROWS // (record.samples or 1) // len(record.each_wording)
            )
        else:
            rows = PointAsker(self.backend, record).points_at_once
        signed = record.question.coordinates == "signed"
        blocks = order.blocks(points, missing, rows=rows, sign_first=signed)
        checked = np.linspace(0, len(blocks) - 1, SELF_CHECK_POINTS).round().tolist()
        record = Record.of(record.model_dump())  # Without the coordinates that its grid has cached.
        return self.backend.execute(
            partial(_answer, record, block, points.at(block), min(checked.count(i), len(block)))
            for i, block in enumerate(blocks)
        )


def _answer(
    record: Record, index: np.ndarray, points: Sequence[Point], checks: int, backend: Backend
) -> Iterator[Batch]:
    # A point of several requests, or of a thought, ends long after its work begins.
    in_step = not (record.think or record.samples or record.question.wordings)
    for i, batch in enumerate(PointAsker(backend, record).ask_checked(index, points, checks)):
        is_edge = (not i or bool(batch.check)) and len(batch.rows) < len(index)
        yield replace(batch, has_overhead=in_step and is_edge)


def _require_room(prompter: Prompter, prompt: Prompt, question: Question, budget: int) -> None:
    """Raise unless the examples, a thought of `budget` tokens and an answer fit at every point."""
    closing = prompter.continuation(prompt.time_up + prompt.closing)
    others = len(prompt.tokens) + _LONGER_COORDINATES + len(closing) + REPLY_TOKENS
    if question.examples and others > (limit := token_limit(prompter.model)):
        raise too_many_examples(len(question.examples), limit, len(prompt.tokens))
    if budget and (context := prompter.model.trained_length) and others + budget > context:
        raise InputError(
            f"--think {budget} is past the model's context of {context:,} tokens, of which the "
            f"prompt and the answer need {others:,}; use --think {max(0, context - others)} or less"
        )
