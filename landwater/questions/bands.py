"""A distribution over bands of values, taken as uniform within each band.

`shares` is (points, bands) with rows that sum to 1; `edges` is (bands + 1,), rising.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from landwater.base.portable_math import exp, total

_COLUMN = re.compile(r"logp_(-?\d+(?:\.\d+)?)_to_(-?\d+(?:\.\d+)?)")


def edge_texts(edges: Sequence[float]) -> list[tuple[str, str]]:
    """Each band's two edges, written with no exponent and no needless decimals."""
    return list(pairwise(np.format_float_positional(edge + 0.0, trim="-") for edge in edges))


def column_names(edges: Sequence[float]) -> list[str]:
    """Name each band by its edges and not its letter, so that the CSV explains itself."""
    return [f"logp_{low}_to_{high}" for low, high in edge_texts(edges)]


def find_columns(header: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """The band columns of a table from the lowest, and their edges."""
    edges = sorted(
        {float(m) for name in header if (b := _COLUMN.fullmatch(name)) for m in b.groups()}
    )
    return column_names(edges), np.array(edges, dtype=float)


def softmax(logp: np.ndarray) -> np.ndarray:
    shares = exp(logp - logp.max(axis=-1, keepdims=True))
    return shares / total(shares)[..., None]


def quantile(shares: np.ndarray, edges: np.ndarray, q: float) -> np.ndarray:
    cumulative = shares.cumsum(axis=1)
    band = (cumulative >= q).argmax(axis=1)
    rows = np.arange(len(shares))
    above = (cumulative[rows, band] - q) / shares[rows, band]
    return edges[band + 1] - above * np.diff(edges)[band]


def central_range(shares: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 80% range: the 10th and 90th percentiles."""
    return quantile(shares, edges, 0.1), quantile(shares, edges, 0.9)


def right_band(truth: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The estimate of a model that is sure of the band that holds the truth."""
    band = np.searchsorted(edges[1:-1], truth, side="right")
    return (edges[band] + edges[band + 1]) / 2


def crps(shares: np.ndarray, edges: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score, exactly: the integral of (CDF - step at truth)²."""
    low, high = edges[:-1], edges[1:]
    at_high = shares.cumsum(axis=1)
    at_low = at_high - shares
    cut = truth[:, None].clip(low, high)
    at_cut = at_low + shares * (cut - low) / (high - low)

    def mean_square(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (a * a + a * b + b * b) / 3

    inside = (cut - low) * mean_square(at_low, at_cut)
    inside += (high - cut) * mean_square(1 - at_cut, 1 - at_high)
    return inside.sum(axis=1) + np.abs(truth - truth.clip(low[0], high[-1]))
