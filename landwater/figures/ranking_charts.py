"""Charts of a leaderboard's first score: by run, by group, and against size or a label."""

from collections.abc import Iterator, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from landwater.figures import fonts, style, tables
from landwater.figures.style import DEFAULT_STYLE, FigureStyle, shorten, styled
from landwater.scoring.leaderboard import Leaderboard
from landwater.scoring.metrics import Metric, Scores
from landwater.scoring.trend import Trend

MOST_GROUPS = 40
_LOG_RATIO = 8  # An axis is logarithmic if its positions span this factor.
_BASELINE_MARKERS, _BASELINE_DASHES = "|x+", ("-", "--", ":")
_LEGEND_ROW_INCHES = 0.19

Legend = list[tuple[Artist, str]]


def _symbols() -> Iterator[dict[str, Any]]:
    for marker, colour in cycle(product("osD^v<>", style.SERIES)):
        yield {"marker": marker, "color": colour, "markersize": 5}


def _dot(
    axes: Axes, row: Scores, metric: Metric, at: float, symbol: dict[str, Any], *, upright: bool
) -> None:
    """Draw a score with its interval. The dot of a constant answer is hollow."""

    def placed(values: Sequence[float]) -> tuple[Sequence[float], Sequence[float]]:
        along = [at] * len(values)
        return (along, values) if upright else (values, along)

    if ends := row["intervals"][metric.key]:
        axes.plot(*placed(ends), color=symbol["color"], linewidth=1.2)
    if row[metric.key] is not None:
        face = "white" if row.get("constant_answer") else symbol["color"]
        axes.plot(*placed([row[metric.key]]), markerfacecolor=face, zorder=3, **symbol)


def _key(symbol: dict[str, Any], *, hollow: bool = False) -> Line2D:
    return Line2D([], [], linestyle="", markerfacecolor="white" if hollow else None, **symbol)


def _score_axis(axis: Axis, board: Leaderboard, inches: float, note: str = "") -> None:
    metric = board.task.metrics[0]
    label = f"{metric.label(board.scores['weights'])}, with 95% intervals{note}"
    style.score_axis(axis, metric, label, inches)


def _rows(axes: Axes, board: Leaderboard, names: list[str], inches: float, note: str = "") -> None:
    """Name a row for each of `names`, from the top, above an axis of scores."""
    # An axis writes its labels afresh when it is drawn, which would undo what `styled` does.
    axes.set_yticks(range(len(names)), list(map(fonts.drawable, names)))
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=max(2, int(inches) - 1))
    _score_axis(axes.xaxis, board, 0.6 * inches, note)


def _name(row: Scores, inches: float) -> str:
    mark = len(tables.marked(row, ""))
    return tables.marked(row, shorten(row["run"], max(12, min(56, int(13 * inches) - mark))))


