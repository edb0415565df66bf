"""Sampled replies in text, counted by the candidate that each names."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from landwater.questions.question import Question
from landwater.readouts.base import (
    CandidateReadout,
    Distance,
    Fault,
    Kind,
    Reply,
    Row,
    as_stored,
    underived,
)

KEPT_CHARACTERS = 200  # Of a reply.
_DENIAL = re.compile(r"\b(not|cannot|neither|never)\b|n['\u2019]t\b", re.IGNORECASE)


def _pattern(spelling: str) -> str:
    """A whole word in any case. A lone letter keeps its case, and is no compass point.

    A and I are also words, so `I think` names no band, though `A or B` names two.
    """
    text = re.escape(spelling.strip())
    if len(text) > 1:
        return rf"(?i:(?<!\w){text}(?!\w))"
    as_word = r"(?! +(?!(?:or|and|to|is)\b)\w)" if text in "AIa" else ""
    return rf"(?<![\w°])(?<![\d°] ){text}(?!['\u2019]?\w){as_word}"


def _replies(cell: str) -> Counter[str]:
    try:
        return Counter({str(text): int(n) for text, n in ast.literal_eval(cell).items()})
    except (ValueError, SyntaxError, AttributeError, TypeError):
        return Counter()


class Votes(CandidateReadout):
    """`replies` holds each text and how often it came. `no_vote` counts those that are no vote."""

    request = "text"
    sampled = True
    has_logits = False
    label = "votes"

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self._counts = [*(f"votes_{label}" for label in self.candidates.labels), "no_vote"]
        counts: dict[str, Kind] = dict.fromkeys(self._counts[:-1], "number")
        self.columns = self.with_derived(counts, "number or blank")
        self.columns |= {"no_vote": "number", "replies": "text"}
        named = [(text, i) for i, own in enumerate(self.candidates.spellings) for text in own]
        named.sort(key=lambda pair: -len(pair[0]))  # South Sudan does not also name Sudan.
        self._named = [i for _, i in named]
        self._names = re.compile("|".join(f"({_pattern(text)})" for text, _ in named))

    def vote(self, reply: str) -> int | None:
        """The one candidate that a reply names, unless it also holds a denial."""
        reply = reply[:KEPT_CHARACTERS]
        found = {self._named[(match.lastindex or 0) - 1] for match in self._names.finditer(reply)}
        denied = _DENIAL.search(self._names.sub(" ", reply))
        return found.pop() if len(found) == 1 and not denied else None

    def _tally(self, replies: Sequence[Counter[str]]) -> np.ndarray:
        counts = np.zeros((len(replies), len(self._counts)))
        for row, own in zip(counts, replies, strict=True):
            for text, times in own.items():
                vote = self.vote(text)
                row[-1 if vote is None else vote] += times
        return counts

    @staticmethod
    def _log_shares(counts: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(counts[:, :-1] / counts.sum(axis=1, keepdims=True).clip(min=1))

    def _derive(self, counts: np.ndarray) -> np.ndarray:
        """Blank at a point with no vote."""
        voted = counts[:, :-1].sum(axis=1) > 0
        derived = self.candidates.derive(np.where(voted[:, None], self._log_shares(counts), 0))
        derived[~voted] = "" if derived.dtype == object else np.nan
        return derived

    def rows(self, replies: Sequence[Sequence[Reply]]) -> list[Row]:
        texts = [Counter(reply.text[:KEPT_CHARACTERS] for reply in own) for own in replies]
        counts = self._tally(texts)
        return [
            dict(zip(self._counts, row, strict=True))
            | {self.candidates.derived: as_stored(value)}
            | {"replies": ascii(dict(sorted(own.items())))}
            for row, value, own in zip(
                counts.tolist(), self._derive(counts).tolist(), texts, strict=True
            )
        ]

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        counts = self._tally(list(map(_replies, table["replies"])))
        miscounted = (counts != table[self._counts].to_numpy()).any(axis=1)
        yield Fault(miscounted, "does not give the votes of its row", "replies")
        yield underived(table, self.candidates.derived, self._derive(counts), self.candidates.slack)

    def readings(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        counts = table[self._counts].to_numpy()
        logp, votes = self._log_shares(counts), counts[:, :-1].sum(axis=1)
        with np.errstate(invalid="ignore"):
            own = self.candidates.readings(logp)
        return (
            {"votes": np.where(votes > 0, votes, np.nan)}
            | {self.candidates.derived: self._derive(counts)}
            | own
            | dict(zip(self.candidates.logp_columns, logp.T, strict=True))
            | {"mass": votes / counts.sum(axis=1).clip(min=1)}
        )

    def distance(self, one: pd.DataFrame, other: pd.DataFrame) -> Distance:
        pairs = zip(map(_replies, one["replies"]), map(_replies, other["replies"]), strict=True)
        changed = [1 - (a & b).total() / max(a.total(), b.total(), 1) for a, b in pairs]
        return Distance(np.zeros(len(one)), np.zeros(len(one)), np.array(changed))
