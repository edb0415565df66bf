"""Sampled replies in text, counted by the answer that each gives."""

import ast
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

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
from landwater.readouts.earlier_votes import earlier_reader
from landwater.readouts.replies import READ_CHARACTERS, ReplyReader, drop_thought

_KEPT_CHARACTERS = 200  # Of a reply, unless its vote depends on the rest.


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
    derived = candidates.derive(np.where(chosen[:, None], logp, 0))
    derived[~chosen] = "" if derived.dtype == object else np.nan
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
        self._counts = [*(f"votes_{label}" for label in self.candidates.labels), "no_vote"]
        counts: dict[str, Kind] = dict.fromkeys(self._counts[:-1], "number")
        self.columns = self.with_derived(counts, "number or blank")
        self.columns |= {"no_vote": "number", "replies": "text"}
        self._read = ReplyReader(question).read

    def is_answer(self, reply: Reply) -> bool:
        return self._read(reply.text) is not None

    def _kept(self, text: str) -> str:
        if self._read(start := text[:_KEPT_CHARACTERS]) == self._read(text):
            return start
        return drop_thought(text).strip()[:READ_CHARACTERS]

    def _tally(self, cells: Sequence[str], read: Callable[[str], int | None]) -> np.ndarray:
        """The `counts` that `vote_readings` takes, from `replies` cells."""
        counts = np.zeros((len(cells), len(self._counts) + 1))
        for row, cell in zip(counts, cells, strict=True):
            for text, times in _replies(cell).items():
                vote = read(text)
                row[-1 if vote is None else vote] += times
        return counts

    def _stored_counts(self, cells: Sequence[str], read: Callable[[str], int | None]) -> np.ndarray:
        counts = self._tally(cells, read)
        return np.column_stack([counts[:, :-2], counts[:, -2:].sum(axis=1)])

    def _derive(self, stored_counts: np.ndarray) -> np.ndarray:
        counts = np.insert(stored_counts, -1, 0, axis=1)
        return vote_readings(self.candidates, counts)[self.candidates.derived]

    def rows(self, replies: Sequence[Sequence[Reply]]) -> list[Row]:
        texts = (Counter(self._kept(reply.text) for reply in samples) for samples in replies)
        return self._rows([ascii(dict(sorted(counts.items()))) for counts in texts])

    def _rows(self, cells: Sequence[str]) -> list[Row]:
        counts = self._stored_counts(cells, self._read)
        return [
            dict(zip(self._counts, row, strict=True))
            | {self.candidates.derived: as_stored(value), "replies": cell}
            for row, value, cell in zip(
                counts.tolist(), self._derive(counts).tolist(), cells, strict=True
            )
        ]

    def recounted(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(**pd.DataFrame(self._rows(list(table["replies"])), table.index))

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        stored, cells = table[self._counts].to_numpy(), table["replies"]
        wrong = (self._stored_counts(list(cells), self._read) != stored).any(axis=1)
        if wrong.any():
            earlier = self._stored_counts(list(cells[wrong]), earlier_reader(self.candidates))
            wrong[wrong] = (earlier != stored[wrong]).any(axis=1)
        yield Fault(wrong, "does not give the votes of its row", "replies")
        yield check_derived_column(
            table, self.candidates.derived, self._derive(stored), self.candidates.slack
        )

    def readings(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        return self._readings(self.counts(list(table["replies"])))

    def counts(self, cells: Sequence[str]) -> np.ndarray:
        """Count the replies in `replies` cells, as `vote_readings` takes them."""
        return self._tally(cells, self._read)

    def stored_readings(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        return self._readings(np.insert(table[self._counts].to_numpy(), -1, 0, axis=1))

    def _readings(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        mass = counts[:, :-2].sum(axis=1) / counts.sum(axis=1).clip(min=1)
        return vote_readings(self.candidates, counts) | {"mass": mass}

    def distance(self, one: pd.DataFrame, other: pd.DataFrame) -> Distance:
        pairs = zip(map(_replies, one["replies"]), map(_replies, other["replies"]), strict=True)
        changed = [1 - (a & b).total() / max(a.total(), b.total(), 1) for a, b in pairs]
        return Distance(np.zeros(len(one)), np.array(changed))
