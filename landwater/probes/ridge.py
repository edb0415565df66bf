"""Ridge regression with its strength chosen by leave-one-out, a block of rows at a time.

One eigendecomposition serves every strength and every set of targets, and memory goes with the
square of the width, not with the number of places.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

Blocks = Iterable[tuple[np.ndarray, np.ndarray]]  # Row numbers, and those rows as float32.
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


def fit_ridge(blocks: Callable[[], Blocks], targets: np.ndarray, same: np.ndarray) -> Ridge:
    """`targets` is (row, set, target). Rows with one number in `same` are equal, as places of one
    name are, and are left out together.
    """
    count, sets, size = targets.shape
    intercept = targets.mean(axis=0)
    y = (targets - intercept).reshape(count, -1)
    total = np.sum([x.sum(axis=0, dtype=float) for _, x in blocks()], axis=0)
    centre = (total / count).astype(np.float32)

    # NumPy and SciPy each have BLAS threads that spin when idle, so no loop alternates the two.
    moments = sum((x - centre).T @ y[at] for at, x in blocks())
    gram = np.zeros((len(centre), len(centre)), np.float32, order="F")
    for _, x in blocks():
        gram = linalg.blas.ssyrk(1, (x - centre).T, beta=1, c=gram, lower=True, overwrite_c=True)
    alphas = STRENGTHS * (float(np.median(gram.diagonal())) or 1)
    gram = gram.astype(float)  # A few huge features would drown the small eigenvalues in float32.
    values, vectors = linalg.eigh(gram, driver="evd", overwrite_a=True, check_finite=False)
    shrink = 1 / (values.clip(0)[:, None] + alphas)
    weights = shrink[:, :, None] * (vectors.T @ moments)[:, None]  # (eigenvector, alpha, column)
    del gram
    vectors = vectors.astype(np.float32)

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
    chosen = weights.reshape(len(centre), -1, sets, size)[:, best, range(sets)]
    chosen = np.tensordot(vectors, chosen.astype(np.float32), 1)
    return Ridge(centre, chosen, intercept, alphas[best], errors[best, range(sets)])
