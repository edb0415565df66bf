"""Fit every layer and the controls. The test places' positions never enter this module."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from landwater.base.progress_bar import progress_bar
from landwater.probes.comparisons import by_mlp, by_spelling
from landwater.probes.places import same_name
from landwater.probes.ridge import fit_ridge
from landwater.probes.scores import unit_vectors
from landwater.probes.splits import draw
from landwater.store.activations import Activations

_TUNING_SHARE = 0.15


@dataclass(frozen=True)
class Fit:
    """Predicted positions of the test places: by each layer from 1, and by each comparison."""

    layers: list[np.ndarray]
    r2_train: list[float]  # Leave-one-out, of the fitted targets.
    alphas: list[float]
    comparisons: dict[str, np.ndarray]


class _Targets:
    """What is fitted: the two coordinates, z-scored, as Gurnee and Tegmark fit them.

    With `sphere` it is a unit vector, which has no break at 180°, with variance 1 on average.
    """

    def __init__(self, positions: np.ndarray, *, sphere: bool) -> None:
        self._sphere, raw = sphere, unit_vectors(positions) if sphere else positions
        self._mean = raw.mean(axis=0)
        self._spread = np.sqrt(raw.var(axis=0).mean()) if sphere else raw.std(axis=0)
        self.values = (raw - self._mean) / self._spread

    def positions(self, values: np.ndarray) -> np.ndarray:
        raw = values * self._spread + self._mean
        if not self._sphere:
            return raw
        x, y, z = raw.T
        return np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).T


def best_layer(r2_train: Sequence[float]) -> int:
    return int(np.argmax(r2_train)) + 1


def fit_probes(
    activations: Activations,
    train: pd.DataFrame,
    test_names: Sequence[str],
    *,
    target: str,
    mlp: bool,
    seed: int,
) -> Fit:
    """`train` has `name`, `lat` and `lon`."""
    targets = _Targets(train[["lat", "lon"]].to_numpy(), sphere=target == "sphere")
    shuffled = np.random.RandomState(seed).permutation(targets.values)
    both = np.stack([targets.values, shuffled], axis=1)
    rows, test_rows = activations.rows(train["name"].tolist()), activations.rows(test_names)
    predicted, r2_train, alphas = [], [], []
    layers = range(1, activations.layers + 1)
    for layer in progress_bar(len(layers), unit="layers", items=layers):
        ridge = fit_ridge(partial(activations.read, layer, rows), both, same=rows)
        predicted.append(ridge.predict(activations.read(layer, test_rows), len(test_rows)))
        r2_train.append(round(1 - float(ridge.error[0]), 6))
        alphas.append(float(f"{ridge.alpha[0]:.4g}"))

    best, tuning = best_layer(r2_train), draw(same_name(train["name"]), _TUNING_SHARE, seed)
    others = {
        "spelling": by_spelling(train["name"].tolist(), targets.values, tuning, test_names),
        "shuffled": predicted[best - 1][:, 1],
    }
    if mlp:
        x, x_test = (_whole(activations, best, some) for some in (rows, test_rows))
        others["mlp"] = by_mlp(x, targets.values, tuning, x_test, seed)
    return Fit(
        [targets.positions(values[:, 0]) for values in predicted],
        r2_train,
        alphas,
        {name: targets.positions(values) for name, values in others.items()},
    )


def _whole(activations: Activations, layer: int, rows: np.ndarray) -> np.ndarray:
    values = np.empty((len(rows), activations.width), np.float32)
    for at, x in activations.read(layer, rows):
        values[at] = x
    return values
