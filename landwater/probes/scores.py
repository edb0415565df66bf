"""How near predicted positions are to true ones. Both are (place, 2): latitude, longitude."""

from collections.abc import Mapping

import numpy as np
from scipy.stats import rankdata

EARTH_RADIUS_KM = 6371.0088
RESAMPLES = 1000


def unit_vectors(positions: np.ndarray) -> np.ndarray:
    lat, lon = np.radians(positions).T
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)


def r2(true: np.ndarray, predicted: np.ndarray) -> float:
    """The mean over the two coordinates, as in Gurnee and Tegmark. NaN if one does not vary."""
    if not np.ptp(true, axis=0).all():
        return np.nan
    return float(1 - np.mean(((predicted - true) ** 2).mean(axis=0) / true.var(axis=0)))


def spearman(true: np.ndarray, predicted: np.ndarray) -> float:
    """The mean rank correlation of the two coordinates. NaN if one does not vary."""
    a, b = (rankdata(values, axis=0) - (len(true) + 1) / 2 for values in (true, predicted))
    scale = np.sqrt((a**2).sum(axis=0) * (b**2).sum(axis=0))
    return float(np.mean((a * b).sum(axis=0) / scale)) if scale.all() else np.nan


def errors_km(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Great-circle distances. A latitude predicted past a pole counts as the pole."""
    on_globe = np.clip(predicted, [-90, -np.inf], [90, np.inf])
    chord = np.linalg.norm(unit_vectors(true) - unit_vectors(on_globe), axis=1)
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / 2, 1))


def _metrics(true: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    return {
        "r2": r2(true, predicted),
        "spearman": spearman(true, predicted),
        "median_km": float(np.median(errors_km(true, predicted))),
    }


def metrics(true: np.ndarray, predicted: np.ndarray) -> dict[str, float | None]:
    return {key: None if np.isnan(v) else v for key, v in _metrics(true, predicted).items()}


def intervals(
    true: np.ndarray, predicted: np.ndarray, spelling: np.ndarray, groups: np.ndarray
) -> Mapping[str, list[float] | None]:
    """95% intervals, from resampling whole groups of places. None from fewer than five groups."""
    groups = np.unique(groups, return_inverse=True)[1]
    count, random = groups.max() + 1, np.random.RandomState(0)
    draws = []
    for _ in range(RESAMPLES):
        times = np.bincount(random.randint(count, size=count), minlength=count)
        at = np.repeat(np.arange(len(groups)), times[groups])
        draw = _metrics(true[at], predicted[at])
        draws.append(draw | {"r2_over_spelling": draw["r2"] - r2(true[at], spelling[at])})
    ends = {key: np.percentile([draw[key] for draw in draws], [2.5, 97.5]) for key in draws[0]}
    return {
        key: None if count < 5 or np.isnan(pair).any() else pair.tolist()
        for key, pair in ends.items()
    }
