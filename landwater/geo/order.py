"""The order of asking: coarse to fine, so that the points answered so far are spread evenly.

The points fall into stages, each of which about doubles the rows or the columns of those before.
Columns go by the size of their longitude, since 73° W and 73° E usually share tokens.
"""

from itertools import pairwise

import numpy as np

from landwater.geo.points import Points

FIRST_STAGE_POINTS = 128  # Coarser stages are merged up to this size, to keep decodes wide.
_BLOCK_POINTS = 8192


def _ranks(values: np.ndarray) -> np.ndarray:
    """Rank the distinct values so that the first 2, 4, 8, ... are evenly spaced among them.

    This is van der Corput's sequence. Shifted by a third, it favours neither end at any level.
    """
    distinct, index = np.unique(values, return_inverse=True)
    fractions = np.zeros(1)
    while len(fractions) < 2 * len(distinct):
        fractions = np.r_[fractions, fractions + 0.5 / len(fractions)]
    places = ((fractions + 1 / 3) % 1 * len(distinct)).astype(int)
    return np.unique(places, return_index=True)[1].argsort().argsort()[index]


def _levels(values: np.ndarray) -> np.ndarray:
    """How many doublings before the last one each value comes in, as a negative number."""
    ranks = _ranks(values)
    last = int(np.log2(ranks.max() + 1))
    return np.ceil(np.log2(ranks + 1)).clip(max=last) - last


def _stages(points: Points, indices: np.ndarray) -> list[np.ndarray]:
    """Split `indices` into stages, coarsest first."""
    stage = np.maximum(2 * _levels(points.cell_lat), 2 * _levels(abs(points.cell_lon)) - 1)
    stage = stage.clip(min=np.sort(stage)[:FIRST_STAGE_POINTS][-1])[indices]
    return [indices[stage == each] for each in np.unique(stage)]


def scattered(points: Points, indices: np.ndarray) -> np.ndarray:
    """Order `indices` by stage and then at random, for requests that share no work."""
    shuffled = map(np.random.RandomState(0).permutation, _stages(points, indices))
    return np.concatenate([indices[:0], *shuffled])


def blocks(
    points: Points, indices: np.ndarray, *, rows: int, sign_first: bool = False
) -> list[np.ndarray]:
    """Cut each stage of `indices` into blocks of up to `rows` evenly spaced rows.

    A row takes its longitudes in groups with the same leading digits, which share tokens, and
    takes the groups coarse to fine. So a block that is half done is spread evenly too. With
    `sign_first`, as in -73, a group's west and east share nothing and are asked apart.
    """
    row, size = _ranks(points.cell_lat), abs(points.cell_lon)
    group = _ranks(size // 10 ** np.floor(np.log10(np.ptp(size) / 3 or 1)))
    side = (points.cell_lon > 0) ^ (group % 2 == 1)  # Groups take turns to begin in the west.
    keys = np.array([*((size, side) if sign_first else (side, size)), group, row])
    cut = []
    for stage in _stages(points, indices):
        ordered = stage[np.lexsort(keys[:, stage])]
        width = min(len(np.unique(points.cell_lon[stage])), _BLOCK_POINTS // 8)
        count = -(-len(stage) // min(max(1, rows) * width, _BLOCK_POINTS))
        starts = np.searchsorted(row[ordered], row[ordered][np.arange(count) * len(stage) // count])
        cut += [ordered[a:b] for a, b in pairwise([*np.unique(starts), len(stage)])]
    return cut
