"""What a map can show, and in which colours. Figures and the report draw from the same scales."""

from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.colors import Colormap, ListedColormap

from landwater.figures import style
from landwater.questions import bands
from landwater.scoring.case import Case

# Fixed for each body, so that a colour means one height in every figure.
_HEIGHT_LIMIT_M = {"moon": 8000, "mars": 8000, "mercury": 4000}
_ERROR_KINDS = {
    "Right: water": "#ffffff",
    "Right: land": "#e6e1d3",
    "False land, coast": "#f3c46b",
    "False land, open water": "#b84a00",
    "Missed land, coast": "#8ecdf0",
    "Missed land, inland": "#004c80",
    "Tied votes": style.PURPLE,
}


@dataclass(frozen=True)
class Scale:
    """Colours from `low` to `high`, or one for each of `kinds`, which are numbered from 0."""

    label: str
    colours: Colormap
    low: float
    high: float
    kinds: tuple[str, ...] = ()


PROBABILITY = Scale("P(Land)", style.WATER_TO_LAND, 0, 1)
ERRORS = Scale(
    "Errors",
    ListedColormap(list(_ERROR_KINDS.values())),
    -0.5,
    len(_ERROR_KINDS) - 0.5,
    tuple(_ERROR_KINDS),
)


def _limit_m(task: str) -> int:
    return _HEIGHT_LIMIT_M.get(task, max(_HEIGHT_LIMIT_M.values()))


def height(task: str) -> Scale:
    return Scale("Height (m)", matplotlib.colormaps["viridis"], -_limit_m(task), _limit_m(task))


def height_error(task: str) -> Scale:
    colours = matplotlib.colormaps["RdBu_r"]
    return Scale("Answer minus truth (m)", colours, -_limit_m(task), _limit_m(task))


def doubt(task: str) -> Scale:
    colours = matplotlib.colormaps["magma_r"]
    return Scale("Width of the 80% range (m)", colours, 0, 2 * _limit_m(task))


def answers(case: Case) -> tuple[np.ndarray, Scale]:
    if case.answers.is_land_water:
        return case["p_land"], PROBABILITY
    return case["elevation_m"], height(case.answers.task)


def error_kinds(case: Case) -> np.ndarray:
    """Each point's place in `ERRORS.kinds`. Off a grid no point counts as coast."""
    land = case["land"].astype(int)
    inland = ~case["coast"] if "coast" in case.answers else np.ones(len(land), bool)
    wrong = 2 + 2 * land + inland
    return np.select([case.says_land == land, case.says_land == 0.5], [land, 6], wrong)


def range_width_m(case: Case) -> np.ndarray:
    low, high = bands.central_range(*case.answers.distribution())
    return high - low
