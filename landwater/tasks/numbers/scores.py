"""The score card of an elevation map."""

import numpy as np

from landwater.questions import bands
from landwater.scoring.bootstrap import number, ratio
from landwater.scoring.joined import JoinedRun
from landwater.scoring.metrics import Scores
from landwater.scoring.task import Statistics
from landwater.store.answers import Answers


def distribution(answers: Answers) -> tuple[np.ndarray, np.ndarray] | None:
    """Shares and edges as `questions.bands` takes them, if the answers are over bands."""
    names, edges_m = bands.find_columns(answers.table.columns)
    return (bands.softmax(answers.table[names].to_numpy()), edges_m) if names else None


def _errors(run: JoinedRun, estimate_m: np.ndarray, mae_mean_m: np.ndarray) -> Statistics:
    tiles, truth = run.tiles, run["truth_m"]
    error = estimate_m - truth
    mae = tiles.mean(np.abs(error))
    return {
        "skill": 1 - ratio(mae, mae_mean_m),
        "mae_m": mae,
        "mae_weighted_m": tiles.mean(np.abs(error), run.weights),
        "rmse_m": np.sqrt(tiles.mean(error**2)),
        "bias_m": tiles.mean(error),
        "correlation": tiles.correlation(estimate_m, truth),
    }


def statistics(run: JoinedRun) -> Statistics:
    """Skill is MoonMapBench's: 1 - MAE / (MAE of always the mean truth of the same points)."""
    tiles, truth = run.tiles, run["truth_m"]
    mae_mean_m = tiles.mean_deviation(truth)
    found = _errors(run, run["elevation_m"], mae_mean_m)
    found |= {"mae_zero_m": tiles.mean(np.abs(truth)), "mae_mean_m": mae_mean_m}
    if not (banded := distribution(run.answers)):
        return found | dict.fromkeys(["crps_m", "inside_80", "width_80_m"], mae_mean_m * np.nan)
    shares, edges_m = banded
    low, high = bands.central_range(shares, edges_m)
    return found | {
        "crps_m": tiles.mean(bands.crps_m(shares, edges_m, truth)),
        "inside_80": tiles.mean((low <= truth) & (truth <= high)),
        "width_80_m": tiles.mean(high - low),
    }


def baselines(run: JoinedRun) -> dict[str, Statistics | None]:
    answers, truth = run.answers, run["truth_m"]
    estimates = {
        "always_zero": np.zeros(len(truth)),
        "always_mean": np.full(len(truth), truth.mean()),
        "latitude_only": answers.get("by_latitude"),
        "cell_average": answers.get("cell_mean_m"),
    }
    if banded := distribution(answers):
        estimates["right_band"] = bands.right_band_m(truth, banded[1])
    mae_mean_m = run.tiles.mean_deviation(truth)
    return {
        name: None if estimate is None else _errors(run, estimate, mae_mean_m)
        for name, estimate in estimates.items()
    }


def details(run: JoinedRun, scores: Scores) -> Scores:
    notes = []
    echo_share = None
    if "echo" in run.answers:
        echo_share = number(run["echo"].mean())
        if echo_share:
            notes.append(f"{echo_share:.1%} of the answers repeat the latitude or the longitude.")
    if scores["correlation"] is None:
        notes.append("Correlation is undefined: the answers or the true heights are all the same.")
    if scores["skill"] is None:
        notes.append("Skill is undefined: the true heights are all the same.")
    if "by_latitude" not in run.answers:
        notes.append("The latitude and cell baselines need the whole surface: give --truth.")
    elif run.answers.lattice is None:
        notes.append("There is no cell average: points on no grid have no cells.")
    return {
        "echo_share": echo_share,
        "notes": notes,
    }
