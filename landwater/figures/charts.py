"""Charts of runs: quadrant bars, and ROC and calibration curves."""

from collections.abc import Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from landwater.figures import style
from landwater.figures.style import DEFAULT_STYLE, FigureStyle, shorten, styled
from landwater.geo.grid import QUADRANTS
from landwater.scoring.bootstrap import number
from landwater.scoring.metrics import decimal, show
from landwater.scoring.scored import ScoredRun

_CALIBRATION_BINS = 10


@styled
def quadrant_bars(run: ScoredRun, styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    inches = styling.width or 5.2
    figure, scores = styling.figure(inches, 0.8 + inches / 2), run.quadrants
    axes = figure.subplots()
    rows = [row for row in run.task.quadrant_rows() if row.charted]
    series = [metric for row in rows for metric in (row.metric, row.truth) if metric]
    places, width = np.arange(len(QUADRANTS)), 0.8 / len(series)
    is_narrow = inches < 4.8
    for i, (metric, colour) in enumerate(zip(series, style.SERIES, strict=False)):
        values = [scores[metric.key][name] for name in QUADRANTS]
        centres, label = places + (i + 0.5) * width - 0.4, metric.name[0].upper() + metric.name[1:]
        bars = axes.bar(centres, [v or 0 for v in values], 0.95 * width, color=colour, label=label)
        texts = [show(value, metric.form) for value in values]
        axes.bar_label(bars, texts, fontsize=7, padding=2, rotation=90 * is_narrow)
    axes.axhline(0, color=style.INK, linewidth=0.6)
    axes.margins(y=0.35 if is_narrow else 0.1)
    style.score_axis(axes.yaxis, series[0])
    axes.yaxis.set_visible(not is_narrow)
    axes.set_xticks(places, QUADRANTS)
    axes.set_title(styling.title(shorten(run.name), inches - 0.8))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@styled
def curves(runs: Sequence[ScoredRun], styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """ROC and calibration, both weighted as the scores are, for a task that has a `ranking`."""
    inches = styling.width or 7.2
    figure = styling.figure(
        inches, 0.15 + inches / 2 + 0.19 * len(runs) + 0.2 * (not styling.no_titles)
    )
    roc, calibration = figure.subplots(1, 2)
    labels = []  # Given by hand, since a legend leaves out one that starts with an underscore.
    kinds = cycle(product(("-", "--", ":"), style.SERIES))
    for run, (dashes, colour) in zip(runs, kinds, strict=False):
        ranking = run.task.ranking(run)
        assert ranking is not None
        log_odds, p, fact = ranking
        auc = number(run.tiles.auc(log_odds, fact, run.weights)[0])
        line: dict[str, Any] = {"color": colour, "linestyle": dashes, "linewidth": 1.3}
        if auc is not None:
            ranks = np.unique(log_odds, return_inverse=True)[1]  # Log-odds may be infinite.
            roc.plot(*roc_curve(fact, ranks, sample_weight=run.weights)[:2], **line)
        labels.append(
            f"{shorten(run.name, min(56, int(14 * inches) - 18))}, AUC {show(auc, decimal)}"
        )
        said, true, share = _calibration(p, fact, run.weights)
        calibration.plot(said, true, **line)
        calibration.scatter(said, true, 3 + 120 * share, color=colour, clip_on=False)
    roc.set(
        title=styling.title("ROC", inches),
        xlabel="False positive rate",
        ylabel="True positive rate",
    )
    calibration.set(
        title=styling.title("Calibration (large dots hold more)", inches / 2 - 0.6),
        xlabel=f"{runs[0].layers['map'].scale.label}, binned",
        ylabel="Share that is so",
    )
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.7, zorder=0)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    figure.legend(calibration.lines[: len(runs)], labels, loc="outside lower center")
    return figure


def _calibration(p: np.ndarray, fact: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    bins = np.minimum((p * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    total, said, true = (np.bincount(bins, weights * values) for values in (1, p, fact))
    held = total > 0
    return said[held] / total[held], true[held] / total[held], total[held] / total.sum()
