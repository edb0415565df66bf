"""The score card of an elevation map."""

from typing import Any

import numpy as np

from landwater.questions import bands
from landwater.scoring.bootstrap import number, ratio, summarise, values
from landwater.scoring.case import Case


def _errors(case: Case, estimate_m: np.ndarray, mae_mean_m: np.ndarray) -> dict[str, np.ndarray]:
    tiles, truth = case.tiles, case["truth_m"]
    error = estimate_m - truth
    mae = tiles.mean(np.abs(error))
    return {
        "skill": 1 - ratio(mae, mae_mean_m),
        "mae_m": mae,
        "mae_weighted_m": tiles.mean(np.abs(error), case.weights),
        "rmse_m": np.sqrt(tiles.mean(error**2)),
        "bias_m": tiles.mean(error),
        "correlation": _correlation(case, estimate_m, truth),
    }


def _correlation(case: Case, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    mean = case.tiles.mean
    x, y = x - np.median(x), y - np.median(y)  # Exactly zero for a constant.
    spread = (mean(x * x) - mean(x) ** 2) * (mean(y * y) - mean(y) ** 2)
    return ratio(mean(x * y) - mean(x) * mean(y), np.sqrt(spread.clip(min=0)))


def statistics(case: Case) -> dict[str, np.ndarray]:
    """Skill is MoonMapBench's: 1 - MAE / (MAE of always the mean truth of the same points)."""
    tiles, truth = case.tiles, case["truth_m"]
    mae_mean_m = tiles.mean_deviation(truth)
    found = _errors(case, case["elevation_m"], mae_mean_m)
    found |= {"mae_zero_m": tiles.mean(np.abs(truth)), "mae_mean_m": mae_mean_m}
    if case.answers.readout != "bands":
        return found | dict.fromkeys(["crps_m", "inside_80", "width_80_m"], mae_mean_m * np.nan)
    shares, edges_m = case.answers.distribution()
    low, high = bands.central_range(shares, edges_m)
    return found | {
        "crps_m": tiles.mean(bands.crps_m(shares, edges_m, truth)),
        "inside_80": tiles.mean((low <= truth) & (truth <= high)),
        "width_80_m": tiles.mean(high - low),
    }


def baselines(case: Case) -> dict[str, dict[str, Any] | None]:
    answers, truth = case.answers, case["truth_m"]
    estimates = {
        "always_zero": np.zeros(len(truth)),
        "always_mean": np.full(len(truth), truth.mean()),
        "latitude_only": answers.get("by_latitude"),
        "cell_average": answers.get("cell_mean_m"),
    }
    if answers.readout == "bands":
        estimates["right_band"] = bands.right_band_m(truth, answers.distribution()[1])
    mae_mean_m = case.tiles.mean_deviation(truth)
    return {
        name: None if estimate is None else values(_errors(case, estimate, mae_mean_m))
        for name, estimate in estimates.items()
    }


def score(case: Case) -> dict[str, Any]:
    found, notes = summarise(statistics(case)), case.notes()
    echo_share = None
    if "echo" in case.answers:
        echo_share = number(case["echo"].mean())
        if echo_share:
            notes.append(f"{echo_share:.1%} of the answers repeat the latitude or the longitude.")
    if found["correlation"] is None:
        notes.append("Correlation is undefined: the answers or the true heights are all the same.")
    if found["skill"] is None:
        notes.append("Skill is undefined: the true heights are all the same.")
    if "by_latitude" not in case.answers:
        notes.append("The latitude and cell baselines need the whole surface: give --truth.")
    elif case.answers.lattice is None:
        notes.append("There is no cell average: points on no grid have no cells.")
    return {
        **case.heading(),
        **found,
        "echo_share": echo_share,
        "baselines": baselines(case),
        "notes": notes,
    }
