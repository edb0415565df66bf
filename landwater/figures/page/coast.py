"""The coastline as lines, which stay sharp when the map is zoomed."""

from typing import Any

import numpy as np
from contourpy import contour_generator

from landwater.figures.maps import land_image
from landwater.geo.regions import Region
from landwater.scoring.scored import ScoredRun


def coastline(run: ScoredRun, box: Region) -> dict[str, Any] | None:
    """Corners as moves from the one before, in half pixels from the box's north-west.

    `counts` says how many belong to each line, and `size` is the box in the same unit.
    """
    if (land := land_image(run, box)) is None or land.all() or not land.any():
        return None
    contours = contour_generator(z=land.astype(float), line_type="Separate").lines(0.5)
    lines = [_corners(np.rint(2 * np.asarray(line) + 1).astype(int)) for line in contours]
    moves = np.diff(np.concatenate(lines), axis=0, prepend=0)
    return {
        "size": [2 * length for length in land.shape[::-1]],
        "counts": np.array(list(map(len, lines))),
        "moves": moves.ravel(),
    }


def _corners(line: np.ndarray) -> np.ndarray:
    turns = np.diff(np.sign(np.diff(line, axis=0)), axis=0).any(axis=1)
    return line[np.concatenate([[True], turns, [True]])]
