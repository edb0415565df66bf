"""Ridge regression at many strengths, a block of rows at a time.

One eigendecomposition serves every strength and every set of targets, and memory goes with the
square of the width, not with the number of places.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

Blocks = Iterable[tuple[np.ndarray, np.ndarray]]  # Row numbers, and those rows.
STRENGTHS = np.logspace(-3, 6, 37)  # In units of the median feature's sum of squares.


@dataclass(frozen=True)
class Ridge:
    """One fit for each set of targets. `error` is the leave-one-out mean squared error."""

    centre: np.ndarray  # (width,)
    weights: np.ndarray  # (width, set, target)
    intercept: np.ndarray  # (set, target)
    alpha: np.ndarray  # (set,)
    error: np.ndarray  # (set,)

    def predict(self, blocks: Blocks, count: int) -> np.ndarray:
        predicted = np.empty((count, *self.intercept.shape))
        for at, x in blocks:
            predicted[at] = np.tensordot(x - self.centre, self.weights, 1) + self.intercept
        return predicted


class Solution(NamedTuple):
    """The fit at every strength, in the eigenvectors of the features' covariance."""

    centre: np.ndarray  # (width,)
    vectors: np.ndarray  # (width, eigenvector)
    alphas: np.ndarray
    shrink: np.ndarray  # (eigenvector, alpha)
    weights: np.ndarray  # (eigenvector, alpha, column)


def solve(blocks: Callable[[], Blocks], y: np.ndarray, strengths: np.ndarray) -> Solution:
    """Fit the centred columns of `y` at each strength. Sums are in the precision of the blocks."""
    kind = next(iter(blocks()))[1].dtype
    total = np.sum([x.sum(axis=0, dtype=float) for _, x in blocks()], axis=0)
    centre = (total / len(y)).astype(kind)

    # NumPy and SciPy each have BLAS threads that spin when idle, so no loop alternates the two.
    moments = sum((x - centre).T @ y[at] for at, x in blocks())
    if len(y) < len(centre):  # The rows' products have the same eigenvalues, and are fewer.
        rows = np.concatenate([x - centre for _, x in blocks()], dtype=float)
        squares = np.einsum("ij,ij->j", rows, rows)
        values, vectors = np.linalg.eigh(rows @ rows.T)
        kept = values > 1e-13 * values[-1]
        values, vectors = values[kept], rows.T @ (vectors[:, kept] / np.sqrt(values[kept]))
    else:
        gram = np.zeros((len(centre), len(centre)), kind, order="F")
        syrk = linalg.get_blas_funcs("syrk", dtype=kind)
        for _, x in blocks():
            gram = syrk(1, (x - centre).T, beta=1, c=gram, lower=True, overwrite_c=True)
        squares = gram.diagonal().copy()
        gram = gram.astype(float, copy=False)  # Huge features would drown small eigenvalues.
        values, vectors = linalg.eigh(gram, driver="evd", overwrite_a=True, check_finite=False)
    alphas = strengths * (float(np.median(squares)) or 1)
    shrink = 1 / (values.clip(0)[:, None] + alphas)
    weights = shrink[:, :, None] * (vectors.T @ moments)[:, None]
    return Solution(centre, vectors.astype(kind, copy=False), alphas, shrink, weights)


def fit_ridge(blocks: Callable[[], Blocks], targets: np.ndarray, same: np.ndarray) -> Ridge:
    """Fit at the strength that is best by leave-one-out. `targets` is (row, set, target).

    Rows with one number in `same` are equal, as places of one name are, and are left out together.
    """
    count, sets, size = targets.shape
    intercept = targets.mean(axis=0)
    y = (targets - intercept).reshape(count, -1)
    centre, vectors, alphas, shrink, weights = solve(blocks, y, STRENGTHS)

    twins = np.bincount(same)[same]
    sums = np.stack([np.bincount(same, column)[same] for column in y.T], axis=1)
    errors = np.zeros((len(alphas), y.shape[1]))
    for at, x in blocks():
        turned = (x - centre) @ vectors
        leverage = (turned**2 @ shrink + 1 / count)[:, :, None]
        fitted = np.tensordot(turned, weights, 1)
        left_out = (fitted - leverage * sums[at, None]) / (1 - twins[at, None, None] * leverage)
        errors += ((left_out - y[at, None]) ** 2).sum(axis=0)
    errors = errors.reshape(-1, sets, size).mean(axis=2) / count
    best = np.nanargmin(errors, axis=0)
    chosen = weights.reshape(len(weights), len(alphas), sets, size)[:, best, range(sets)]
    chosen = np.tensordot(vectors, chosen.astype(np.float32), 1)
    return Ridge(centre, chosen, intercept, alphas[best], errors[best, range(sets)])
