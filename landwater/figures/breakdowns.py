"""Charts of a leaderboard's first score: in each group, and against size or a label's number."""

from collections.abc import Iterator, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from landwater.figures import fonts, style, tables
from landwater.figures.groups import judged, title
from landwater.figures.style import DEFAULT_STYLE, FigureStyle, shorten, styled, wrapped
from landwater.scoring.leaderboard import Leaderboard
from landwater.scoring.metrics import Metric, Scores
from landwater.scoring.trend import Trend

MOST_GROUPS = 40
_LOG_RATIO = 8  # An axis is logarithmic if its positions span this factor.
_BASELINE_MARKERS, _BASELINE_DASHES = "|x+", ("-", "--", ":")
_LEGEND_ROW_INCHES = 0.19

Legend = list[tuple[Artist, str]]


def _looks() -> Iterator[dict[str, Any]]:
    for marker, colour in cycle(product("osD^v<>", style.SERIES)):
        yield {"marker": marker, "color": colour, "markersize": 5}


def _dot(
    axes: Axes, row: Scores, metric: Metric, at: float, look: dict[str, Any], *, upright: bool
) -> None:
    """Draw a score with its interval. The dot of a constant answer is hollow."""

    def placed(values: Sequence[float]) -> tuple[Sequence[float], Sequence[float]]:
        along = [at] * len(values)
        return (along, values) if upright else (values, along)

    if ends := row["intervals"][metric.key]:
        axes.plot(*placed(ends), color=look["color"], linewidth=1.2)
    if row[metric.key] is not None:
        face = "white" if row.get("constant_answer") else look["color"]
        axes.plot(*placed([row[metric.key]]), markerfacecolor=face, zorder=3, **look)


def _key(look: dict[str, Any], *, hollow: bool = False) -> Line2D:
    return Line2D([], [], linestyle="", markerfacecolor="white" if hollow else None, **look)


def _finish(figure: Figure, legend: Legend, heading: str, styling: FigureStyle) -> Figure:
    figure.legend(*zip(*legend, strict=True), loc="outside lower center")
    if heading := styling.title(heading, 0.85 * figure.get_figwidth()):
        figure.suptitle(heading)
    return figure


def _name(row: Scores, inches: float) -> str:
    mark = len(tables.marked(row, ""))
    return tables.marked(row, shorten(row["run"], max(12, min(56, int(13 * inches) - mark))))


