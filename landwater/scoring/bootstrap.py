"""Statistics with their spread over the globe, by resampling tiles, usually of 30°.

Neighbouring points are not independent, so whole tiles are drawn. Every statistic is an array of
1 + DRAWS values: first its value on the points as they are, then one for each draw. The draws
depend only on which tiles hold points, so the difference of two runs' arrays is paired.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

TILE_DEG = 30
DRAWS = 1000
FEWEST_TILES = 8
_REGIONAL_TILES_DEG = (TILE_DEG, 15, 10, 5, 2, 1, 0.5, 0.25, 0.125)
_SEED = 0
_CHUNK_VALUES = 2**15  # How many values to work on at once.


def tile_of(*, lat: np.ndarray, lon: np.ndarray, size_deg: float) -> np.ndarray:
    row = ((90 - lat) // size_deg).clip(max=round(180 / size_deg) - 1)
    return row * 1e6 + (lon + 180) // size_deg


@lru_cache(maxsize=128)
def _times_drawn(n: int) -> np.ndarray:
    """How often each of `n` tiles counts: once each in the first row, then a row for each draw."""
    draws = DRAWS if n >= FEWEST_TILES else 0
    # RandomState's stream is frozen, so stored intervals recompute under every NumPy.
    picks = np.random.RandomState(_SEED).randint(n, size=(draws, n), dtype=np.int64)
    times = np.bincount((picks + n * np.arange(draws)[:, None]).ravel(), minlength=draws * n)
    return np.vstack([np.ones(n), times.reshape(draws, n)])


class Tiles:
    """With `regional`, tiles shrink until there are enough of them, or one for each point."""

    def __init__(self, *, lat: np.ndarray, lon: np.ndarray, regional: bool = False) -> None:
        for self.size_deg in _REGIONAL_TILES_DEG if regional else [TILE_DEG]:
            tile = tile_of(lat=lat, lon=lon, size_deg=self.size_deg)
            occupied, self._tile = np.unique(tile, return_inverse=True)
            if len(occupied) >= min(2 * FEWEST_TILES, len(tile)):
                break
        self.count = len(occupied)
        self._times = _times_drawn(self.count)

    def total(self, values: np.ndarray) -> np.ndarray:
        return self._times @ np.bincount(self._tile, values, self.count)

    def mean(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        weights = np.ones(len(values)) if weights is None else weights
        return ratio(self.total(values * weights), self.total(weights))

    def mean_deviation(self, values: np.ndarray) -> np.ndarray:
        """The mean absolute difference from the mean. Each draw has a different mean."""
        centre = self.mean(values)
        total = np.zeros(len(centre))
        for tile in range(self.count):
            in_tile = np.sort(values[self._tile == tile])
            running = np.concatenate([[0], in_tile.cumsum()])
            below = np.searchsorted(in_tile, centre)
            away = running[-1] - 2 * running[below] + centre * (2 * below - len(in_tile))
            total += self._times[:, tile] * away
        return ratio(total, self.total(np.ones(len(values))))

    def correlation(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Pearson's, with every point counting equally."""
        mean = self.mean
        x, y = x - np.median(x), y - np.median(y)  # Exactly zero for a constant.
        spread = (mean(x * x) - mean(x) ** 2) * (mean(y * y) - mean(y) ** 2)
        return ratio(mean(x * y) - mean(x) * mean(y), np.sqrt(spread.clip(min=0)))

    def spearman(self, x: np.ndarray, y: np.ndarray, *, draws: bool = True) -> np.ndarray:
        """Spearman's correlation, with tied values sharing a rank.

        Each draw is ranked afresh, which is slow. Without `draws`, they are NaN.
        """
        result = np.full(len(self._times), np.nan)
        if not (np.ptp(x) and np.ptp(y)):
            return result
        rankers, step = (_ranker(x), _ranker(y)), max(1, _CHUNK_VALUES // len(x))
        times = self._times[: None if draws else 1].astype(np.int32)
        for start in range(0, len(times), step):
            copies = times[start : start + step].take(self._tile, axis=1)
            a, b = (rank(copies) for rank in rankers)
            ab, aa, bb = (np.einsum("dp,dp->d", copies * u, v) for u, v in ((a, b), (a, a), (b, b)))
            result[start : start + len(copies)] = ratio(ab, np.sqrt(aa * bb))
        return result

    def auc(
        self,
        score: np.ndarray,
        positive: np.ndarray,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> np.ndarray:
        """The share of positive-negative pairs ranked correctly, ties counting half.

        With `groups`, only pairs from one group count. Pairs are summed once for every two tiles,
        so that a draw costs a small matrix product and not a sort.
        """
        weights = np.ones(len(score)) if weights is None else weights
        group = np.zeros(len(score), dtype=int) if groups is None else _ranks(groups)
        keys = group * len(score) + _ranks(score)
        distinct, rank = np.unique(keys, return_inverse=True)
        starts = np.searchsorted(distinct, np.arange(group.max() + 2) * len(score))
        size, wins, pairs = len(distinct), *np.zeros((2, self.count, self.count))
        cells = self._tile * size + rank  # Points of one tile and rank are summed into one cell.
        (ups, up), (downs, down) = (_sums(cells[of], weights[of]) for of in (positive, ~positive))
        held, runs = np.unique(ups // size, return_index=True)
        ranks = ups % size
        first, last = (starts[distinct[ranks] // len(score) + end] for end in (0, 1))
        step = max(1, _CHUNK_VALUES // max(size, len(ups)))
        for tile in range(0, self.count if len(ups) else 0, step):  # The negatives' tiles.
            at = np.zeros((min(step, self.count - tile), size))
            part = slice(*np.searchsorted(downs, [tile * size, (tile + step) * size]))
            np.put(at, downs[part] - tile * size, down[part])
            below = np.zeros((len(at), size + 1))
            at.cumsum(axis=1, out=below[:, 1:])
            before = below.take(first, axis=1)
            beaten = below.take(ranks, axis=1) - before + at.take(ranks, axis=1) / 2
            for table, counted in ((wins, beaten), (pairs, below.take(last, axis=1) - before)):
                table[tile : tile + step, held] = np.add.reduceat(up * counted, runs, axis=1)
        return ratio(
            *(np.einsum("dt,dt->d", self._times @ table, self._times) for table in (wins, pairs))
        )


def _sums(keys: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys in order, and the total weight of each."""
    distinct, index = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(index, weights)


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _ranker(values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Make a function that ranks the values, given (draws, points) counts of each one's copies.

    Its ranks are centred: how many values are below a point's, minus how many are above.
    """
    level = _ranks(values)
    order, last = np.argsort(level), np.bincount(level).cumsum() - 1

    def rank(copies: np.ndarray) -> np.ndarray:
        up_to = copies.take(order, axis=1).cumsum(axis=1, dtype=np.int32).take(last, axis=1)
        centred = up_to - up_to[:, -1:]
        centred[:, 1:] += up_to[:, :-1]
        return centred.take(level, axis=1).astype(float)

    return rank


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.nan)


def number(value: float | np.floating) -> float | None:
    """For JSON. Rounding hides the last bits, which vary with the BLAS."""
    return round(float(value), 10) + 0.0 if np.isfinite(value) else None


def interval(statistic: np.ndarray) -> list[float | None] | None:
    """The central 95% of the draws, if nearly all of them give a value."""
    draws = statistic[1:][np.isfinite(statistic[1:])]
    if len(draws) < 0.95 * DRAWS:
        return None
    # This is np.percentile, in a tenth of its time. A page has thousands of intervals.
    ends = np.interp([0.025, 0.975], np.arange(len(draws)) / (len(draws) - 1), np.sort(draws))
    return [number(end) for end in ends]


def values(statistics: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {name: number(statistic[0]) for name, statistic in statistics.items()}


def summarise(statistics: Mapping[str, np.ndarray]) -> dict[str, Any]:
    intervals = {name: interval(statistic) for name, statistic in statistics.items()}
    return values(statistics) | {"intervals": intervals}
