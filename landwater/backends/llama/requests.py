"""From what a readout requests to the queries for one point, with or without a thought first."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from landwater.backends.base import EXAMPLE
from landwater.backends.llama.channels import TIME_UP, makers_sampling
from landwater.backends.llama.generation import REPLY_TOKENS, Replies, Rethinking, Thinker, Thinking
from landwater.backends.llama.model import Model, Tokens
from landwater.backends.llama.prompts import Prompter
from landwater.backends.llama.queries import Choice, Number, Query, WholeChoice
from landwater.backends.llama.runner import Runner
from landwater.backends.llama.sampler import UNCHANGED
from landwater.base import hashing
from landwater.base.settings import Sampling
from landwater.errors import InputError
from landwater.geo.grid import Point
from landwater.questions.question import Question
from landwater.readouts import readout_of
from landwater.readouts.base import Request
from landwater.store.record import Prompt, Record
from landwater.store.thoughts import Thought

_LONGER_COORDINATES = 24  # In tokens: the most by which a prompt can outgrow the example's.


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
        closing=prompter.closing,
        time_up=TIME_UP if prompter.channel else "",
    )


def recorded_prompter(model: Model, record: Record) -> Prompter | None:
    """The prompter that gives the record's prompt and answer tokens, if there is one."""
    question, thinks = record.question, bool(record.think)
    for first_rules in (False, True):
        with suppress(InputError):
            prompter = Prompter(
                model,
                record.prompt.options,
                question.prefill,
                thinks=thinks,
                first_rules=first_rules,
            )
            if describe_prompt(prompter, question) == record.prompt:
                return prompter
    return None


def choose_sampling(
    prompter: Prompter, question: Question, given: dict[str, Any]
) -> Sampling | None:
    """Every setting filled in. None if nothing is drawn, or only numbers at temperature 1."""
    if prompter.channel:
        return makers_sampling(prompter.model, prompter.channel).model_copy(update=given)
    if given or not readout_of(question).has_logits:
        return UNCHANGED.model_copy(update=given)
    return None


def require_room(prompter: Prompter, prompt: Prompt, budget: int) -> None:
    closing = prompter.continuation(prompt.time_up + prompt.closing)
    others = len(prompt.tokens) + _LONGER_COORDINATES + len(closing) + REPLY_TOKENS
    if (context := prompter.model.trained_length) and others + budget > context:
        raise InputError(
            f"--think {budget} is past the model's context of {context:,} tokens, of which the "
            f"prompt and the answer need {others:,}; use --think {max(0, context - others)} or less"
        )


class Requests:
    def __init__(self, runner: Runner, record: Record) -> None:
        self._runner, self._record = runner, record
        if not (prompter := recorded_prompter(runner.model, record)):
            raise InputError(
                "these weights and options do not give the recorded prompt; "
                "use the landwater version that run.json names"
            )
        self.prompter = prompter
        readers: dict[Request, Callable[[Tokens, Sequence[str]], list[Query]]] = {
            "first tokens": self._choices,
            "whole answers": self._choices,
            "number": self._numbers,
            "text": self._replies,
        }
        self._read = readers[readout_of(record.question).request]

    def choice(self, prompt: Tokens, keep_top: int = 0) -> Choice:
        """Weighs the candidates, or with none the tokens that can start a number."""
        recorded = self._record.prompt
        if recorded.whole_answers:
            return WholeChoice(
                prompt, recorded.answer_tokens, keep_top, answers=recorded.whole_answers
            )
        first = recorded.answer_tokens or tuple(self._runner.grammar.allowed_after("").tolist())
        return Choice(prompt, first, keep_top)

    def _choices(self, prompt: Tokens, seeds: Sequence[str]) -> list[Query]:
        return [self.choice(prompt)]

    def _numbers(self, prompt: Tokens, seeds: Sequence[str]) -> list[Query]:
        """After a thought, which is the sample, the number is greedy."""
        record, grammar = self._record, self._runner.grammar
        if record.think or not (record.samples or record.sampling):
            return [Number(prompt, grammar)]
        return [Number(prompt, grammar, seed, record.sampling) for seed in seeds]

    def _replies(self, prompt: Tokens, seeds: Sequence[str]) -> list[Query]:
        sampling, one_line = self._record.sampling or UNCHANGED, self.prompter.template is None
        return [Replies(prompt, self._runner.model, sampling, seeds, one_line)]

    @cached_property
    def thinker(self) -> Thinker:
        record = self._record
        return Thinker.of(self.prompter, record.sampling or UNCHANGED, record.think or 0)

    def prompt(self, point: Point) -> tuple[Tokens, list[str]]:
        """And each sample's seed, which no order of asking can change."""
        record, message = self._record, self._record.question.message_at(point)
        seeds = [f"{record.grid.seed} {k} {message}" for k in range(record.samples or 1)]
        return self.prompter.tokens(message), seeds

    def queries(self, point: Point) -> list[Query]:
        prompt, seeds = self.prompt(point)
        if not self._record.think:
            return self._read(prompt, seeds)
        return [
            Thinking(prompt, self.thinker, seed, self._read(prompt, [seed])[0]) for seed in seeds
        ]

    def after_first_thought(self, point: Point, answer: Query) -> Query:
        prompt, seeds = self.prompt(point)
        return Thinking(prompt, self.thinker, seeds[0], answer) if self._record.think else answer

    def replaying(self, point: Point, thoughts: Sequence[Thought]) -> list[Query]:
        """As `queries`, but with stored thoughts in place of new ones."""
        prompt, seeds = self.prompt(point)
        if not self._record.think:
            return self._read(prompt, seeds)
        return [
            query
            for thought, seed in zip(thoughts, seeds, strict=True)
            for query in self._read(prompt + thought.token_ids, [seed])
        ]

    def rethinking(self, thought: Thought) -> Rethinking:
        prompt, seeds = self.prompt(thought.point)
        return Rethinking(prompt, self.thinker, seeds[thought.sample], thought)
