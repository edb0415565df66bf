"""Whether stored rows agree with the same rows asked again.

What a record says of its machines is the author's word, so it never makes a verdict milder.
"""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from landwater.errors import some
from landwater.readouts.base import Readout
from landwater.store.arrays import array_distance
from landwater.store.record import ROUNDING


class Verdict(StrEnum):
    """From best to worst."""

    EXACT = "exact"
    WITHIN_TOLERANCE = "within tolerance"
    INCONCLUSIVE = "inconclusive"
    FAILED = "failed"

    def passes(self, *, exact: bool) -> bool:
        return self is Verdict.EXACT or (self is Verdict.WITHIN_TOLERANCE and not exact)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index)


class Outcome(NamedTuple):
    verdict: Verdict
    detail: str


def compare_rows(
    readout: Readout,
    stored: pd.DataFrame,
    again: pd.DataFrame,
    names: Sequence[str],
    *,
    portable: bool,
) -> Outcome:
    """`stored`, `again` and `names` have one row a point.

    In the portable arithmetic any difference is a failure. In another, one that float rounding
    does not explain may come from an edit or from another CPU, and nothing can tell which.
    """
    one, other = (table[list(readout.columns)].reset_index(drop=True) for table in (stored, again))
    differ = ~((one == other) | (one.isna() & other.isna())).all(axis=1).to_numpy()
    if not differ.any():
        return Outcome(Verdict.EXACT, "bit-identical")
    largest, other_texts = readout.distance(stored, again)
    if not portable:  # Rounding moves a logit, so a row that differs with none moved is not that.
        differ &= (largest > ROUNDING) | (largest == 0) | (other_texts > 0)
    if not differ.any():
        detail = f"equal within float rounding ({largest.max():.2g} in log-odds)"
        return Outcome(Verdict.WITHIN_TOLERANCE, detail)
    by = f", by up to {largest.max():.2g} in log-odds" if largest.any() else ""
    detail = f"{differ.sum():,} disagree{by}: {some(np.array(names)[differ].tolist(), 10)}"
    return Outcome(Verdict.FAILED if portable else Verdict.INCONCLUSIVE, detail)


def compare_arrays(
    file: str,
    stored: Iterable[np.ndarray],
    again: Iterable[np.ndarray],
    names: Sequence[str],
    *,
    portable: bool,
) -> Outcome:
    """As `compare_rows`, for the points' entries in one of a run's arrays."""
    pairs = zip(names, stored, again, strict=True)
    gaps = {n: array_distance({file: a}, {file: b}) for n, a, b in pairs if (a != b).any()}
    if not gaps:
        return Outcome(Verdict.EXACT, f"bit-identical in {file}")
    if not (differ := [name for name, gap in gaps.items() if portable or gap > ROUNDING]):
        return Outcome(Verdict.WITHIN_TOLERANCE, f"equal within float rounding in {file}")
    detail = f"{len(differ):,} disagree in {file}: {some(differ, 10)}"
    return Outcome(Verdict.FAILED if portable else Verdict.INCONCLUSIVE, detail)
