"""The log-probability of each candidate: of its first token, or of its whole text."""

from collections.abc import Iterator, Sequence
from statistics import mode
from typing import ClassVar

import numpy as np
import pandas as pd

from landwater.base.portable_math import log, log_sum_exp
from landwater.questions.question import Question
from landwater.readouts.base import (
    CandidateReadout,
    Distance,
    Fault,
    Reply,
    RequestKind,
    Row,
    as_stored,
    check_derived_column,
    logp_distance,
    too_probable,
)


def average(logp: np.ndarray) -> np.ndarray:
    """Of (samples, candidates): its softmax is the mean softmax, and its sum the mean mass."""
    mass = log_sum_exp(logp)[:, None]
    return log_sum_exp(logp - mass, axis=0) + log_sum_exp(mass, axis=0) - 2 * log(len(logp))


class WholeAnswer(CandidateReadout):
    request: ClassVar[RequestKind] = "whole answers"

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.label, self._logp = self.candidates.read_as, self.candidates.logp_columns
        self.columns = self.with_derived(dict.fromkeys(self._logp, "number")) | {
            "top_token": "text"
        }

    def rows(self, replies: Sequence[Sequence[Reply]]) -> list[Row]:
        means = (
            samples[0].logp
            if len(samples) == 1
            else average(np.array([r.logp for r in samples])).tolist()
            for samples in replies
        )
        logp = [list(map(as_stored, each)) for each in means]
        derived = self.candidates.derive(np.array(logp)).tolist()
        return [
            dict(zip(self._logp, values, strict=True))
            | {self.candidates.derived: as_stored(value)}
            | {"top_token": ascii(mode(reply.top for reply in samples))}
            for samples, values, value in zip(replies, logp, derived, strict=True)
        ]

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        logp, candidates = table[self._logp].to_numpy(), self.candidates
        yield too_probable(logp)
        yield check_derived_column(
            table, candidates.derived, candidates.derive(logp), candidates.slack
        )

    def readings(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        logp, derived = table[self._logp].to_numpy(), self.candidates.derived
        return (
            {derived: table[derived].to_numpy()}
            | self.candidates.readings(logp)
            | dict(zip(self._logp, logp.T, strict=True))
            | {"mass": np.exp(np.logaddexp.reduce(logp, axis=1))}
        )

    def distance(self, one: pd.DataFrame, other: pd.DataFrame) -> Distance:
        logp = (table[self._logp].to_numpy() for table in (one, other))
        return Distance(logp_distance(*logp), np.zeros(len(one)))


class FirstToken(WholeAnswer):
    """One forward pass, as the published questions are read."""

    request = "first tokens"

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        yield from super().faults(table, first_tokens)
        logp, top = table[self._logp].to_numpy(), table["top_token"].to_numpy()
        for column, token in zip(logp.T, first_tokens, strict=False):
            wrong = np.where(top == ascii(token), column < logp.max(axis=1), column > np.log(0.501))
            yield Fault(wrong, "is not the likeliest token of its row", "top_token")