@styled
def groups(board: Leaderboard, styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """A row for each of the largest groups, with each run's score and the baselines'."""
    metric, runs, inches = board.task.metrics[0], board.scores["runs"], styling.width or 6.5
    every = board.scores["groups"]
    shown = {n: g for n, g in judged(board.scores).items() if g["runs"][0][metric.key] is not None}
    largest = sorted(shown, key=lambda name: -shown[name]["points"])[:MOST_GROUPS]
    names, baselines = [name for name in shown if name in largest], board.strongest_baselines
    rows = len(names) * (0.22 + 0.1 * len(runs))
    figure = styling.figure(inches, 1.5 + rows + _LEGEND_ROW_INCHES * (len(runs) + len(baselines)))
    axes, legend = figure.subplots(), Legend()
    lanes = np.linspace(-0.5, 0.5, len(runs) + 3)[1:-1]  # The last is the baselines'.
    for i, (run, look) in enumerate(zip(runs, _looks(), strict=False)):
        for place, name in enumerate(names):
            row = next(row for row in shown[name]["runs"] if row["run"] == run["run"])
            _dot(axes, row, metric, place + lanes[i], look, upright=False)
        legend.append((_key(look, hollow=bool(run["constant_answer"])), _name(run, inches)))
    for key, marker in zip(baselines, cycle(_BASELINE_MARKERS), strict=False):
        values = np.array([shown[name]["baselines"][key][metric.key] for name in names], float)
        places = np.arange(len(names)) + lanes[-1]
        [marks] = axes.plot(values, places, marker, color="0.4", markersize=6)
        legend.append((marks, board.task.baselines[key].label))
    for place in range(0, len(names), 2):
        axes.axhspan(place - 0.5, place + 0.5, color="0.95", linewidth=0, zorder=0)
    ticks = [f"{shorten(name, int(5 * inches))} ({shown[name]['points']:,})" for name in names]
    axes.set_yticks(range(len(names)), list(map(fonts.drawable, ticks)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: metric.form(value)))
    axes.locator_params(axis="x", nbins=max(2, int(inches) - 1))
    label = f"{metric.label(board.scores['weights'])}, with 95% intervals"
    if hidden := len(every) - len(names):
        label += f"\n{hidden} of {len(every)} groups are too small or lack this score"
    axes.set(ylim=(max(len(names), 1) - 0.5, -0.5), xlabel=wrapped(label, 0.6 * inches))
    heading = f"{title(board.task, str(board.by))} (points in brackets)"
    return _finish(figure, legend, heading, styling)


def _short(value: float, _: object = None) -> str:
    """20,000 is `20k`, as a label may write it."""
    sizes = {"T": 1e12, "B": 1e9, "M": 1e6, "k": 1e3}.items()
    suffix, size = next((pair for pair in sizes if abs(value) >= max(pair[1], 1e4)), ("", 1))
    return f"{value / size:zg}{suffix}"


@styled
def trend(board: Leaderboard, along: Trend, styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """The runs' scores along an axis. A constant answer is no part of a series' line."""
    metric, inches, baselines = (
        board.task.metrics[0],
        styling.width or 5.5,
        board.strongest_baselines,
    )
    series: dict[str, list[tuple[float, Scores]]] = {}
    placed = [row for row in board.scores["runs"] if row["run"] in along.places]
    for row in sorted(placed, key=lambda row: along.places[row["run"]][1]):
        name, x = along.places[row["run"]]
        series.setdefault(name, []).append((x, row))
    keys = len(series) + len(baselines) + 1
    figure = styling.figure(inches, 0.5 + 0.5 * inches + _LEGEND_ROW_INCHES * keys)
    axes, legend, unexplained = figure.subplots(), Legend(), False
    for (name, members), look in zip(series.items(), _looks(), strict=False):
        for x, row in members:
            _dot(axes, row, metric, x, look, upright=True)
        varied = [(x, None if row["constant_answer"] else row[metric.key]) for x, row in members]
        axes.plot(*np.array(varied, float).T, color=look["color"], linewidth=1)
        if len(members) == 1:
            row = members[0][1]
            legend.append((_key(look, hollow=bool(row["constant_answer"])), _name(row, inches)))
        else:
            legend.append((_key(look), _name({"run": name or "Model"}, inches)))
            unexplained |= any(row["constant_answer"] for _, row in members)
    if unexplained:
        hollow = _key({"marker": "o", "color": style.INK, "markersize": 5}, hollow=True)
        legend.append((hollow, "Hollow: one answer everywhere"))
    for key, dashes in zip(baselines, cycle(_BASELINE_DASHES), strict=False):
        value = board.scores["baselines"][key][metric.key]
        line = axes.axhline(value, color=style.GREY, linestyle=dashes, linewidth=1, zorder=0)
        legend.append((line, board.task.baselines[key].label))
    xs = [along.places[row["run"]][1] for row in placed]
    if 0 < _LOG_RATIO * min(xs) <= max(xs):
        axes.set_xscale("log")
        steps = (1, 2, 5) if max(xs) / min(xs) < 10 ** (inches / 2.5) else (1,)
        axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter(FuncFormatter(_short))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: metric.form(value)))
    label = f"{metric.label(board.scores['weights'])}, with 95% intervals"
    axes.set(xlabel=along.axis, ylabel=wrapped(label, 0.42 * inches))
    return _finish(figure, legend, tables.title(board), styling)
