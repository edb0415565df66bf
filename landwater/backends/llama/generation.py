"""Queries that write free text: replies that are counted as votes, and thoughts."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from landwater.backends.llama.channels import IN_REPLY, TIME_UP, Channel
from landwater.backends.llama.model import Model, Tokens
from landwater.backends.llama.prompts import Prompter
from landwater.backends.llama.queries import Query
from landwater.backends.llama.sampler import Exponentiate, draw
from landwater.base.portable_math import exp
from landwater.base.settings import Sampling
from landwater.geo.grid import Point
from landwater.readouts.base import Reply, as_stored
from landwater.store.thoughts import Thought

REPLY_TOKENS = 64


@dataclass(slots=True)
class Replies(Query):
    """One reply for each seed. Replies that begin alike are decoded once, as a tree.

    A reply ends with the model's turn. A base model has no turns, so it gets `one_line`.
    """

    prompt: Tokens
    model: Model
    sampling: Sampling
    seeds: Sequence[str]
    one_line: bool = False
    room: int = REPLY_TOKENS
    back: int = 0
    _texts: list[str] = field(default_factory=list)
    _unread: list[tuple[Tokens, Sequence[str]]] = field(default_factory=list)

    open_ended = True

    @property
    def forks(self) -> bool:
        return len(self.seeds) > 1

    def read(self, logits: np.ndarray, exponentiate: Exponentiate) -> Tokens:
        start, seeds = self._unread.pop() if self._unread else ((), self.seeds)
        drawn = draw(
            logits, self.sampling, (f"{seed} reply {len(start)}" for seed in seeds), exponentiate
        )
        branches = defaultdict(list)
        for token, seed in zip(drawn, seeds, strict=True):
            branches[token].append(seed)
        for token, own in branches.items():
            turn_ends = self.model.ends_turn(token) or self.model.is_control(token)
            text = self.model.text(start if turn_ends else (*start, token)).lstrip()
            if self.one_line and "\n" in text:
                self._texts += [text.partition("\n")[0]] * len(own)
            elif turn_ends or len(start) + 1 == self.room:
                self._texts += [text] * len(own)
            else:
                self._unread.append(((*start, token), own))
        if not self._unread:
            return ()
        after = self._unread[-1][0]
        self.back = len(start) - len(after) + 1
        return after[-1:]

    def replies(self, model: Model) -> list[Reply]:
        return [Reply(text=text.rstrip()) for text in self._texts]


@dataclass(frozen=True)
class Thinker:
    """What a run's thoughts have in common.

    `closings[n]` leads up to the answer when the model has written n characters of the channel's
    closing itself. `time_up` does so when the budget has run out.
    """

    model: Model
    channel: Channel
    sampling: Sampling
    budget: int
    closings: tuple[Tokens, ...]
    time_up: Tokens

    @classmethod
    def of(cls, prompter: Prompter, sampling: Sampling, budget: int) -> Self:
        channel, closing = prompter.channel or IN_REPLY, prompter.closing
        skips = range(len(channel.before + channel.end))
        closings = tuple(prompter.continuation(closing[skip:]) for skip in skips)
        time_up = prompter.continuation(TIME_UP + closing)
        return cls(prompter.model, channel, sampling, budget, closings, time_up)

    def next_token(
        self, logits: np.ndarray, seed: str, position: int, exponentiate: Exponentiate
    ) -> int:
        return draw(logits, self.sampling, [f"{seed} thought {position}"], exponentiate)[0]

    def _tail(self, written: Sequence[int]) -> str:
        return self.model.text(tuple(written[-len(self.channel.closing) :]))

    def closing_at(self, written: Sequence[int], token: int) -> Tokens:
        """What to decode in place of `token` if that ends the thought, and else nothing.

        The end mark is sought in the text, since it can be several tokens, cut in several ways.
        """
        before, tail = self.channel.before, self._tail(written)
        found = (tail + self.model.piece(token)).find(self.channel.end)
        if found < 0 and not self.model.ends_turn(token):
            return ()
        if 0 <= found < len(tail):
            return self.closings[len(before) + len(tail) - found]
        return self.closings[_overlap(tail, before)]

    def closing_at_budget(self, written: Sequence[int]) -> Tokens:
        """An end mark that the model is in the middle of is finished for it."""
        begun = _overlap(self._tail(written), self.channel.end)
        return self.closings[len(self.channel.before) + begun] if begun > 1 else self.time_up

    def text(self, written: Sequence[int], closing: Tokens) -> str:
        """Without the part of the end mark that the model wrote."""
        text = self.model.text(tuple(written))
        begun = self.closings.index(closing) if closing in self.closings else 0
        return text[: len(text) - max(0, begun - len(self.channel.before))]


def _overlap(text: str, following: str) -> int:
    """The most characters at the end of `text` that begin `following`."""
    return next(n for n in range(len(following), -1, -1) if text.endswith(following[:n]))


@dataclass(slots=True)
class Thinking(Query):
    """Writes a thought and closes it. From there on the logits go to `answer`."""

    prompt: Tokens
    thinker: Thinker
    seed: str
    answer: Query
    room: int = 0
    back: int = 0
    _written: list[int] = field(default_factory=list)
    _closing: Tokens = ()
    _answering: bool = False

    open_ended = True

    def __post_init__(self) -> None:
        self.room = self.thinker.budget + len(self.thinker.time_up) + self.answer.room

    @property
    def forks(self) -> bool:
        return self._answering and self.answer.forks

    def read(self, logits: np.ndarray, exponentiate: Exponentiate) -> Tokens:
        thinker, written = self.thinker, self._written
        if self._closing:
            more = self.answer.read(logits, exponentiate)
            self.back, self._answering = self.answer.back, True
            return more
        token = thinker.next_token(logits, self.seed, len(written), exponentiate)
        self._closing = thinker.closing_at(written, token)
        if self._closing:
            return self._closing
        written.append(token)
        if len(written) == thinker.budget:
            self._closing = thinker.closing_at_budget(written)
        return (token, *self._closing)

    def replies(self, model: Model) -> list[Reply]:
        return self.answer.replies(model)

    def take_thought(self, point: Point, sample: int) -> Thought:
        """Hands it over once, so that finished queries hold no thoughts."""
        written, self._written = self._written, []
        logp = self.replies(self.thinker.model)[0].logp
        return Thought(
            lat=point.lat,
            lon=point.lon,
            sample=sample,
            length=len(written),
            cut=len(written) == self.thinker.budget,
            mass=float(as_stored(math.fsum(exp(logp)))) if logp else None,
            text=self.thinker.text(written, self._closing),
            token_ids=(*written, *self._closing),
        )


@dataclass(slots=True)
class Rethinking(Query):
    """Follows a stored thought, and counts the `strays`: tokens that its seed does not draw."""

    prompt: Tokens
    thinker: Thinker
    seed: str
    thought: Thought
    room: int = 0
    back: int = 0
    draws: int = 0
    strays: int = 0

    open_ended = True

    def __post_init__(self) -> None:
        self.room = self.thought.length

    def read(self, logits: np.ndarray, exponentiate: Exponentiate) -> Tokens:
        stored, position = self.thought.token_ids, self.draws
        token = self.thinker.next_token(logits, self.seed, position, exponentiate)
        closing = self.thinker.closing_at(stored[:position], token)
        self.draws += 1
        if position == self.thought.length:
            self.strays += closing != stored[position:]
            return ()
        self.strays += bool(closing) or token != stored[position]
        return () if self.draws == self.thinker.budget else (stored[position],)

    def replies(self, model: Model) -> list[Reply]:
        return []
