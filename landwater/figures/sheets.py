"""Scores laid out as tables of text, which the terminal, Markdown and the report all show."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from landwater.figures import wording
from landwater.figures.wording import (
    BASELINES,
    Form,
    interval,
    metres,
    percent,
    ratio,
    show,
    whole_metres,
    with_interval,
)
from landwater.geo.grid import LAND_WATER, QUADRANTS
from landwater.scoring.case import LOW_MASS

Found = dict[str, Any]


@dataclass(frozen=True)
class Sheet:
    """Lines of `heading`, then a table whose first row is its header, then `notes`."""

    heading: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = field(default_factory=list)


_LAND_ROWS: list[tuple[str, str, Form]] = [
    ("AUC, by area", "auc_weighted", ratio),
    ("Accuracy, by area", "accuracy_weighted", percent),
    ("AUC within latitude", "auc_within_latitude", ratio),
    ("AUC within half-rows", "auc_within_half_row", ratio),
    ("AUC, plain", "auc", ratio),
    ("Accuracy, plain", "accuracy", percent),
    ("Brier, by area", "brier_weighted", ratio),
]
_ELEVATION_ROWS: list[tuple[str, str, Form]] = [
    ("Skill", "skill", ratio),
    ("MAE", "mae_m", metres),
    ("MAE, by area", "mae_weighted_m", metres),
    ("RMSE", "rmse_m", metres),
    ("Bias", "bias_m", metres),
    ("Correlation", "correlation", ratio),
]


def card(name: str, scores: Found) -> Sheet:
    is_land = scores["task"] == LAND_WATER
    baselines = {key: found for key, found in scores["baselines"].items() if found}
    rows = [["", "Score", "95% interval", *(BASELINES[key] for key in baselines)]]
    for label, key, form in _LAND_ROWS if is_land else _ELEVATION_ROWS:
        short = _bare_metres if form is metres else form
        beside = [show(found[key], short) for found in baselines.values()]
        label = label.replace("by area", "equal weights") if scores["weights"] == "equal" else label
        rows.append([label, show(scores[key], form), interval(scores, key, short), *beside])
    grid = f"the {scores['grid']} grid" if scores["grid"] else "no grid"
    heading = [
        name,
        f"{wording.task_title(scores['task'])}: {scores['points']:,} points on {grid}, "
        f"read as {wording.READOUTS[scores['readout']]}",
        _truth_line(scores["truth"]),
    ]
    details = _land_details(scores) if is_land else _elevation_details(scores)
    if (mass := scores["answer_mass"] or 0) >= LOW_MASS:  # Less gets a note of its own.
        details.append(f"{mass:.1%} of the model's probability fell on an allowed answer.")
    return Sheet(heading, rows, details + scores["notes"])


def _bare_metres(value: float) -> str:
    return f"{value:z,.0f}"


def _truth_line(truth: Found) -> str:
    return f"Truth: {truth['name']}" + (
        "" if truth["source"] == "column" else f" ({truth['source']})"
    )


def _land_details(scores: Found) -> list[str]:
    def share(key: str) -> str:
        return show(scores[key], percent)

    weighted = "with equal weights" if scores["weights"] == "equal" else "by area"
    lines = [
        f"Says Land (above {scores['threshold']:g}) at {share('says_land')} of points; "
        f"{scores['true_land_points'] / scores['points']:.1%} are land.",
        f"Recall: {share('recall_land')} of land, {share('recall_water')} of water.",
        f"Accuracy at the true land share: {share('accuracy_at_true_share_weighted')} {weighted}, "
        f"{share('accuracy_at_true_share')} plain.",
    ]
    for place, found in (scores["errors"] or {}).items():
        label = f"Coast (within a {scores['grid']} step)" if place == "coast" else "Interior"
        lines.append(
            f"{label}: {show(found['rate'], percent)} of {found['points']:,} points "
            f"wrong, {show(found['share'], percent)} of all errors."
        )
    if (lakes := scores["lakes"])["points"]:
        lines.append(
            f"Lakes: {lakes['points']:,} of the points, counted as {lakes['counted_as']}; "
            f"says Land at {show(lakes['says_land'], percent)}."
        )
    return lines


def _elevation_details(scores: Found) -> list[str]:
    ceilings = [BASELINES[k] for k in ("cell_average", "right_band") if scores["baselines"].get(k)]
    lines = [f"Ceilings, made from the truth: {', '.join(ceilings)}."] if ceilings else []
    if scores["crps_m"] is not None:
        lines += [
            f"CRPS of the distribution: {with_interval(scores, 'crps_m', whole_metres)}.",
            f"The truth is inside the 80% range at {show(scores['inside_80'], percent)} of points; "
            f"that range averages {show(scores['width_80_m'], whole_metres)}.",
        ]
    return lines


def quadrants(runs: Sequence[Found]) -> Sheet:
    """Runs of one task, side by side. Several are numbered, to keep the columns narrow."""
    numbers = [f"Run {i + 1}" for i in range(len(runs))] if len(runs) > 1 else ["Model"]
    heading = [wording.task_title(runs[0]["task"]) + ", by quadrant"]
    heading += [f"{number}: {run['run']}" for number, run in zip(numbers, runs, strict=True)]
    rows = [["", *numbers]]

    def add(label: str, form: Form, key: str, truth: str = "", quadrant: str = "") -> None:
        def cell(run: Found, name: str) -> str:
            return show(run[name][quadrant] if quadrant else run[name], form)

        cells = [cell(run, key) + (f" ({cell(run, truth)})" if truth else "") for run in runs]
        rows.append([f"{quadrant} {label}".strip(), *cells])

    if runs[0]["task"] == LAND_WATER:
        for name in QUADRANTS:
            add("says Land (truth)", percent, "says_land", "true_land", name)
        add("Quadrant R² (truth)", ratio, "r2", "true_r2")
        for name in QUADRANTS:
            add("AUC", ratio, "auc", quadrant=name)
        add("AUC within half-rows", ratio, "auc_within_half_row")
    else:
        for label, key in (("mean error", "bias_m"), ("MAE", "mae_m")):
            for name in QUADRANTS:
                add(label, whole_metres, key, quadrant=name)
    notes = [
        f"{number}: {note}" if len(runs) > 1 else note
        for number, run in zip(numbers, runs, strict=True)
        for note in [run.get("verdict"), *run["notes"]]
        if note
    ]
    return Sheet(heading, rows, notes)


def leaderboard(board: Found) -> Sheet:
    columns: list[tuple[str, str, Form]]
    if board["task"] == LAND_WATER:
        columns = [("AUC", "auc_weighted", ratio), ("Accuracy", "accuracy_weighted", percent)]
        extra, change = (
            ("Half-rows", "auc_within_half_row", ratio),
            ("Flips", "flips", percent),
        )
        reading = "AUC and accuracy are by area. Half-rows is the AUC within half-rows."
    else:
        columns = [("Skill", "skill", ratio), ("MAE", "mae_m", whole_metres)]
        extra = ("Correlation", "correlation", ratio)
        change = ("Mean change", "mean_change_m", whole_metres)
        reading = "Skill is 1 - MAE / (MAE of always the mean)."
    gaps = [(f"Δ {label}", key, form) for label, key, form in columns]
    versus = [*gaps, change] if len(board["runs"]) > 1 else []
    rows = [["Run", "Readout", *(label for label, _, _ in [*columns, extra, *versus])]]
    entries = [(run["run"], run["readout"], run) for run in board["runs"]]
    entries += [
        (BASELINES[k], "baseline", found) for k, found in board["baselines"].items() if found
    ]
    for name, readout, found in entries:
        cells = [with_interval(found, key, form) for _, key, form in columns]
        cells.append(show(found[extra[1]], extra[2]))
        against = found.get("versus_best")
        cells += [with_interval(against, key, form) if against else "" for _, key, form in versus]
        rows.append([name, readout, *cells])
    heading = [
        f"{wording.task_title(board['task'])}, on {board['points']:,} shared points",
        _truth_line(board["truth"]),
    ]
    notes = [f"Brackets hold 95% intervals. {reading}"]
    if versus:
        notes.append(f"Δ and {change[0]} compare each run with the best one, point by point.")
    return Sheet(heading, rows, notes + board["notes"])
