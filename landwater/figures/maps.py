"""Maps of answers, truths and errors, on a plain latitude and longitude frame."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from landwater.figures import layers, style
from landwater.figures.layers import Scale
from landwater.figures.style import shorten, styled
from landwater.figures.wording import headline, truth_title
from landwater.scoring.case import Case

Scores = dict[str, Any]
_WHOLE = (-180.0, 180.0, -90.0, 90.0)


def _paint(scale: Scale) -> dict[str, Any]:
    return {"cmap": scale.colours, "norm": Normalize(scale.low, scale.high)}


def _frame(axes: Axes, title: str) -> None:
    axes.set(xlim=(-180, 180), ylim=(-90, 90), aspect="equal", facecolor=style.UNASKED)
    axes.set_title(title)
    axes.set_xticks(range(-180, 181, 60), ["180°", "120°W", "60°W", "0°", "60°E", "120°E", "180°"])
    axes.set_yticks(range(-90, 91, 45), ["90°S", "45°S", "0°", "45°N", "90°N"])
    axes.tick_params(labelsize=8, length=2)
    axes.spines[:].set_visible(True)


def _points(axes: Axes, case: Case, values: np.ndarray, scale: Scale) -> None:
    """Fields on a grid. Points on none, or too sparse to see as cells, are dots."""
    lattice = case.answers.lattice
    if lattice is None or (lattice.lon_step < 2 and len(values) < lattice.size / 20):
        size = min(30, max(1, 15_000 / len(values)))
        axes.scatter(case["lon"], case["lat"], c=values, s=size, linewidths=0, **_paint(scale))
        return
    image = lattice.image(values.astype(float), **case.answers.where)
    west, east = lattice.lon[0] - lattice.lon_step / 2, lattice.lon[-1] + lattice.lon_step / 2
    south, north = lattice.lat[-1] - lattice.lat_step / 2, lattice.lat[0] + lattice.lat_step / 2
    # A cell that crosses 180° shows on both sides.
    for shift in [0] + [360] * bool(west < -180) + [-360] * bool(east > 180):
        extent = (west + shift, east + shift, south, north)
        axes.imshow(image, extent=extent, interpolation="none", **_paint(scale))


def _coastlines(axes: Axes, case: Case) -> None:
    if case.answers.is_land_water and case.backdrop:
        land = case.backdrop().astype(float)
        axes.contour(land, [0.5], extent=_WHOLE, origin="upper", colors=style.INK, linewidths=0.3)


def _panel(axes: Axes, case: Case, values: np.ndarray, scale: Scale, title: str) -> None:
    _points(axes, case, values, scale)
    _coastlines(axes, case)
    _frame(axes, title)


def _truth_panel(axes: Axes, case: Case, scale: Scale) -> None:
    if case.backdrop:
        axes.imshow(case.backdrop().astype(np.float32), extent=_WHOLE, **_paint(scale))
    else:
        _points(axes, case, case["truth_m"], scale)
    _frame(axes, truth_title(case.answers.task, case.truth.name))


def _colour_bar(figure: Figure, scale: Scale) -> None:
    extend = "neither" if scale is layers.PROBABILITY else "both" if scale.low else "max"
    figure.colorbar(
        ScalarMappable(**_paint(scale)),
        ax=figure.axes,
        location="bottom",
        label=scale.label,
        extend=extend,
        ticks=np.linspace(scale.low, scale.high, 5),
        shrink=min(0.5, 3.6 / figure.get_figwidth()),
        aspect=30,
        pad=0.02,
    )


def _title(case: Case, scores: Scores, limit: int = 80) -> str:
    return f"{shorten(case.answers.name, limit)}\n{headline(scores)}"


def _single(case: Case, scores: Scores, values: np.ndarray, scale: Scale) -> Figure:
    figure = Figure(figsize=(7.2, 4.7))
    _panel(figure.subplots(), case, values, scale, _title(case, scores))
    if scale.kinds:
        shown = np.unique(values)
        handles = [
            Patch(facecolor=scale.colours(i), edgecolor=style.GREY, label=kind)
            for i, kind in enumerate(scale.kinds)
            if i in shown
        ]
        figure.legend(handles=handles, loc="outside lower center", ncols=math.ceil(len(shown) / 2))
    else:
        _colour_bar(figure, scale)
    return figure


@styled
def answers(case: Case, scores: Scores) -> Figure:
    return _single(case, scores, *layers.answers(case))


@styled
def errors(case: Case, scores: Scores) -> Figure:
    if case.answers.is_land_water:
        return _single(case, scores, layers.error_kinds(case), layers.ERRORS)
    difference_m = case["elevation_m"] - case["truth_m"]
    return _single(case, scores, difference_m, layers.height_error(case.answers.task))


@styled
def uncertainty(case: Case, scores: Scores) -> Figure:
    return _single(case, scores, layers.range_width_m(case), layers.doubt(case.answers.task))


@styled
def gallery(cases: Sequence[Case], scores: Sequence[Scores]) -> Figure:
    """The answers of runs of one task, then their truth, on one colour scale."""
    count = len(cases) + 1
    columns = 1 if count == 2 else 2 if count <= 8 and count != 3 else 3
    rows, width = math.ceil(count / columns), 7.2 if columns == 1 else 5.2
    figure = Figure(figsize=(width * columns, (width / 2 + 0.3) * rows + 0.7))
    panels = [figure.add_subplot(rows, columns, i + 1) for i in range(count)]
    for axes, case, score in zip(panels, cases, scores, strict=False):
        values, scale = layers.answers(case)
        _panel(axes, case, values, scale, _title(case, score, int(11 * width)))
    _truth_panel(panels[-1], cases[0], scale)
    _colour_bar(figure, scale)
    return figure


def beside_truth(case: Case, scores: Scores) -> Figure:
    return gallery([case], [scores])
