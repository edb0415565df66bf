"""The log-probability of each candidate: of its first token, or of its whole text."""

from collections.abc import Iterator, Sequence
from statistics import mode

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
    """Average (samples, candidates) log-probabilities, keeping the mean shares and mean mass."""
    mass = log_sum_exp(logp)[:, None]
    return log_sum_exp(logp - mass, axis=0) + log_sum_exp(mass, axis=0) - 2 * log(len(logp))


class WholeAnswer(CandidateReadout):
    request: RequestKind = "whole answers"

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.label, self._logp = self.candidates.read_as, self.candidates.logp_columns
        self.columns = self.with_derived(dict.fromkeys(self._logp, "number")) | {
            "top_token": "text"
        }

    def _candidate_logp(self, reply: Reply) -> Sequence[float]:
        """Add the probabilities of each candidate's alternatives, if the reply has those."""
        if len(reply.logp) == len(self._logp):
            return reply.logp
        ends = np.cumsum(list(map(len, self.candidates.alternatives)))
        return [float(log_sum_exp(part)) for part in np.split(np.array(reply.logp), ends[:-1])]

    def rows(self, replies: Sequence[Sequence[Reply]]) -> list[Row]:
        by_point = ([self._candidate_logp(reply) for reply in samples] for samples in replies)
        means = (s[0] if len(s) == 1 else average(np.array(s)).tolist() for s in by_point)
        logp = [list(map(as_stored, each)) for each in means]
        derived = self.candidates.derive(np.array(logp)).tolist()
        return [
            dict(zip(self._logp, values, strict=True))
            | {self.candidates.derived: as_stored(value)}
            | {"top_token": ascii(mode(reply.top for reply in samples))}
            for samples, values, value in zip(replies, logp, derived, strict=True)
        ]

    def logp(self, table: pd.DataFrame) -> np.ndarray:
        """The stored log-probabilities, as (points, candidates)."""
        return table[self._logp].to_numpy()

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        yield too_probable(self.logp(table))
        yield self._check_derived(table)

    def _check_derived(self, table: pd.DataFrame) -> Fault:
        expected = self.candidates.derive_or_blank(self.logp(table))
        return check_derived_column(table, self.candidates.derived, expected, self.candidates.slack)

    def readings(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        logp, name = self.logp(table), self.candidates.derived
        # A layer's table has only the numbers.
        derived = table[name].to_numpy() if name in table else self.candidates.derive(logp)
        return (
            {name: derived}
            | self.candidates.readings(logp)
            | dict(zip(self._logp, logp.T, strict=True))
            | {"mass": np.exp(np.logaddexp.reduce(logp, axis=1))}
        )

    def distance(self, one: pd.DataFrame, other: pd.DataFrame) -> Distance:
        return Distance(logp_distance(self.logp(one), self.logp(other)), np.zeros(len(one)))


class FirstToken(WholeAnswer):
    """One forward pass, as the published questions are read."""

    request = "first tokens"

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        yield from super().faults(table, first_tokens)
        if len(first_tokens) > len(self._logp):  # A sum of several tokens can outweigh the top one.
            return
        logp, top = self.logp(table), table["top_token"].to_numpy()
        for column, token in zip(logp.T, first_tokens, strict=False):
            wrong = np.where(top == ascii(token), column < logp.max(axis=1), column > np.log(0.501))
            yield Fault(wrong, "is not the likeliest token of its row", "top_token")
