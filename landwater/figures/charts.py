"""Charts: quadrant bars, ROC and calibration curves, and the leaderboard."""

from collections.abc import Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import roc_curve

from landwater.figures import style, wording
from landwater.figures.style import shorten, styled
from landwater.geo.grid import LAND_WATER, QUADRANTS
from landwater.scoring.case import Case

_CALIBRATION_BINS = 10
_RANKED_BY = {"auc_weighted": "AUC, weighted by area", "skill": "Skill over always the mean"}


@styled
def quadrant_bars(found: dict[str, Any]) -> Figure:
    """`found` is what `scoring.quadrants` gives for one run."""
    figure = Figure(figsize=(5.2, 3.4))
    axes = figure.subplots()
    if found["task"] == LAND_WATER:
        form, series = "{:.0%}".format, {"says_land": "Says Land", "true_land": "Is land"}
        axes.set(ylabel="Share of points", ylim=(0, 1.08))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        form, series = "{:z,.0f}".format, {"bias_m": "Mean error", "mae_m": "Mean absolute error"}
        axes.set(ylabel="Metres")
        axes.axhline(0, color=style.INK, linewidth=0.6)
        axes.margins(y=0.1)
    places = np.arange(len(QUADRANTS))
    for (key, label), shift, colour in zip(
        series.items(), (-0.2, 0.2), (style.BLUE, style.ORANGE), strict=True
    ):
        values = [found[key][name] for name in QUADRANTS]
        bars = axes.bar(places + shift, [v or 0 for v in values], 0.38, color=colour, label=label)
        axes.bar_label(bars, [wording.show(value, form) for value in values], fontsize=8, padding=2)
    axes.set_xticks(places, QUADRANTS)
    axes.set_title(shorten(found["run"]))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@styled
def curves(cases: Sequence[Case], scores: Sequence[dict[str, Any]]) -> Figure:
    """ROC and calibration, both weighted as the scores are."""
    figure = Figure(figsize=(7.2, 3.7 + 0.2 * len(cases)))
    roc, calibration = figure.subplots(1, 2)
    looks = cycle(product(("-", "--", ":"), style.SERIES))
    for case, score, (dashes, colour) in zip(cases, scores, looks, strict=False):
        auc = wording.show(score["auc_weighted"], wording.ratio)
        look: dict[str, Any] = {"color": colour, "linestyle": dashes, "linewidth": 1.3}
        if score["auc_weighted"] is not None:
            ranks = np.unique(case["log_odds"], return_inverse=True)[1]  # Log-odds may be infinite.
            roc.plot(*roc_curve(case["land"], ranks, sample_weight=case.weights)[:2], **look)
        label = f"{shorten(case.answers.name)}, AUC {auc}"
        said, true, share = _calibration(case)
        calibration.plot(said, true, label=label, **look)
        calibration.scatter(said, true, 3 + 120 * share, color=colour, clip_on=False)
    roc.set(title="ROC", xlabel="Share of water called Land", ylabel="Share of land called Land")
    calibration.set(
        title="Calibration (larger dots hold more)",
        xlabel="P(Land), in ten bins",
        ylabel="Share that is land",
    )
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.7, zorder=0)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    figure.legend(loc="outside lower center")
    return figure


def _calibration(case: Case) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    bins = np.minimum((case["p_land"] * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    total, said, true = (
        np.bincount(bins, case.weights * values) for values in (1, case["p_land"], case["land"])
    )
    held = total > 0
    return said[held] / total[held], true[held] / total[held], total[held] / total.sum()


@styled
def leaderboard(board: dict[str, Any]) -> Figure:
    """Each run and baseline as a dot, with its 95% interval."""
    key = board["ranked_by"]
    entries = [(f"{shorten(r['run'], 48)} ({r['readout']})", r, style.BLUE) for r in board["runs"]]
    entries += [
        (wording.BASELINES[name], found, style.GREY)
        for name, found in board["baselines"].items()
        if found
    ]
    figure = Figure(figsize=(7.8, 1.2 + 0.3 * len(entries)))
    axes = figure.subplots()
    for place, (_, found, colour) in enumerate(entries):
        if ends := (found.get("intervals") or {}).get(key):
            axes.plot(ends, [place, place], color=colour, linewidth=1.5)
        if found[key] is not None:
            axes.plot(found[key], place, "o", color=colour)
    places = range(len(entries))
    axes.set_yticks(places, [name for name, _, _ in entries])
    values = [wording.show(found[key], wording.ratio) for _, found, _ in entries]
    axes.secondary_yaxis("right").set_yticks(places, values)
    axes.set(ylim=(len(entries) - 0.5, -0.5), xlabel=f"{_RANKED_BY[key]}, with 95% intervals")
    axes.grid(axis="x", linewidth=0.4)
    figure.suptitle(f"{wording.task_title(board['task'])}, on {board['points']:,} shared points")
    return figure
