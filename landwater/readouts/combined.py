"""The answers to several wordings of one question, and the one answer that combines them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from landwater.base.portable_math import total
from landwater.questions.bands import softmax
from landwater.questions.candidates import Candidates
from landwater.questions.question import Question
from landwater.readouts.base import (
    Distance,
    Fault,
    Readout,
    Reply,
    Row,
    as_stored,
    check_derived_column,
)
from landwater.readouts.votes import Votes, vote_readings

Readings = dict[str, np.ndarray]


def column_of(wording: str, column: str) -> str:
    """The name of one wording's column or reading."""
    return f"{wording}:{column}"


class Combined(Readout):
    """A row has the combined answer, then each wording's columns as its own run stores them.

    Log-probabilities and numbers are averaged, and votes are pooled, over the wordings that gave an
    answer. So a point's answer depends neither on the truth nor on any other point.
    """

    def __init__(self, question: Question, parts: Sequence[Readout]) -> None:
        super().__init__(question)
        self._parts = {part.question.name: part for part in parts}
        like = next((part for part in parts if not part.has_logits), parts[0])
        self.request, self.label = like.request, like.label
        self.sampled, self.has_logits = like.sampled, like.has_logits
        self._answer = question.candidates.derived if question.candidates else question.quantity
        self.columns = {self._answer: like.columns[self._answer]} | {
            column_of(name, column): kind
            for name, part in self._parts.items()
            for column, kind in part.columns.items()
        }

    def _split(self, table: pd.DataFrame) -> Iterator[tuple[str, Readout, pd.DataFrame]]:
        """Yield each wording's name and readout, and the table that its own run would have."""
        for name, part in self._parts.items():
            names = [column_of(name, column) for column in part.columns]
            rows = table[names].set_axis(list(part.columns), axis=1)
            yield name, part, pd.concat([rows, table.filter(["lat", "lon"])], axis=1)

    def rows(self, replies: Sequence[Sequence[Reply]]) -> list[Row]:
        """A point's replies are the first wording's samples, then the second's, and so on."""
        rows: list[Row] = [{} for _ in replies]
        samples = len(replies[0]) // len(self._parts)
        for i, (name, part) in enumerate(self._parts.items()):
            some = [at_point[i * samples : (i + 1) * samples] for at_point in replies]
            for row, cells in zip(rows, part.rows(some), strict=True):
                row |= {column_of(name, column): value for column, value in cells.items()}
        answers = self._answers(pd.DataFrame(rows)).tolist()
        return [row | {self._answer: answer} for row, answer in zip(rows, answers, strict=True)]

    def _answers(self, table: pd.DataFrame) -> np.ndarray:
        """The combined column, as it is stored."""
        answers = self._combine(table)[self._answer]
        return np.array(list(map(as_stored, answers.tolist())), answers.dtype)

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        for name, part, rows in self._split(table):
            for fault in part.faults(rows, ()):
                yield fault._replace(column=fault.column and column_of(name, fault.column))
        yield check_derived_column(table, self._answer, self._answers(table), 0)

    def readings(self, table: pd.DataFrame) -> Readings:
        """The combined readings, then each wording's, with whether it `answered`."""
        each = {name: part.readings(rows) for name, part, rows in self._split(table)}
        answered = np.column_stack([pd.notna(next(iter(r.values()))) for r in each.values()])
        readings = self._combine(table)
        for column in ("mass", "echo"):
            if all(column in r for r in each.values()):
                stacked = np.column_stack([r[column] for r in each.values()])
                readings[column] = _mean(np.where(answered, stacked, np.nan))
        if bounded := [r["bounded"] for r in each.values() if "bounded" in r]:
            readings["bounded"] = np.any(bounded, axis=0)
        for (name, values), flags in zip(each.items(), answered.T, strict=True):
            readings |= {column_of(name, k): v for k, v in ({"answered": flags} | values).items()}
        return readings

    def _stacked(self, table: pd.DataFrame, names: Iterable[str], columns: list[str]) -> np.ndarray:
        """The same columns of several wordings, as (points, wordings, columns)."""
        chosen = [column_of(name, column) for name in names for column in columns]
        shape = len(table), len(chosen) // len(columns), len(columns)
        return table[chosen].to_numpy(float).reshape(shape)

    def _combine(self, table: pd.DataFrame) -> Readings:
        """The readings of the combined answer. The first is NaN where there is none."""
        if not (candidates := self.question.candidates):
            return {self._answer: _mean(self._stacked(table, self._parts, [self._answer]))[:, 0]}
        if not self.has_logits:
            counts = [self._counts(table, name, candidates) for name in self._parts]
            return vote_readings(candidates, total(counts, axis=0))
        logp = _mean(self._stacked(table, self._parts, candidates.logp_columns))
        answers = candidates.derive_or_blank(logp)
        readings = dict(zip(candidates.logp_columns, logp.T, strict=True))
        return readings | {self._answer: answers} | candidates.readings(logp)

    def _counts(self, table: pd.DataFrame, name: str, candidates: Candidates) -> np.ndarray:
        """A wording's votes. One for which a server gave log-probabilities splits a single vote."""
        if isinstance(part := self._parts[name], Votes):
            return part.counts(table[column_of(name, "replies")])
        shares = softmax(self._stacked(table, [name], candidates.logp_columns)[:, 0])
        unread = np.isnan(shares[:, 0])
        return np.column_stack([np.nan_to_num(shares), np.zeros(len(table)), unread])

    def distance(self, one: pd.DataFrame, other: pd.DataFrame) -> Distance:
        pairs = zip(self._split(one), self._split(other), strict=True)
        each = [part.distance(a, b) for (_, part, a), (_, _, b) in pairs]
        return Distance(*np.max(each, axis=0))


def _mean(values: np.ndarray) -> np.ndarray:
    """The mean along the second axis, without NaN, and with the same bits on every CPU."""
    with np.errstate(invalid="ignore"):
        return total(np.nan_to_num(values), axis=1) / (~np.isnan(values)).sum(axis=1)
