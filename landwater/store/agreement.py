"""Whether stored rows agree with the same rows asked again, on this build or on another."""

from collections.abc import Sequence

import numpy as np

from landwater.errors import LandwaterError, some
from landwater.store.record import ROUNDING, Machine
from landwater.store.rows import Layout

# Between builds of llama.cpp. docs/runs.md has the measurement behind them.
ROW_TOLERANCE = 1.5
MEAN_TOLERANCE = 0.3
TEXT_TOLERANCE = 0.4
SHUFFLED_TOLERANCE = 0.8
ROWS_FOR_A_MEAN = 50
_SHUFFLES = 8
_ADVICE = "for an exact verdict, audit on the kind of CPU and the versions in run.json"


class Agreement:
    """`stored`, `again` and `names` have one item a point."""

    def __init__(
        self, layout: Layout, stored: Sequence[str], again: Sequence[str], names: Sequence[str]
    ) -> None:
        self._layout, self._names = layout, np.array(names)
        self._stored, self._again = np.array(stored, object), np.array(again, object)
        self._identical = self._stored == self._again
        self._largest, self._typical, self._other_texts = self._differences(self._stored)

    def _differences(self, stored: np.ndarray) -> np.ndarray:
        return np.array(list(map(self._layout.difference, stored, self._again))).T

    def verdict(self, made_on: Sequence[Machine], here: Machine) -> str:
        """How closely the rows agree. Raises if they do not."""
        if self._identical.all():
            return "bit-identical"
        # Where this machine reproduces the run's bits, no row has the excuse of another CPU.
        if len(made_on) == 1 and (made_on[0] == here or self._identical.mean() > 0.5):
            return self._on_same_build()
        return self._on_other_build()

    def _refuse(self, bad: np.ndarray, why: str, advice: str = "") -> None:
        if bad.any():
            raise LandwaterError(
                f"{bad.sum():,} of the {len(bad):,} rows asked again disagree {why} "
                f"(log-odds differ by up to {self._largest[bad].max():.2g}): "
                f"{some(self._names[bad].tolist(), 10)}{advice and f'; {advice}'}"
            )

    def _on_same_build(self) -> str:
        edited = (self._other_texts > 0) | ((self._largest == 0) & ~self._identical)
        self._refuse(
            edited | (self._largest > ROUNDING), "on a build that should give the same bits"
        )
        return f"equal within float rounding ({self._largest.max():.2g} in log-odds)"

    def _on_other_build(self) -> str:
        self._refuse(self._largest > ROW_TOLERANCE, f"by more than {ROW_TOLERANCE}", _ADVICE)
        mean, other_texts = self._typical.mean(), self._other_texts.mean()
        if len(self._names) >= ROWS_FOR_A_MEAN:
            if mean > MEAN_TOLERANCE:
                why = f"together, by {mean:.2g} on average where {MEAN_TOLERANCE} is allowed"
                self._refuse(self._typical > MEAN_TOLERANCE, why, _ADVICE)
            if mean > SHUFFLED_TOLERANCE * self._mean_when_shuffled():
                why = "together, about as much as shuffled rows would"
                self._refuse(~self._identical, why, _ADVICE)
            if other_texts > TEXT_TOLERANCE:
                why = f"in {other_texts:.0%} of all numbers, where {TEXT_TOLERANCE:.0%} is allowed"
                self._refuse(self._other_texts > 0, why, _ADVICE)
        numbers = f"; {other_texts:.1%} of the numbers differ" if other_texts else ""
        return (
            "within the tolerance for another CPU or llama.cpp build (log-odds differ by "
            f"{mean:.2g} on average and {self._largest.max():.2g} at most{numbers}; "
            f"an edit smaller than {ROW_TOLERANCE} could pass)"
        )

    def _mean_when_shuffled(self) -> float:
        """A weak model's answers span less than any fixed tolerance, so its own span is the bar."""
        rng = np.random.default_rng(0)
        shuffles = (rng.permutation(self._stored) for _ in range(_SHUFFLES))
        return float(np.mean([self._differences(rows)[1] for rows in shuffles]))
