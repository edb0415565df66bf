"""The candidates among a server's likeliest first tokens. Those not listed share what is left."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from landwater.base.portable_math import log_sum_exp
from landwater.questions.question import Question
from landwater.readouts.base import Fault, Reply, Row, as_stored, too_probable
from landwater.readouts.choice import FirstToken

_UNRANKED = -9999  # What OpenAI gives for "very unlikely".
_SHOWN = 10
PRECISION = 1e-6  # The rounding error of a server's float32 probabilities.


class TopK(FirstToken):
    """Log-probabilities from a server's list. `bounded` names the candidates that it lacks.

    `mass` is the probability of the listed tokens that are candidates or begin one. A row is blank
    if there was no such token, or if one token stood for two candidates.
    """

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.columns = self.with_derived(
            dict.fromkeys(self._logp, "number or blank"), "number or blank"
        )
        self.columns |= {"mass": "number", "bounded": "text", "top_token": "text"}
        texts = [text.strip() for text in self.candidates.all_texts]
        self._beginnings = {text[: n + 1] for text in texts for n in range(len(text))}

    def abridged(self, listed: Sequence[tuple[str, float]]) -> list[tuple[str, float]]:
        """The likeliest few, the last, and those that begin a candidate: all that a row needs."""
        ranked = _ranked(listed)
        return [
            entry
            for i, entry in enumerate(ranked)
            if i < _SHOWN or i == len(ranked) - 1 or entry[0].strip() in self._beginnings
        ]

    def reply(self, listed: Sequence[tuple[str, float]], *, whole_tokens: bool = False) -> Reply:
        """Read the candidates' log-probabilities from `listed` tokens and theirs.

        A token that only begins a candidate is taken as its upper bound, unless `whole_tokens`.
        A candidate with alternatives has the sum of those that are listed.
        Candidates with no token share equally the most probability that they can have together.
        """
        ranked = self.abridged(listed)
        tokens = [token.strip() for token, _ in ranked]
        answers = [[text.strip() for text in texts] for texts in self.candidates.alternatives]

        def places_of(texts: list[str]) -> list[int]:
            exact = [i for i, token in enumerate(tokens) if token in texts]
            if len(texts) > 1:
                return exact
            begun = [i for i, token in enumerate(tokens) if token and texts[0].startswith(token)]
            return (exact if exact or whole_tokens else begun)[:1]

        places = list(map(places_of, answers))
        matched = [i for some in places for i in some]
        if not matched or len(set(matched)) < len(matched):  # A shared token tells none apart.
            return Reply(top=ranked[0][0] if ranked else "")
        left_over = max(1 - math.fsum(math.exp(logp) for _, logp in ranked), PRECISION)
        share = math.log(left_over / max(places.count([]), 1))
        # An unlisted candidate must not tie with the last entry, if that is a candidate.
        last = ranked[-1][1] - 10 * PRECISION * (len(ranked) - 1 in matched)
        return Reply(
            logp=[
                float(log_sum_exp([ranked[i][1] for i in some])) if some else min(last, share)
                for some in places
            ],
            top=ranked[0][0],
            bounded=[i for i, texts in enumerate(answers) if not set(texts) & set(tokens)],
            mass=math.fsum(math.exp(ranked[i][1]) for i in matched),
        )

    def rows(self, replies: Sequence[Sequence[Reply]]) -> list[Row]:
        read = iter(super().rows(some) if (some := [r for r in replies if len(r[0].logp)]) else [])
        blank: Row = {
            name: "" if kind == "text" else math.nan for name, kind in self.columns.items()
        }
        return [
            (next(read) if len(samples[0].logp) else blank | {"top_token": ascii(samples[0].top)})
            | {"mass": as_stored(float(np.mean(list(map(_mass, samples)))))}
            | {"bounded": ascii(" ".join(self.candidates.labels[i] for i in samples[0].bounded))}
            for samples in replies
        ]

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        blank = np.isnan(logp := self.logp(table))
        yield Fault(blank.any(axis=1) & ~blank.all(axis=1), "a log-probability is missing")
        listed = np.where(self.bounded(table) | blank, -np.inf, logp)
        yield too_probable(listed - 0.01)  # Servers round theirs.
        yield self._check_derived(table)

    def bounded(self, table: pd.DataFrame) -> np.ndarray:
        """Whether each row's `bounded` names each candidate."""
        labels = [ascii(label)[1:-1] for label in self.candidates.labels]
        named = (cell.strip("'").split() for cell in table["bounded"])
        flags = [[label in names for label in labels] for names in named]
        return np.array(flags, bool).reshape(len(table), len(labels))

    def readings(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        mass = np.where(table[self._logp[0]].isna(), np.nan, table["mass"])
        with np.errstate(invalid="ignore"):
            rest = super().readings(table)
        return {"mass": mass} | rest | {"mass": mass, "bounded": (table["bounded"] != "''").values}


def _ranked(listed: Sequence[tuple[str, float]]) -> list[tuple[str, float]]:
    return sorted((entry for entry in listed if entry[1] > _UNRANKED), key=lambda entry: -entry[1])


def _mass(reply: Reply) -> float:
    return math.fsum(map(math.exp, reply.logp)) if reply.mass is None else reply.mass
