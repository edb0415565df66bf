"""Charts: quadrant bars, ROC and calibration curves, and the leaderboard."""

from collections.abc import Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from sklearn.metrics import roc_curve

from landwater.figures import style
from landwater.figures.style import shorten, styled
from landwater.geo.grid import QUADRANTS
from landwater.scoring.bootstrap import number
from landwater.scoring.leaderboard import Leaderboard
from landwater.scoring.metrics import decimal, show
from landwater.scoring.scored import ScoredRun

_CALIBRATION_BINS = 10


@styled
def quadrant_bars(run: ScoredRun) -> Figure:
    figure, found = Figure(figsize=(5.2, 3.4)), run.quadrants
    axes = figure.subplots()
    rows = [row for row in run.task.quadrant_rows() if row.charted]
    series = [metric for row in rows for metric in (row.metric, row.truth) if metric]
    places, width = np.arange(len(QUADRANTS)), 0.8 / len(series)
    for i, (metric, colour) in enumerate(zip(series, style.SERIES, strict=False)):
        values = [found[metric.key][name] for name in QUADRANTS]
        centres, label = places + (i + 0.5) * width - 0.4, metric.name[0].upper() + metric.name[1:]
        bars = axes.bar(centres, [v or 0 for v in values], 0.95 * width, color=colour, label=label)
        axes.bar_label(bars, [show(value, metric.form) for value in values], fontsize=7, padding=2)
    axes.axhline(0, color=style.INK, linewidth=0.6)
    axes.margins(y=0.1)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: series[0].form(value)))
    axes.set_xticks(places, QUADRANTS)
    axes.set_title(shorten(run.name))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@styled
def curves(runs: Sequence[ScoredRun]) -> Figure:
    """ROC and calibration, both weighted as the scores are, for a task that has a `ranking`."""
    figure = Figure(figsize=(7.2, 3.7 + 0.2 * len(runs)))
    roc, calibration = figure.subplots(1, 2)
    lines = {}  # Given by hand, since a legend leaves out a label that starts with an underscore.
    looks = cycle(product(("-", "--", ":"), style.SERIES))
    for run, (dashes, colour) in zip(runs, looks, strict=False):
        ranking = run.task.ranking(run)
        assert ranking is not None
        log_odds, p, fact = ranking
        auc = number(run.tiles.auc(log_odds, fact, run.weights)[0])
        look: dict[str, Any] = {"color": colour, "linestyle": dashes, "linewidth": 1.3}
        if auc is not None:
            ranks = np.unique(log_odds, return_inverse=True)[1]  # Log-odds may be infinite.
            roc.plot(*roc_curve(fact, ranks, sample_weight=run.weights)[:2], **look)
        label = f"{shorten(run.name)}, AUC {show(auc, decimal)}"
        said, true, share = _calibration(p, fact, run.weights)
        calibration.plot(said, true, **look)
        lines[label] = calibration.lines[-1]
        calibration.scatter(said, true, 3 + 120 * share, color=colour, clip_on=False)
    roc.set(title="ROC", xlabel="False positive rate", ylabel="True positive rate")
    calibration.set(
        title="Calibration (larger dots hold more)",
        xlabel=f"{runs[0].layers['map'].scale.label}, in ten bins",
        ylabel="Share that is so",
    )
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.7, zorder=0)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    figure.legend(lines.values(), lines, loc="outside lower center")
    return figure


def _calibration(p: np.ndarray, fact: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    bins = np.minimum((p * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    total, said, true = (np.bincount(bins, weights * values) for values in (1, p, fact))
    held = total > 0
    return said[held] / total[held], true[held] / total[held], total[held] / total.sum()


@styled
def leaderboard(ranking: Leaderboard) -> Figure:
    """Each run and baseline as a dot, with its 95% interval."""
    task, board = ranking.task, ranking.scores
    metric, key = task.metrics[0], board["ranked_by"]
    entries = [(f"{shorten(r['run'], 48)} ({r['readout']})", r, style.BLUE) for r in board["runs"]]
    entries += [
        (task.baselines[name].label, found, style.GREY)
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
    values = [metric.show(found) for _, found, _ in entries]
    axes.secondary_yaxis("right").set_yticks(places, values)
    axes.set(
        ylim=(len(entries) - 0.5, -0.5),
        xlabel=f"{metric.label(board['weights'])}, with 95% intervals",
    )
    axes.grid(axis="x", linewidth=0.4)
    figure.suptitle(f"{task.title}, on {board['points']:,} shared points")
    return figure