@styled
def leaderboard(board: Leaderboard, styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """Each run and baseline as a dot, with its 95% interval."""
    metric, entries, inches = board.task.metrics[0], board.entries, styling.width or 7.8
    runs = board.scores["runs"]
    is_mixed = len({run["readout"] for run in runs}) > 1
    names = [
        shorten(row["run"], limit := min(48, int(7 * inches)))
        + f" ({row['readout']})" * (is_mixed and place < len(runs))
        + shorten(tables.marked(row, ""), limit).replace(" ", "\n", 1)
        for place, row in enumerate(entries)
    ]
    has_marks = any(run["constant_answer"] for run in runs)  # Each takes a second line.
    figure = styling.figure(inches, 1 + (0.36 if has_marks else 0.27) * len(entries))
    axes = figure.subplots()
    for place, row in enumerate(entries):
        marker = {"marker": "o", "color": style.BLUE if place < len(runs) else style.GREY}
        _dot(axes, row, metric, place, marker, upright=False)
    _rows(axes, board, names, inches)
    axes.secondary_yaxis("right").set_yticks(range(len(entries)), list(map(metric.show, entries)))
    axes.tick_params(axis="x", labelrotation=90 * (inches < 4 and has_marks))
    axes.grid(axis="x", linewidth=0.4)
    return styling.heading(figure, board.title)


@styled
def groups(board: Leaderboard, styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """A row for each of the largest groups, with each run's score and the baselines'."""
    metric, runs, inches = board.task.metrics[0], board.scores["runs"], styling.width or 6.5
    every = board.scores["groups"]
    judged = tables.judged(board.scores).items()
    shown = {name: group for name, group in judged if group["runs"][0][metric.key] is not None}
    largest = sorted(shown, key=lambda name: -shown[name]["points"])[:MOST_GROUPS]
    names, baselines = [name for name in shown if name in largest], board.strongest_baselines
    rows = len(names) * (0.22 + 0.1 * len(runs))
    figure = styling.figure(inches, 1.5 + rows + _LEGEND_ROW_INCHES * (len(runs) + len(baselines)))
    axes, legend = figure.subplots(), Legend()
    offsets = np.linspace(-0.5, 0.5, len(runs) + 3)[1:-1]  # The last is the baselines'.
    for i, (run, symbol) in enumerate(zip(runs, _symbols(), strict=False)):
        for place, name in enumerate(names):
            row = next(row for row in shown[name]["runs"] if row["run"] == run["run"])
            _dot(axes, row, metric, place + offsets[i], symbol, upright=False)
        legend.append((_key(symbol, hollow=bool(run["constant_answer"])), _name(run, inches)))
    for key, marker in zip(baselines, cycle(_BASELINE_MARKERS), strict=False):
        values = np.array([shown[name]["baselines"][key][metric.key] for name in names], float)
        places = np.arange(len(names)) + offsets[-1]
        [marks] = axes.plot(values, places, marker, color="0.4", markersize=6)
        legend.append((marks, board.task.baselines[key].label))
    for place in range(0, len(names), 2):
        axes.axhspan(place - 0.5, place + 0.5, color="0.95", linewidth=0, zorder=0)
    ticks = [f"{shorten(name, int(5 * inches))} ({shown[name]['points']:,})" for name in names]
    hidden = len(every) - len(names)
    note = f"\n{hidden} of {len(every)} groups are too small or lack this score" * bool(hidden)
    _rows(axes, board, ticks, inches, note)
    figure.legend(*zip(*legend, strict=True), loc="outside lower center")
    title = tables.groups_title(board.task, board.by)
    return styling.heading(figure, f"{title} (points in brackets)")


def _short(value: float, _: object = None) -> str:
    """20,000 is `20k`, as a label may write it."""
    sizes = {"T": 1e12, "B": 1e9, "M": 1e6, "k": 1e3}.items()
    suffix, size = next((pair for pair in sizes if abs(value) >= max(pair[1], 1e4)), ("", 1))
    return f"{value / size:zg}{suffix}"


@styled
def trend(board: Leaderboard, along: Trend, styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """The runs' scores along an axis. A constant answer is no part of a series' line."""
    metric, inches = board.task.metrics[0], styling.width or 5.5
    baselines = board.strongest_baselines
    series: dict[str, list[tuple[float, Scores]]] = {}
    placed = [row for row in board.scores["runs"] if row["run"] in along.places]
    for row in sorted(placed, key=lambda row: along.places[row["run"]][1]):
        name, x = along.places[row["run"]]
        series.setdefault(name, []).append((x, row))
    keys = len(series) + len(baselines) + 1
    figure = styling.figure(inches, 0.5 + 0.5 * inches + _LEGEND_ROW_INCHES * keys)
    axes, legend, unexplained = figure.subplots(), Legend(), False
    for (name, members), symbol in zip(series.items(), _symbols(), strict=False):
        for x, row in members:
            _dot(axes, row, metric, x, symbol, upright=True)
        varied = [(x, None if row["constant_answer"] else row[metric.key]) for x, row in members]
        axes.plot(*np.array(varied, float).T, color=symbol["color"], linewidth=1)
        if len(members) == 1:
            row = members[0][1]
            legend.append((_key(symbol, hollow=bool(row["constant_answer"])), _name(row, inches)))
        else:
            legend.append((_key(symbol), _name({"run": name or "Model"}, inches)))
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
    axes.xaxis.set(major_formatter=_short, label_text=along.axis)
    _score_axis(axes.yaxis, board, 0.42 * inches)
    figure.legend(*zip(*legend, strict=True), loc="outside lower center")
    return styling.heading(figure, board.title)
