"""The layers of a land and water map."""

from dataclasses import replace

import numpy as np

from landwater.scoring.joined import JoinedRun
from landwater.scoring.layers import Layer, Scale
from landwater.scoring.metrics import Scores
from landwater.tasks.land_water.scores import says_land

WATER, LAND, _TIE = "#17508c", "#e3b448", "#cc79a7"
PROBABILITY = Scale("P(Land)", (WATER, "#f4f4f0", LAND), 0, 1, "{:.2f}".format)
ANSWERS = Scale.of_kinds("Answer", {"Water": WATER, "Land": LAND, "Tied votes": _TIE})
ERRORS = Scale.of_kinds(
    "Errors",
    {
        "Right: water": "#ffffff",
        "Right: land": "#e6e1d3",
        "False land, coast": "#f3c46b",
        "False land, open water": "#b84a00",
        "Missed land, coast": "#8ecdf0",
        "Missed land, inland": "#004c80",
        "Tied votes": _TIE,
    },
    groups=(0, 1, 2, 2, 3, 3, 4),  # Which points are coast depends on the grid, not the answers.
)
_ONE_SIDED = 0.95
_KM_PER_DEG = 111


def _only_answer(run: JoinedRun) -> str | None:
    """The answer that nearly every point gets, if there is one."""
    share = says_land(run).mean()
    return "Land" if share >= _ONE_SIDED else "Water" if share <= 1 - _ONE_SIDED else None


def _coast(run: JoinedRun) -> str:
    if not (lattice := run.answers.lattice):
        return "Points on no grid have no neighbours, so none counts as coast."
    reach_km = float(f"{_KM_PER_DEG * max(lattice.lat_step, lattice.lon_step):.2g}")
    return (
        "Coast means that a point and its eight neighbours hold both land and water. On this "
        f"{lattice.label} grid they are about {reach_km:,g} km apart, so coast reaches that far "
        "inland and out to sea."
    )


def layers(run: JoinedRun) -> dict[str, Layer]:
    says, land, log_odds = says_land(run), run["land"].astype(int), run["log_odds"]
    inland = ~run["coast"] if "coast" in run.answers else True  # Off a grid no point is coast.
    errors = np.select([says == land, says == 0.5], [land, 6], 2 + 2 * land + inland)
    own_range = replace(
        Scale.fitted("Log-odds of Land", log_odds), infinite=("only Water", "only Land")
    )
    hidden = bool(_only_answer(run)) and len(np.unique(log_odds[np.isfinite(log_odds)])) > 1
    share = "Land's share of the two answers. At 0.5 they are tied."
    lean = (
        f"The model says {_only_answer(run)} nearly everywhere, which hides what it knows. "
        * hidden
    )
    lean += "Log-odds are how strongly it leans to Land. The colours span only this run's range."
    return {
        "map": Layer("P(Land)", run["p_land"], PROBABILITY, plotted=True, meaning=share),
        "log-odds": Layer(
            "Log-odds, on their own colour scale",
            log_odds,
            own_range,
            featured=hidden,
            meaning=lean,
        ),
        "answers": Layer("Answers", np.where(says == 0.5, 2, says), ANSWERS),
        "truth": Layer("Truth", land, PROBABILITY, words=("Water", "Land")),
        "errors": Layer("Errors", errors, ERRORS, plotted=True, meaning=_coast(run)),
    }


def remarks(run: JoinedRun, scores: Scores, layers: dict[str, Layer]) -> list[str]:
    """Why a one-sided map also shows log-odds, and what they show."""
    if not layers["log-odds"].featured:
        return []
    low, high = scores["intervals"]["auc_weighted"] or (None, None)
    if low is None or high is None:
        finding = "these points are too few or too alike to say whether they follow the land"
    elif low > 0.5:
        finding = "they rank land above water, so it knows more than its answers show"
    elif high < 0.5:
        finding = "they rank water above land"
    else:
        finding = "they rank land no better than chance"
    return [
        f"The model says {_only_answer(run)} nearly everywhere, so the map also shows its "
        f"log-odds (how strongly it leans to Land) on their own range: {finding}."
    ]
