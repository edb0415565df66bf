"""Maps of a run's layers and its truth, on a plain latitude and longitude frame."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MultipleLocator

from landwater.base.options import ScoreOptions
from landwater.figures import style
from landwater.figures.style import shorten, styled
from landwater.geo.regions import GLOBE, Region
from landwater.scoring.layers import Layer, Scale
from landwater.scoring.scored import ScoredRun
from landwater.truth.choose import Truth

_PIXELS = 1440  # Along the longer side of a picture of the truth.
_TICKS_DEG = (60, 45, 30, 20, 10, 5, 2, 1, 0.5, 0.2, 0.1, 0.05, 0.01)
_LEGEND_KINDS = 24


def window(runs: Sequence[ScoredRun]) -> Region:
    """What a map of these runs shows: their region, or the part of the globe that they lie in."""
    first = runs[0].answers
    if any(run.answers.region != first.region for run in runs):
        return GLOBE
    lat, lon = (np.concatenate([run.answers.centres[k] for run in runs]) for k in ("lat", "lon"))
    half = first.lattice.lat_step / 2 if first.lattice else 0
    if box := first.region:
        lon = box.unwrap(lon)
        west, east = min(box.west, lon.min() - half), max(box.east, lon.max() + half)
        south, north = min(box.south, lat.min() - half), max(box.north, lat.max() + half)
    elif first.record and first.record.points_sha256 and np.ptp(lon) < 180:
        margin_deg = half + max(0.5, 0.05 * np.ptp(lon), 0.05 * np.ptp(lat))
        return Region.around(lat=lat, lon=lon, margin_deg=margin_deg)
    else:
        return GLOBE
    return Region.model_construct(west=west, south=max(south, -90), east=east, north=min(north, 90))


@lru_cache(maxsize=8)
def _sampled(
    sample: Callable[..., np.ndarray | None], truth: Truth, options: ScoreOptions, box: Region
) -> np.ndarray | None:
    if truth.reader is None:
        return None
    step = max(box.east - box.west, box.north - box.south) / _PIXELS
    lat = np.arange(box.north - step / 2, box.south, -step)
    lon = (np.arange(box.west + step / 2, box.east, step) + 180) % 360 - 180
    return sample(truth, options, lat=lat, lon=lon)


def land_image(run: ScoredRun, box: Region) -> np.ndarray | None:
    """Where the land is, north first, if the task's world has a coast."""
    return _sampled(run.task.land_map, run.truth, run.options, box)


def _extent(box: Region) -> tuple[float, float, float, float]:
    return box.west, box.east, box.south, box.north


def _paint(scale: Scale) -> dict[str, Any]:
    return {"cmap": style.colour_map(scale), "norm": Normalize(scale.low, scale.high)}


def _degrees(value: float, letters: str) -> str:
    value = round((value + 180) % 360 - 180, 6)
    return f"{abs(value):g}°{letters[int(value < 0)] if value % 180 else ''}"


def frame(axes: Axes, box: Region, title: str) -> None:
    axes.set(xlim=(box.west, box.east), ylim=(box.south, box.north), facecolor=style.UNASKED)
    axes.set_aspect("equal")
    axes.set_title(title)
    spans = box.east - box.west, box.north - box.south
    for axis, span, letters in zip((axes.xaxis, axes.yaxis), spans, ("EW", "NS"), strict=True):
        axis.set_major_locator(
            MultipleLocator(next((t for t in _TICKS_DEG if span >= 4 * t), 0.01))
        )
        axis.set_major_formatter(FuncFormatter(lambda value, _, own=letters: _degrees(value, own)))
    axes.tick_params(labelsize=8, length=2)
    axes.spines[:].set_visible(True)


def _points(axes: Axes, run: ScoredRun, layer: Layer, box: Region) -> None:
    """Cells on a grid. Points on none, or too sparse to see as cells, are dots."""
    lattice, paint = run.answers.lattice, _paint(layer.scale)
    values = layer.values.astype(float).clip(layer.scale.low, layer.scale.high)
    if lattice is None or (
        lattice.lon_step < (box.east - box.west) / 180 and len(run) < lattice.size / 20
    ):
        size = min(30, max(1, 15_000 / len(run)))
        lon = box.unwrap(run["lon"])
        edge: dict[str, Any] = {"linewidths": 0.3 * (size > 10), "edgecolors": style.INK}
        axes.scatter(lon, run["lat"], c=values, s=size, zorder=3, **edge, **paint)
        return
    image = lattice.image(values, **run.answers.centres)
    west, east = lattice.lon[0] - lattice.lon_step / 2, lattice.lon[-1] + lattice.lon_step / 2
    south, north = lattice.lat[-1] - lattice.lat_step / 2, lattice.lat[0] + lattice.lat_step / 2
    for shift in (-360, 0, 360):  # A cell that crosses 180° shows on both sides.
        if west + shift < box.east and east + shift > box.west:
            extent = (west + shift, east + shift, south, north)
            axes.imshow(image, extent=extent, interpolation="none", **paint)


def _panel(axes: Axes, run: ScoredRun, layer: Layer, box: Region, title: str) -> None:
    _points(axes, run, layer, box)
    if (land := land_image(run, box)) is not None and np.ptp(land := land.astype(float)):
        line: dict[str, Any] = {"colors": style.INK, "linewidths": 0.3}
        axes.contour(land, [0.5], extent=_extent(box), origin="upper", **line)
    frame(axes, box, title)


