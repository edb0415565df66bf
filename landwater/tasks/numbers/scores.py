"""The scores of a map of numbers. `suffix` ends each column and key that has the unit."""

import math
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from landwater.questions import bands
from landwater.scoring.bootstrap import number, ratio
from landwater.scoring.joined import JoinedRun
from landwater.scoring.metrics import Form, Metric, Scores, decimal
from landwater.scoring.task import Baseline, Statistics
from landwater.store.answers import Answers

_MAE = "The mean distance between the answer and the truth."
SKILL = Metric(
    "skill",
    "Skill",
    decimal,
    "How much nearer the truth the answers are than its mean is: 0 is no nearer, and 1 is perfect.",
)
PEARSON = Metric("correlation", "Correlation", decimal, "Whether the answers rise with the truth.")
SPEARMAN = Metric(
    "spearman",
    "Spearman",
    decimal,
    "The correlation of ranks: 1 if the answers put all places in the true order, and 0 by chance.",
)


@cache  # So that scales of one unit are equal.
def with_unit(unit: str, decimals: int | None = None) -> Callable[[float], str]:
    """Format a value and its unit, by default to at least three significant figures."""

    def form(value: float) -> str:
        size = math.floor(math.log10(abs(value))) if math.isfinite(value) and value else 2
        places = min(max(2 - size, 0), 9) if decimals is None else decimals
        return f"{value:z,.{places}f} {unit}".strip()

    return form


def error_metrics(suffix: str, form: Form) -> tuple[Metric, ...]:
    """MAE, MAE by area, RMSE and bias."""
    rmse = "The root of the mean squared error."
    return (
        Metric(f"mae{suffix}", "MAE", form, _MAE, lower_is_better=True),
        Metric(f"mae_weighted{suffix}", "MAE", form, _MAE, weighted=True, lower_is_better=True),
        Metric(f"rmse{suffix}", "RMSE", form, rmse, lower_is_better=True),
        Metric(f"bias{suffix}", "Bias", form, "The mean of answer minus truth."),
    )


def distribution(answers: Answers) -> tuple[np.ndarray, np.ndarray] | None:
    """Shares and edges as `questions.bands` takes them, if the answers are over bands."""
    names, edges = bands.find_columns(answers.table.columns)
    return (bands.softmax(answers.table[names].to_numpy()), edges) if names else None


def _compare(
    run: JoinedRun, estimate: np.ndarray, suffix: str, *, in_unit: bool = True, draws: bool = True
) -> Statistics:
    """Skill is MoonMapBench's: 1 - MAE / (MAE of always the mean truth of the same points)."""
    tiles, truth = run.tiles, run[f"truth{suffix}"]
    error = estimate - truth if in_unit else np.full(len(truth), np.nan)
    mae = tiles.mean(np.abs(error))
    return {
        "skill": 1 - ratio(mae, tiles.mean_deviation(truth)),
        f"mae{suffix}": mae,
        f"mae_weighted{suffix}": tiles.mean(np.abs(error), run.weights),
        f"rmse{suffix}": np.sqrt(tiles.mean(error**2)),
        f"bias{suffix}": tiles.mean(error),
        "correlation": tiles.correlation(estimate, truth),
        "spearman": tiles.spearman(estimate, truth, draws=draws),
    }


def statistics(run: JoinedRun, estimate: np.ndarray, suffix: str, *, in_unit: bool) -> Statistics:
    """Compute every score. Unless the estimates are `in_unit`, only correlations are defined."""
    tiles, truth = run.tiles, run[f"truth{suffix}"]
    mae_mean = tiles.mean_deviation(truth)
    crps = inside = width = mae_mean * np.nan
    if banded := distribution(run.answers):
        low, high = bands.central_range(*banded)
        crps = tiles.mean(bands.crps(*banded, truth))
        inside, width = tiles.mean((low <= truth) & (truth <= high)), tiles.mean(high - low)
    return _compare(run, estimate, suffix, in_unit=in_unit) | {
        f"mae_zero{suffix}": tiles.mean(np.abs(truth)),
        f"mae_mean{suffix}": mae_mean,
        f"crps{suffix}": crps,
        "inside_80": inside,
        f"width_80{suffix}": width,
    }


def baselines(
    run: JoinedRun, suffix: str, wanted: Mapping[str, Baseline]
) -> dict[str, Statistics | None]:
    answers, truth = run.answers, run[f"truth{suffix}"]
    estimates = {
        "always_zero": np.zeros(len(truth)),
        "always_mean": np.full(len(truth), truth.mean()),
        "latitude_only": answers.get("by_latitude"),
        "cell_average": answers.get(f"cell_mean{suffix}"),
    }
    if banded := distribution(answers):
        estimates["right_band"] = bands.right_band(truth, banded[1])
    return {
        name: None
        if estimate is None
        else _compare(run, estimate, suffix, draws=not wanted[name].ceiling)
        for name, estimate in estimates.items()
        if name in wanted
    }


def details(run: JoinedRun, scores: Scores, *, in_unit: bool) -> Scores:
    notes = []
    if echo_share := number(run["echo"].mean()) if "echo" in run.answers else None:
        notes.append(f"{echo_share:.1%} of the answers repeat the latitude or the longitude.")
    if scores["correlation"] is None:
        notes.append("Correlation is undefined: the answers or the true values are all the same.")
    if not in_unit:
        notes.append("A rating is not in the truth's unit, so only its correlations are defined.")
    elif scores["skill"] is None:
        notes.append("Skill is undefined: the true values are all the same.")
    if "by_latitude" not in run.answers:
        notes.append("The latitude and cell baselines need the whole surface: give --truth.")
    elif run.truth.points or (
        run.answers.record and run.answers.record.grid.at == run.truth.used.name
    ):
        notes.append(
            "The latitude baseline is fitted on the truth's points, which inflates its scores."
        )
    elif "cell_average" in scores["baselines"] and run.answers.lattice is None:
        notes.append("There is no cell average: points on no grid have no cells.")
    return {"echo_share": echo_share, "notes": notes}
