"""Nested cross-validation over whole regions, for activations and for the control alike.

Each fold of regions is predicted by a fit to the other folds. Its layer and ridge strength are
chosen by holding those out in turn, so its own truth decides nothing about its predictions.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from landwater.probes.ridge import STRENGTHS, Blocks, solve

FOLDS = 5
_STRENGTHS = STRENGTHS[::2]


Reader = Callable[[np.ndarray], Blocks]  # Gives one layer's features at the points asked for.


def deal(regions: np.ndarray, seed: int) -> np.ndarray:
    """Give each point a fold, by dealing out the regions in a random order."""
    names, region = np.unique(regions, return_inverse=True)
    return np.random.RandomState(seed).permutation(len(names))[region] % FOLDS


@dataclass(frozen=True)
class Folds:
    """Each point's `fold`, its `targets` as a row, and its weight in a choice between fits.

    A *nested* array is (fold, point, target). Entry k is predicted without fold k, and at the other
    folds' points also without their own fold.
    """

    fold: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def held_out(self, nested: np.ndarray) -> np.ndarray:
        """Each point's prediction by the fit that left out its fold alone."""
        return nested[self.fold, np.arange(len(self.fold))]

    def choose_layer(
        self, layers: Iterable[Reader], each: Callable[[np.ndarray], object] = lambda _: None
    ) -> tuple[np.ndarray, list[int]]:
        """Return nested predictions from each fold's best layer, and those layers, from 1.

        `each` is called with every layer's held-out predictions in turn.
        """
        best, chosen = np.empty((FOLDS, *self.targets.shape)), np.zeros(FOLDS, int)
        least = np.full(FOLDS, np.inf)
        for layer, reader in enumerate(layers, 1):
            nested = self._fit_layer(reader)
            each(self.held_out(nested))
            error = self._inner_product(nested - self.targets, nested - self.targets)
            better = error < least * (1 - 1e-9)  # Rounding must not decide a tie.
            best[better], chosen[better], least[better] = nested[better], layer, error[better]
        return best, chosen.tolist()

    def blend(self, control: np.ndarray, probe: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the best weighted mean of two nested arrays, and each fold's weight on `probe`."""
        gap = probe - control
        gain, size = self._inner_product(gap, self.targets - control), self._inner_product(gap, gap)
        share = np.divide(gain, size, out=np.zeros(FOLDS), where=size > 0).clip(0, 1)
        return control + share[:, None, None] * gap, share

    def _inner_product(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """For each fold, the weighted sum of the products at the other folds' points."""
        outside = self.weights * (self.fold != np.arange(FOLDS)[:, None])
        return np.einsum("kp,kpt,kpt->k", outside, one, other)

    def _fit_layer(self, reader: Reader) -> np.ndarray:
        def read(rows: np.ndarray) -> Blocks:
            # Double precision keeps the CPU's rounding far below the digits that are stored.
            return ((at, x.astype(float)) for at, x in reader(rows))

        def fit(*left_out: int) -> tuple[np.ndarray, np.ndarray]:
            """Weights as (width, strength, target), and intercepts as (strength, target)."""
            rows = np.flatnonzero(~np.isin(self.fold, left_out))
            mean = self.targets[rows].mean(axis=0)
            solution = solve(lambda: read(rows), self.targets[rows] - mean, _STRENGTHS)
            weights = np.tensordot(solution.vectors, solution.weights, 1)
            return weights, mean - np.tensordot(solution.centre, weights, 1)

        def predict(fold: int, weights: np.ndarray, intercept: np.ndarray) -> Blocks:
            rows = np.flatnonzero(self.fold == fold)
            return ((rows[at], np.tensordot(x, weights, 1) + intercept) for at, x in read(rows))

        fits = {frozenset(pair): fit(*pair) for pair in combinations(range(FOLDS), 2)}
        nested = np.empty((FOLDS, *self.targets.shape))
        for test in range(FOLDS):
            inner = {k: fits[frozenset((test, k))] for k in range(FOLDS) if k != test}
            errors = sum(
                self.weights[rows] @ ((predicted - self.targets[rows, None]) ** 2).sum(axis=2)
                for fold, fitted in inner.items()
                for rows, predicted in predict(fold, *fitted)
            )
            best = np.argmin(errors)
            for fold, (weights, intercept) in (inner | {test: fit(test)}).items():
                for rows, predicted in predict(fold, weights[:, best], intercept[best]):
                    nested[test, rows] = predicted
        return nested