def _truth_panel(axes: Axes, run: ScoredRun, box: Region) -> None:
    layer, title = run.layers["truth"], f"The truth: {shorten(run.truth.used.name)}"
    if (image := _sampled(run.task.true_map, run.truth, run.options, box)) is None:
        _panel(axes, run, layer, box, title)
        return
    sharp = "nearest" if layer.scale.kinds else None
    paint: dict[str, Any] = _paint(layer.scale) | {"interpolation": sharp}
    axes.imshow(image.astype(np.float32), extent=_extent(box), **paint)
    frame(axes, box, title)


def _colour_bar(figure: Figure, panels: list[Axes], layers: Sequence[Layer]) -> None:
    scale, values = layers[0].scale, np.concatenate([layer.values for layer in layers])
    clipped = int((values < scale.low).any()) + 2 * int((values > scale.high).any())
    figure.colorbar(
        ScalarMappable(**_paint(scale)),
        ax=panels,
        location="bottom",
        label=scale.label,
        extend=("neither", "min", "max", "both")[clipped],
        ticks=np.linspace(scale.low, scale.high, 5),
        format=FuncFormatter(lambda value, _: scale.form(value).removesuffix(" m")),
        shrink=min(0.5, 3.6 / figure.get_figwidth()),
        aspect=30,
        pad=0.02,
    )


def _legend(figure: Figure, layers: Sequence[Layer]) -> None:
    """Of the kinds that are drawn, or of the commonest if they are many."""
    scale, values = layers[0].scale, np.concatenate([layer.values for layer in layers])
    counts = np.bincount(values[~np.isnan(values)].astype(int))
    drawn = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    handles = [
        Patch(facecolor=scale.colours[i], edgecolor=style.GREY)
        for i in sorted(drawn[:_LEGEND_KINDS])
    ]
    labels = [shorten(scale.kinds[i], 26) for i in sorted(drawn[:_LEGEND_KINDS])]
    if len(drawn) > _LEGEND_KINDS:
        handles.append(Patch(visible=False))
        labels.append(f"and {len(drawn) - _LEGEND_KINDS} rarer ones")
    columns = int(figure.get_figwidth() / (0.6 + 0.06 * max(map(len, labels), default=0)))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / max(1, columns)))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def _key(figure: Figure, panels: list[Axes], layers: Sequence[Layer]) -> None:
    """Says what the colours of these panels mean. They share one scale."""
    if layers[0].scale.kinds:
        _legend(figure, layers)
    else:
        _colour_bar(figure, panels, layers)


def _title(run: ScoredRun, limit: int = 80) -> str:
    partial = "Partial run. " * run.answers.is_partial
    return f"{shorten(run.name, limit)}\n{partial}{run.task.headline(run.scores)}"


def _canvas(box: Region, count: int, columns: int, keys: int = 1) -> tuple[Figure, list[Axes]]:
    rows, width = math.ceil(count / columns), 7.2 if columns == 1 else 5.2
    shape = np.clip((box.north - box.south) / (box.east - box.west), 0.2, 0.8)
    figure = Figure(figsize=(width * columns, (width * shape + 0.3) * rows + 0.7 * keys))
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


@styled
def single(run: ScoredRun, layer: Layer) -> Figure:
    figure, panels = _canvas(box := window([run]), 1, 1)
    _panel(panels[0], run, layer, box, _title(run))
    _key(figure, panels, [layer])
    return figure


@styled
def gallery(runs: Sequence[ScoredRun]) -> Figure:
    """The answers of runs of one task, then their truth, on one colour scale."""
    count, box = len(runs) + 1, window(runs)
    columns = 1 if count == 2 else 2 if count <= 8 and count != 3 else 3
    figure, panels = _canvas(box, count, columns)
    for axes, run in zip(panels, runs, strict=False):
        _panel(axes, run, run.layers["map"], box, _title(run, 80 if columns == 1 else 57))
    _truth_panel(panels[-1], runs[0], box)
    _key(figure, panels, [*(run.layers["map"] for run in runs), runs[0].layers["truth"]])
    return figure


@styled
def beside_truth(run: ScoredRun) -> Figure:
    """map.png: the answers, any layer that shows what they hide, and the truth."""
    answers, box = run.layers["map"], window([run])
    shown = [answers, *(layer for layer in run.layers.values() if layer.featured)]
    layers = [*shown, run.layers["truth"]]
    # One legend serves all panels of kinds, but a colour bar goes under its own.
    bars = [i for i, layer in enumerate(layers) if not layer.scale.kinds]
    bars = bars if len({layers[i].scale for i in bars}) > 1 else bars[-1:]
    figure, panels = _canvas(box, len(layers), 1, max(1, len(bars)))
    for axes, layer in zip(panels, shown, strict=False):
        _panel(axes, run, layer, box, _title(run) if layer is answers else layer.title)
    _truth_panel(panels[-1], run, box)
    for i in bars:
        _colour_bar(figure, [panels[i]], [each for each in layers if each.scale == layers[i].scale])
    if kinds := [layer for layer in layers if layer.scale.kinds]:
        _legend(figure, kinds)
    return figure
