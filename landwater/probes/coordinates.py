"""The control of a task's probe: features that are made from the coordinates and nothing else.

A ridge regression on them is kernel ridge regression, by Nyström's method. It is exact while there
are no more points than landmarks, and its memory goes with the square of the landmarks.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from landwater.probes.folds import Reader
from landwater.probes.scores import unit_vectors
from landwater.store.activations import Activations

FEWEST_LANDMARKS = 1024
# Each kernel's reach, in sides of a held-out tile, and how much more north-south distance counts.
KERNELS = tuple(product((0.5, 2), (1, 2)))
_ZONAL_SHARE = 0.25  # Of a kernel of latitude alone.


def kernel_features(
    *, lat: np.ndarray, lon: np.ndarray, tile_deg: float, width: int
) -> Iterator[Reader]:
    """Yield the features of each of KERNELS, to be chosen among as a model's layers are.

    They are at least as many as `width`, the model's, so that it cannot win by having more.
    """
    places = np.column_stack([unit_vectors(np.stack([lat, lon], axis=1)), np.radians(lat)])
    landmarks = places[_spread_out(places[:, :3], max(width, FEWEST_LANDMARKS))]
    for reach, stretch in KERNELS:
        kernel = partial(_kernel, landmarks, np.radians(tile_deg), reach, stretch)
        root = linalg.cholesky(kernel(landmarks) + 1e-6 * np.eye(len(landmarks)), lower=True)
        with tempfile.TemporaryDirectory() as scratch:
            features = Activations(Path(scratch), range(len(places)), 1, len(landmarks))
            for block in features.blocks:
                near = kernel(places[features.texts_of(block)])
                features.write(block, linalg.solve_triangular(root, near.T, lower=True).T[None])
            yield partial(features.read, 1)


def _kernel(
    landmarks: np.ndarray, tile: float, reach: float, stretch: float, places: np.ndarray
) -> np.ndarray:
    """An exponential kernel, as (place, landmark). A row is a unit vector, then the latitude."""
    scale = np.array([1, 1, 1, np.sqrt(stretch**2 - 1)]) / (reach * tile)
    zonal = np.exp(-np.abs(places[:, 3:] - landmarks[:, 3]) / tile)
    return np.exp(-cdist(places * scale, landmarks * scale)) + _ZONAL_SHARE * zonal


def _spread_out(vectors: np.ndarray, count: int) -> list[int]:
    """Choose up to `count` points, each the farthest from those before it."""
    chosen, nearest = [0], np.full(len(vectors), np.inf)
    while len(chosen) < min(count, len(vectors)):
        nearest = np.minimum(nearest, np.linalg.norm(vectors - vectors[chosen[-1]], axis=1))
        chosen.append(int(nearest.round(9).argmax()))  # Rounded, so that every CPU sees the ties.
    return chosen
