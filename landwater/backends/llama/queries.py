"""What is read from the logits after a prompt: a choice, or a number."""

import math
import random
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import lru_cache
from typing import ClassVar

import numpy as np

from landwater.backends.llama.model import Model, Tokens
from landwater.backends.llama.sampler import Exponentiate, draw, not_finite, top_token
from landwater.base.portable_math import exp, log, log_sum_exp
from landwater.base.settings import Sampling
from landwater.readouts.base import Reply


class Query(ABC):
    __slots__ = ()

    prompt: Tokens
    room: int  # The most tokens that `read` may add.
    back: int  # How many tokens to take back before those that `read` last returned.
    open_ended: ClassVar[bool] = False  # Whether there is no telling how many it will add.

    @property
    def forks(self) -> bool:
        """Whether it may come back to where it has just read. It never goes back past that."""
        return False

    @abstractmethod
    def read(self, logits: np.ndarray, exponentiate: Exponentiate) -> Tokens:
        """Take the next-token logits; return tokens to append, or none when done."""

    @abstractmethod
    def replies(self, model: Model) -> list[Reply]: ...


def normaliser(logits: np.ndarray, exponentiate: Exponentiate) -> tuple[int, float]:
    """The top token, and the log-sum-exp over the whole vocabulary."""
    top = top_token(logits)
    return top, float(logits[top]) + float(log(exponentiate(logits - logits[top])))


@dataclass(slots=True)
class Choice(Query):
    """The log-probabilities of the `candidates`, and the `keep_top` likeliest tokens."""

    prompt: Tokens
    candidates: Tokens
    keep_top: int = 0
    room: int = 0
    back: int = 0
    logp: list[float] = field(default_factory=list)
    top: int = -1
    likeliest: list[tuple[int, float]] = field(default_factory=list)

    def read(self, logits: np.ndarray, exponentiate: Exponentiate) -> Tokens:
        self.top, total = normaliser(logits, exponentiate)
        self.logp = [float(logits[token]) - total for token in self.candidates]
        if not math.isfinite(lowest := min(self.logp)):
            raise not_finite(lowest)
        if self.keep_top:
            best = np.argsort(-logits, kind="stable")[: self.keep_top].tolist()
            self.likeliest = [(token, math.exp(float(logits[token]) - total)) for token in best]
        return ()

    def replies(self, model: Model) -> list[Reply]:
        return [Reply(self.logp, model.piece(self.top))]


@lru_cache(maxsize=8)
def _branches(answers: tuple[Tokens, ...]) -> list[tuple[Tokens, Tokens]]:
    """Each start of an answer that goes on, depth first, with the tokens that can follow it."""
    following: dict[Tokens, set[int]] = {}
    for answer in answers:
        for length, token in enumerate(answer):
            following.setdefault(answer[:length], set()).add(token)
    return [(start, tuple(sorted(following[start]))) for start in sorted(following)]


@dataclass(slots=True)
class WholeChoice(Choice):
    """The log-probabilities of whole `answers`, walking their prefix tree a token at a time.

    An answer that begins another, as Guinea does Guinea-Bissau, leaves out that one's share.
    """

    answers: tuple[Tokens, ...] = ()
    _step: int = 0
    _starts: dict[Tokens, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.room = max(map(len, self.answers))

    @property
    def forks(self) -> bool:
        return True

    def read(self, logits: np.ndarray, exponentiate: Exponentiate) -> Tokens:
        branches = _branches(self.answers)
        start, following = branches[self._step]
        here = Choice(start, following, 0 if start else self.keep_top)
        here.read(logits, exponentiate)
        so_far = self._starts.get(start, 0.0)
        for token, logp in zip(following, here.logp, strict=True):
            self._starts[*start, token] = so_far + logp
        if not start:
            self.top, self.likeliest = here.top, here.likeliest
        elif start in self.answers:
            others = np.delete(logits, following)
            ending, anything = (normaliser(some, exponentiate)[1] for some in (others, logits))
            self._starts[start] = so_far + ending - anything
        self._step += 1
        if self._step == len(branches):
            self.logp = [self._starts[answer] for answer in self.answers]
            self._starts.clear()
            return ()
        after = branches[self._step][0]
        self.back = len(start) - len(after) + 1
        return after[-1:]


class NumberGrammar:
    """Which tokens keep a text on its way to a signed number such as `-1,250.5`."""

    LONGEST = 13
    _PARTIAL = re.compile(r" ?[-+−]?(0{1,3},0{0,2}|(0{1,3},000|0{1,6})(\.0{0,3})?)?")
    _SHAPE = str.maketrans("123456789", "000000000")

    def __init__(self, model: Model) -> None:
        self.model = model
        numeric = re.compile(r"[-+− .,0-9]+")
        self._shapes = {
            token: piece.translate(self._SHAPE)
            for token in range(model.n_vocab)
            if numeric.fullmatch(piece := model.piece(token))
        }
        self._allowed: dict[str, np.ndarray] = {}

    def allowed_after(self, text: str) -> np.ndarray:
        shape = text.translate(self._SHAPE)
        if shape not in self._allowed:
            fits = [t for t, more in self._shapes.items() if self._PARTIAL.fullmatch(shape + more)]
            self._allowed[shape] = np.array(fits, dtype=int)
        return self._allowed[shape]


@dataclass(slots=True)
class Number(Query):
    """Writes a number: greedily, or with a `seed` at temperature 1 or as `sampling` says.

    Until the first digit the model must pick a token that leads to one. After it, any token that
    does not continue the number ends it. Allowing only the end-of-turn token there would push a
    model that wants to write `120 m` into writing `1200`.
    """

    prompt: Tokens
    grammar: NumberGrammar
    seed: str | None = None
    sampling: Sampling | None = None
    room: int = NumberGrammar.LONGEST
    back: int = 0
    text: str = ""
    logp_start: float = math.nan
    top: int = -1

    def read(self, logits: np.ndarray, exponentiate: Exponentiate) -> Tokens:
        top, total = normaliser(logits, exponentiate)
        allowed = self.grammar.allowed_after(self.text)
        logp = logits[allowed].astype(np.float64) - total
        if not self.text:
            self.top, self.logp_start = top, float(log_sum_exp(logp))
        may_end = any(map(str.isdigit, self.text))
        seed = f"{self.seed} {self.text}"
        if self.seed is None:
            token = top if may_end else int(allowed[logp.argmax()])
        elif self.sampling:
            [pick] = draw(
                logits if may_end else logits[allowed], self.sampling, [seed], exponentiate
            )
            token = pick if may_end else int(allowed[pick])
        else:
            cumulative = exp(logp if may_end else logp - log_sum_exp(logp)).cumsum()
            share = random.Random(seed).random()
            pick = int(np.searchsorted(cumulative, share if may_end else share * cumulative[-1]))
            token = int(allowed[pick]) if pick < len(allowed) else -1
        if token not in allowed:
            return ()
        self.text += self.grammar.model.piece(token)
        return (token,) if len(self.grammar.allowed_after(self.text)) else ()

    def replies(self, model: Model) -> list[Reply]:
        return [Reply([self.logp_start], model.piece(self.top), self.text)]
