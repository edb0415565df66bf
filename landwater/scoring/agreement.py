"""Whether stored rows agree with the same rows asked again, on this build or on another.

The record's list of machines is the author's word. It can earn a row the tolerance for another
build, but the verdict then says so, and is never `exact`.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from landwater.errors import LandwaterError, some
from landwater.readouts.base import Readout
from landwater.store.record import ROUNDING, Machine

# Between builds of llama.cpp. docs/audit.md has the measurement behind them.
ROW_TOLERANCE = 1.5
MEAN_TOLERANCE = 0.3
TEXT_TOLERANCE = 0.4
SHUFFLED_TOLERANCE = 0.8
ROWS_FOR_A_MEAN = 50
_SHUFFLES = 8
_ADVICE = "for an exact verdict, audit on the kind of CPU and the versions in run.json"


class Verdict(StrEnum):
    """From best to worst."""

    EXACT = "exact"
    WITHIN_TOLERANCE = "within tolerance"
    INCONCLUSIVE = "inconclusive"
    FAILED = "failed"


class Outcome(NamedTuple):
    verdict: Verdict
    detail: str
    caught_above: float = 0  # A forged row passes if it is off by less, in log-odds.


class Agreement:
    """`stored`, `again` and `names` have one row a point."""

    def __init__(
        self, readout: Readout, stored: pd.DataFrame, again: pd.DataFrame, names: Sequence[str]
    ) -> None:
        self._readout, self._names = readout, np.array(names)
        self._stored, self._again = (
            table[list(readout.columns)].reset_index(drop=True) for table in (stored, again)
        )
        same = (self._stored == self._again) | (self._stored.isna() & self._again.isna())
        self._identical = same.all(axis=1).to_numpy()
        self._largest, self._typical, self._other_texts = readout.distance(stored, again)
        # A row can differ with no logit moved only by an edit.
        self._unlike = (self._other_texts > 0) | (self._largest > ROUNDING)
        self._unlike |= (self._largest == 0) & ~self._identical

    def outcome(self, made_on: Sequence[Machine], here: Machine) -> Outcome:
        """Raises if the rows disagree."""
        if self._identical.all():
            return Outcome(Verdict.EXACT, "bit-identical")
        if not self._unlike.any():
            detail = f"equal within float rounding ({self._largest.max():.2g} in log-odds)"
            return Outcome(Verdict.WITHIN_TOLERANCE, detail, ROUNDING)
        others = [machine for machine in made_on if not machine.rounds_as(here)]
        # Votes can be equal by chance on any build, but nine-digit logits cannot.
        reproduced = self._readout.has_logits and self._identical.mean() > 0.5
        if not others or (reproduced and len(made_on) == 1):
            self._refuse(self._unlike, "on a build that should give the same bits")
        self._require_tolerance()
        if reproduced or len(others) < len(made_on):
            return Outcome(
                Verdict.INCONCLUSIVE,
                f"{self._unlike.sum():,} differ ({some(self._names[self._unlike].tolist())}). "
                "run.json says that another kind of machine answered part of the run, so they may "
                f"be its rows or edits; audit on that kind too ({some(m.cpu for m in others)})",
            )
        return self._on_other_build(others)

    def _refuse(self, bad: np.ndarray, why: str, advice: str = "") -> None:
        if bad.any():
            raise LandwaterError(
                f"{bad.sum():,} of the {len(bad):,} rows asked again disagree {why} "
                f"(log-odds differ by up to {self._largest[bad].max():.2g}): "
                f"{some(self._names[bad].tolist(), 10)}{advice and f'; {advice}'}"
            )

    def _require_tolerance(self) -> None:
        self._refuse(self._largest > ROW_TOLERANCE, f"by more than {ROW_TOLERANCE}", _ADVICE)
        if len(self._names) < ROWS_FOR_A_MEAN:
            return
        mean, other_texts = self._typical.mean(), self._other_texts.mean()
        if mean > MEAN_TOLERANCE:
            why = f"together, by {mean:.2g} on average where {MEAN_TOLERANCE} is allowed"
            self._refuse(self._typical > MEAN_TOLERANCE, why, _ADVICE)
        if other_texts > TEXT_TOLERANCE:
            why = f"in {other_texts:.0%} of all replies, where {TEXT_TOLERANCE:.0%} is allowed"
            self._refuse(self._other_texts > 0, why, _ADVICE)
        if self._spread(self._stored) > SHUFFLED_TOLERANCE * self._spread_when_shuffled():
            self._refuse(
                ~self._identical, "together, about as much as shuffled rows would", _ADVICE
            )

    def _on_other_build(self, others: Sequence[Machine]) -> Outcome:
        claim = f"run.json says that another CPU or build answered ({some(m.cpu for m in others)})"
        if len(self._names) < ROWS_FOR_A_MEAN:
            return Outcome(
                Verdict.INCONCLUSIVE,
                f"they differ. {claim}, and it takes {ROWS_FOR_A_MEAN} rows to tell its rounding "
                f"from shuffled answers; raise --sample, or {_ADVICE}",
            )
        other_texts = self._other_texts.mean()
        texts = f"; {other_texts:.1%} of the replies differ" if other_texts else ""
        detail = (
            f"not exact. {claim}, and they are within the tolerance for that. Log-odds differ "
            f"by {self._typical.mean():.2g} on average and {self._largest.max():.2g} at most"
            f"{texts}. An edit of under {ROW_TOLERANCE} in log-odds could pass"
        )
        return Outcome(Verdict.WITHIN_TOLERANCE, detail, ROW_TOLERANCE)

    def _spread(self, stored: pd.DataFrame) -> float:
        found = self._readout.distance(stored, self._again)
        return float((found.typical if self._readout.has_logits else found.other_texts).mean())

    def _spread_when_shuffled(self) -> float:
        """A weak model's answers span less than any fixed tolerance, so its own span is the bar."""
        shuffles = (self._stored.sample(frac=1, random_state=seed) for seed in range(_SHUFFLES))
        return float(np.mean(list(map(self._spread, shuffles))))
