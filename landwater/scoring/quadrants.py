"""Scores in each quarter of the globe, where the signs of the coordinates are the same."""

from dataclasses import dataclass

import numpy as np

from landwater.geo.grid import QUADRANTS, quadrant_of
from landwater.scoring.bootstrap import number
from landwater.scoring.joined import JoinedRun
from landwater.scoring.metrics import Metric


@dataclass(frozen=True)
class QuadrantRow:
    """A figure to show for each quadrant, or once if not `each`, with the truth's beside it."""

    metric: Metric
    truth: Metric | None = None
    each: bool = True
    charted: bool = False


def quadrant_masks(run: JoinedRun) -> dict[str, np.ndarray]:
    quadrant = quadrant_of(**run.answers.centres)
    return {name: quadrant == i for i, name in enumerate(QUADRANTS)}


def quadrant_means(run: JoinedRun, values: np.ndarray) -> dict[str, float | None]:
    parts = quadrant_masks(run).items()
    return {name: number(run.tiles.mean(values, part)[0]) for name, part in parts}
