"""Let a model write a thought before it answers, and check a stored thought against its seed."""

import math
from typing import NamedTuple

from landwater.asking.channels import IN_REPLY, TIME_UP
from landwater.asking.prompts import Prompter
from landwater.backends.base import Step, Steps
from landwater.backends.sampler import draw
from landwater.backends.tokenizer import Tokens
from landwater.base.portable_math import exp
from landwater.base.settings import Sampling
from landwater.geo.grid import Point
from landwater.readouts.base import Reply, as_stored
from landwater.store.thoughts import Thought


class Redrawn(NamedTuple):
    """How many tokens of a stored thought were drawn again, and how many came out different."""

    thought: Thought
    draws: int
    mismatches: int


class Thinker:
    """Writes thoughts of up to `budget` tokens.

    `closings[n]` leads up to the answer when the model has written n characters of the channel's
    closing itself. `time_up` does so when the budget has run out. `room` is the most
    tokens that a thought takes with its closing.
    """

    def __init__(self, prompter: Prompter, sampling: Sampling, budget: int) -> None:
        self.model, self.sampling, self.budget = prompter.model, sampling, budget
        self.channel, closing = prompter.channel or IN_REPLY, prompter.closing
        skips = range(len(self.channel.before + self.channel.end))
        self.closings = [prompter.continuation(closing[skip:]) for skip in skips]
        self.time_up = prompter.continuation(TIME_UP + closing)
        self.room = budget + len(self.time_up)

    def think(self, prompt: Tokens, seed: str) -> Steps[tuple[Tokens, Tokens]]:
        """Return the tokens that the model wrote, and those that close the thought."""
        written: Tokens = ()
        while len(written) < self.budget:
            token, closing = yield from self._next_token(prompt, written, seed)
            if closing:
                return written, closing
            written += (token,)
        return written, self._closing_at_budget(written)

    def redraw(self, prompt: Tokens, seed: str, thought: Thought) -> Steps[Redrawn]:
        """Follow a stored thought, drawing each of its tokens again."""
        stored, draws, mismatches = thought.token_ids, min(thought.length + 1, self.budget), 0
        for position in range(draws):
            token, closing = yield from self._next_token(prompt, stored[:position], seed)
            if position == thought.length:
                mismatches += closing != stored[position:]
            else:
                mismatches += bool(closing) or token != stored[position]
        return Redrawn(thought, draws, mismatches)

    def thought(
        self, point: Point, sample: int, written: Tokens, closing: Tokens, reply: Reply
    ) -> Thought:
        """The thought as it is stored. `reply` is the answer that followed it."""
        return Thought(
            lat=point.lat,
            lon=point.lon,
            sample=sample,
            length=len(written),
            cut=len(written) == self.budget,
            mass=float(as_stored(math.fsum(exp(reply.logp)))) if reply.logp else None,
            text=self._text(written, closing),
            token_ids=written + closing,
        )

    def is_intact(self, thought: Thought) -> bool:
        """Whether it is this model's tokens within the budget and a closing, with their text."""
        written, closing = thought.token_ids[: thought.length], thought.token_ids[thought.length :]
        return (
            all(0 <= token < self.model.n_vocab for token in written)
            and len(written) <= self.budget
            and closing in ([self._closing_at_budget(written)] if thought.cut else self.closings)
            and self._text(written, closing) == thought.text
        )

    def _next_token(self, prompt: Tokens, written: Tokens, seed: str) -> Steps[tuple[int, Tokens]]:
        """Draw a token. If it ends the thought, also return the closing to decode in its place.

        The end mark is sought in the text, since it can be several tokens, cut in several ways.
        """
        logits, exponentiate, *_ = yield Step(prompt + written)
        [token] = draw(logits, self.sampling, [f"{seed} thought {len(written)}"], exponentiate)
        before, tail = self.channel.before, self._tail(written)
        end = (tail + self.model.piece(token)).find(self.channel.end)
        if end < 0 and not self.model.ends_turn(token):
            return token, ()
        if 0 <= end < len(tail):
            return token, self.closings[len(before) + len(tail) - end]
        return token, self.closings[_overlap(tail, before)]

    def _closing_at_budget(self, written: Tokens) -> Tokens:
        """Close a thought that ran out of tokens, completing an end mark that it had begun."""
        begun = _overlap(self._tail(written), self.channel.end)
        return self.closings[len(self.channel.before) + begun] if begun > 1 else self.time_up

    def _tail(self, written: Tokens) -> str:
        return self.model.text(written[-len(self.channel.closing) :])

    def _text(self, written: Tokens, closing: Tokens) -> str:
        """The thought's text, without the part of the end mark that the model wrote."""
        text = self.model.text(written)
        begun = self.closings.index(closing) if closing in self.closings else 0
        return text[: len(text) - max(0, begun - len(self.channel.before))]


def _overlap(text: str, following: str) -> int:
    """The most characters at the end of `text` that begin `following`."""
    return next(n for n in range(len(following), -1, -1) if text.endswith(following[:n]))
