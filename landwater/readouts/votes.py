"""Sampled replies in text, counted by the answer that each gives."""

import ast
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from landwater.base.portable_math import log
from landwater.questions.candidates import Candidates
from landwater.questions.question import Question
from landwater.readouts.base import (
    CandidateReadout,
    Distance,
    Fault,
    Kind,
    Reply,
    Row,
    as_stored,
    check_derived_column,
)
from landwater.readouts.replies import READ_CHARACTERS, ReplyReader, drop_thought

_KEPT_CHARACTERS = 200  # A reply is cut to this, unless its vote depends on the rest.


def vote_readings(candidates: Candidates, counts: np.ndarray) -> dict[str, np.ndarray]:
    """The columns that scoring starts from. `votes` comes first, and is NaN where there is none.

    `counts` has a row for each point: each candidate's votes, the votes for no class, and the
    unread replies. Where no candidate outvotes "no class", none has any share.
    """
    per_answer, no_class, votes = counts[:, :-2], counts[:, -2], counts[:, :-1].sum(axis=1)
    chosen = per_answer.max(axis=1) > no_class
    with np.errstate(divide="ignore", invalid="ignore"):
        logp = log(per_answer * chosen[:, None] / votes.clip(min=1e-300)[:, None])
        readings = candidates.readings(logp)
    derived = candidates.derive_or_blank(np.where(chosen[:, None], logp, np.nan))
    return (
        {"votes": np.where(votes > 0, votes, np.nan), candidates.derived: derived}
        | readings
        | dict(zip(candidates.logp_columns, logp.T, strict=True))
        | {"unread": counts[:, -1]}
    )


def _replies(cell: str) -> Counter[str]:
    try:
        return Counter({str(text): int(n) for text, n in ast.literal_eval(cell).items()})
    except (ValueError, SyntaxError, AttributeError, TypeError):
        return Counter()


class Votes(CandidateReadout):
    """`replies` holds each text and how often it came. `no_vote` counts those for no candidate.

    Scores are made from `replies`, whichever release counted them.
    """

    request = "text"
    sampled = True
    has_logits = False
    label = "votes"

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.count_columns = [*(f"votes_{label}" for label in self.candidates.labels), "no_vote"]
        counts: dict[str, Kind] = dict.fromkeys(self.count_columns[:-1], "number")
        self.columns = self.with_derived(counts, "number or blank")
        self.columns |= {"no_vote": "number", "replies": "text"}
        self.read: Callable[[str], int | None] = ReplyReader(question).read

    def is_answer(self, reply: Reply) -> bool:
        return self.read(reply.text) is not None

    def _kept(self, text: str) -> str:
        if self.read(start := text[:_KEPT_CHARACTERS]) == self.read(text):
            return start
        return drop_thought(text).strip()[:READ_CHARACTERS]

    def counts(self, cells: Iterable[str]) -> np.ndarray:
        """Count the replies in `replies` cells, as `vote_readings` takes them."""
        counts = np.zeros((len(cells := list(cells)), len(self.count_columns) + 1))
        for row, cell in zip(counts, cells, strict=True):
            for text, times in _replies(cell).items():
                vote = self.read(text)
                row[-1 if vote is None else vote] += times
        return counts

    def stored_counts(self, cells: Iterable[str]) -> np.ndarray:
        """The `count_columns`, in which unread replies are added to the votes for no class."""
        counts = self.counts(cells)
        return np.column_stack([counts[:, :-2], counts[:, -2:].sum(axis=1)])

    def readings_of(self, stored_counts: np.ndarray) -> dict[str, np.ndarray]:
        """The readings that follow from the `count_columns` alone."""
        return self._readings(np.insert(stored_counts, -1, 0, axis=1))

    def rows(self, replies: Sequence[Sequence[Reply]]) -> list[Row]:
        texts = (Counter(self._kept(reply.text) for reply in samples) for samples in replies)
        return self.rows_of([ascii(dict(sorted(counts.items()))) for counts in texts])

    def rows_of(self, cells: Sequence[str]) -> list[Row]:
        """The rows that have these `replies` cells."""
        counts, name = self.stored_counts(cells), self.candidates.derived
        derived = self.readings_of(counts)[name].tolist()
        return [
            dict(zip(self.count_columns, row, strict=True))
            | {name: as_stored(value), "replies": cell}
            for row, value, cell in zip(counts.tolist(), derived, cells, strict=True)
        ]

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        stored, name = table[self.count_columns].to_numpy(), self.candidates.derived
        wrong = (self.stored_counts(table["replies"]) != stored).any(axis=1)
        yield Fault(wrong, "does not give the votes of its row", "replies")
        derived = self.readings_of(stored)[name]
        yield check_derived_column(table, name, derived, self.candidates.slack)

    def readings(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        return self._readings(self.counts(table["replies"]))

    def _readings(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        mass = counts[:, :-2].sum(axis=1) / counts.sum(axis=1).clip(min=1)
        return vote_readings(self.candidates, counts) | {"mass": mass}

    def distance(self, one: pd.DataFrame, other: pd.DataFrame) -> Distance:
        pairs = zip(map(_replies, one["replies"]), map(_replies, other["replies"]), strict=True)
        changed = [1 - (a & b).total() / max(a.total(), b.total(), 1) for a, b in pairs]
        return Distance(np.zeros(len(one)), np.array(changed))
