"""The candidates among a server's likeliest first tokens. One that is not listed gets a bound."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from landwater.questions.question import Question
from landwater.readouts.base import Fault, Reply, Row, as_stored, too_probable, underived
from landwater.readouts.choice import FirstToken

_UNRANKED = -9999  # What OpenAI gives for "very unlikely".
_SHOWN = 10
_PRECISION = 1e-6  # Of a server's float32 probabilities.


class TopK(FirstToken):
    """`bounded` names the candidates whose `logp` is an upper bound.

    `mass` is the probability of the listed tokens that are candidates or begin one. A row is blank
    if there was no such token.
    """

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.columns = self.with_derived(
            dict.fromkeys(self._logp, "number or blank"), "number or blank"
        )
        self.columns |= {"mass": "number", "bounded": "text", "top_token": "text"}
        texts = [text.strip() for text in self.candidates.texts]
        self._beginnings = {text[: n + 1] for text in texts for n in range(len(text))}

    def abridged(self, listed: Sequence[tuple[str, float]]) -> list[tuple[str, float]]:
        """The likeliest few, the last, and those that begin a candidate: all that a row needs."""
        ranked = _ranked(listed)
        return [
            entry
            for i, entry in enumerate(ranked)
            if i < _SHOWN or i == len(ranked) - 1 or entry[0].strip() in self._beginnings
        ]

    def reply(self, listed: Sequence[tuple[str, float]]) -> Reply:
        """`listed` holds tokens and their log-probabilities.

        With no tokenizer at hand, a token that only begins a candidate may or may not be its first
        token. Either way the candidate is no likelier than that, or than the list's last entry.
        """
        ranked = _ranked(listed)
        texts, tokens = [t.strip() for t in self.candidates.texts], [t.strip() for t, _ in ranked]

        def place(text: str) -> int | None:
            begun = (i for i, token in enumerate(tokens) if token and text.startswith(token))
            return tokens.index(text) if text in tokens else next(begun, None)

        places = list(map(place, texts))
        if not (found := set(places) - {None}):
            return Reply(top=ranked[0][0] if ranked else "")
        last = ranked[-1][1]
        if len(ranked) - 1 in found:  # A bound must not tie with a candidate that is listed.
            rest = 1 - math.fsum(math.exp(logp) for _, logp in ranked)
            last = min(last - 10 * _PRECISION, math.log(max(rest, _PRECISION)))
        return Reply(
            logp=[last if i is None else ranked[i][1] for i in places],
            top=ranked[0][0],
            bounded=[i for i, text in enumerate(texts) if text not in tokens],
            mass=math.fsum(math.exp(logp) for i, (_, logp) in enumerate(ranked) if i in found),
        )

    def rows(self, replies: Sequence[Sequence[Reply]]) -> list[Row]:
        read = iter(super().rows(some) if (some := [r for r in replies if len(r[0].logp)]) else [])
        blank: Row = {
            name: "" if kind == "text" else math.nan for name, kind in self.columns.items()
        }
        return [
            (next(read) if len(own[0].logp) else blank | {"top_token": ascii(own[0].top)})
            | {"mass": as_stored(float(np.mean(list(map(_mass, own)))))}
            | {"bounded": ascii(" ".join(self.candidates.labels[i] for i in own[0].bounded))}
            for own in replies
        ]

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        logp, candidates = table[self._logp].to_numpy(), self.candidates
        blank = np.isnan(logp)
        yield Fault(blank.any(axis=1) & ~blank.all(axis=1), "a log-probability is missing")
        named = [cell.strip("'").split() for cell in table["bounded"]]
        labels = list(map(ascii, candidates.labels))
        bounds = np.array([[label[1:-1] in own for label in labels] for own in named], bool)
        listed = np.where(bounds.reshape(logp.shape) | blank, -np.inf, logp)
        yield too_probable(listed - 0.01)  # Servers round theirs.
        derived = candidates.derive(np.nan_to_num(logp))
        derived[blank[:, 0]] = "" if derived.dtype == object else np.nan
        yield underived(table, candidates.derived, derived, candidates.slack)

    def readings(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        mass = np.where(table[self._logp[0]].isna(), np.nan, table["mass"])
        with np.errstate(invalid="ignore"):
            own = super().readings(table)
        return {"mass": mass} | own | {"mass": mass, "bounded": (table["bounded"] != "''").values}


def _ranked(listed: Sequence[tuple[str, float]]) -> list[tuple[str, float]]:
    return sorted((entry for entry in listed if entry[1] > _UNRANKED), key=lambda entry: -entry[1])


def _mass(reply: Reply) -> float:
    return math.fsum(map(math.exp, reply.logp)) if reply.mass is None else reply.mass
