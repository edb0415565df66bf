"""A probe of names beside its controls: as a table, as a map, and by layer."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.spatial import KDTree

from landwater.figures import style
from landwater.figures.frames import FRAMES
from landwater.figures.style import DEFAULT_STYLE, FigureStyle, shorten, styled, wrapped
from landwater.geo.regions import GLOBE, Region
from landwater.probes.results import Probe
from landwater.probes.scores import unit_vectors
from landwater.scoring.metrics import Table, show
from landwater.truth.places import OCEAN, builtin_classes

_PIXELS = 720  # Across a picture of the land.
_COLOURS = {
    "Africa": style.ORANGE,
    "Asia": style.PURPLE,
    "Europe": style.BLUE,
    "North America": style.GREEN,
    "Oceania": style.SKY,
    "South America": style.VERMILION,
    "Antarctica": style.INK,
}
_LABELS = {
    "mlp": "MLP on the same layer",
    "spelling": "Spelling alone, no model",
    "shuffled": "Shuffled positions",
}
_HELD_OUT = {"names": "random names", "countries": "whole countries", "file": "the file's split"}
ratio = "{:z.3f}".format


def km(distance: float) -> str:
    return f"{distance:,.0f} km" if distance >= 100 else f"{distance:.3g} km"


def summary(probe: Probe) -> Table:
    scores, inputs = probe.scores, probe.record.inputs
    ends = scores["intervals"]
    forms = {"r2": ratio, "spearman": ratio, "median_km": km}

    def between(key: str, form: Any) -> str:
        return " to ".join(map(form, ends[key])) if ends[key] else "none"

    def row(name: str, values: dict[str, Any]) -> list[str]:
        return [name, *(show(values[key], form) for key, form in forms.items())]

    others = scores["comparisons"]
    rows = [
        ["", "R²", "Spearman", "Median error"],
        row(f"Linear probe, layer {scores['best_layer']} of {len(scores['layers'])}", scores),
        ["  95% interval", *(between(key, form) for key, form in forms.items())],
        *(row(label, others[name]) for name, label in _LABELS.items() if name in others),
    ]
    heading = [
        f"{scores['model']}: {scores['places']:,} places from {inputs.places.name}",
        f"Fitted to {scores['train_places']:,} and tested on {scores['test_places']:,}, "
        f"held out by {_HELD_OUT[scores['hold_out']]}",
    ]
    gain, interval = show(scores["r2_over_spelling"], ratio), ends["r2_over_spelling"]
    if not interval:
        reading = "Too few groups were held out to give an interval"
    elif interval[0] > 0:
        reading = "It places names better than their spelling does"
    elif interval[1] < 0:
        reading = "It places names worse than their spelling does"
    else:
        reading = "That does not show that it knows more than spelling"
    notes = [
        f"The model adds {gain} of R² to spelling (95% interval: "
        f"{between('r2_over_spelling', ratio)}). {reading}.",
        "The layer was chosen on the training places alone. The shuffled control's R² should be "
        "near 0; its predictions barely move, so its Spearman is chance.",
    ]
    if unused := scores["unused_places"]:
        notes.append(f"Left out of training for sharing a name with a test place: {unused:,}.")
    if any(None in values.values() for values in (scores, *others.values())):
        notes.append("A score is undefined where the positions do not vary.")
    return Table(heading, rows, notes)


class _Map:
    """The coast around the test places, and each one's continent."""

    def __init__(self, true: np.ndarray, styling: FigureStyle) -> None:
        lat, lon = true.T
        span = np.ptp(true, axis=0).max()
        box = self.box = (
            GLOBE if span > 120 else Region.around(lat=lat, lon=lon, margin_deg=span / 8)
        )
        self._frame = FRAMES[styling.projection](box)
        key, step = builtin_classes("continents"), (box.east - box.west) / _PIXELS
        lats = np.linspace(box.north, box.south, _PIXELS + 1)[1::2]
        lons = np.arange(box.west + step / 2, box.east, step)
        classes, ocean = key.classes(lat=lats[:, None], lon=lons[None, :]), key.names.index(OCEAN)
        self._land, at_place = classes != ocean, key.classes(lat=lat, lon=lon)
        if self._land.any():  # A port may lie in a pixel of water.
            rows, columns = np.nonzero(self._land)
            tree = KDTree(unit_vectors(np.stack([lats[rows], lons[columns]], axis=1)))
            nearest = classes[self._land][tree.query(unit_vectors(true[at_place == ocean]))[1]]
            at_place[at_place == ocean] = nearest
        self._continents = np.array(key.names)[at_place]

    def draw(
        self, axes: Axes, positions: np.ndarray, title: str, inches: float, scale: float = 1
    ) -> None:
        """A position off the map is drawn on its edge."""
        box, frame = self.box, self._frame
        axes.set_title(title)
        if self._land.any() and not self._land.all():
            frame.coast(axes, self._land.astype(float), style.GREY)
        lat, lon = positions.clip([box.south, box.west], [box.north, box.east]).T
        colours = [_COLOURS.get(name, style.GREY) for name in self._continents]
        size = np.clip(12_000 / len(lat), 2, 24) * scale
        x, y = frame.project(lat=lat, lon=lon)
        axes.scatter(x, y, size, colours, linewidths=0, zorder=3, clip_on=False)
        frame.finish(axes, inches, "white")

    @property
    def legend(self) -> dict[str, Any]:
        handles = [
            Line2D([], [], color=_COLOURS.get(name, style.GREY), marker="o", ls="", label=name)
            for name in sorted(set(self._continents))
        ]
        return {"handles": handles, "markerscale": 0.8, "columnspacing": 1, "handletextpad": 0}


def _titled(name: str, scores: dict[str, Any]) -> str:
    return f"{name}: R² {show(scores['r2'], ratio)}, median error {km(scores['median_km'])}"


def _title(probe: Probe) -> str:
    scores = probe.scores
    return _titled(f"{shorten(scores['model'], 40)}, layer {scores['best_layer']}", scores)


@styled
def predicted_map(probe: Probe, styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """The test places where the probe puts them; below, where spelling does and where they are."""
    width, places = styling.width or 8, _Map(probe.true, styling)
    whole, half = width - 0.75, width / 2 - 0.75
    titles = [
        styling.title(_title(probe), whole),
        wrapped(_titled("Spelling alone", probe.scores["comparisons"]["spelling"]), half),
        wrapped(f"Where the {len(probe.true):,} test places are", half),
    ]
    heads = [
        0.08 + 0.17 * max(len(t.splitlines()) for t in row) for row in (titles[:1], titles[1:])
    ]
    columns = min(7, int(width / 1.1))
    foot = 0.35 + 0.19 * math.ceil(len(places.legend["handles"]) / columns)
    rest = sum(heads) + 0.25 + foot
    figure = styling.figure(width, rest + (whole + half) / 2)
    figure.set_layout_engine("none")  # As in `Sheet`, and for the same reason.
    size = np.tile(figure.get_size_inches(), 2)
    shape = max(0.05, (size[1] - rest) / (whole + half))
    boxes = [
        (0.52, foot + half * shape + heads[1] + 0.25, whole, whole * shape),
        *((left + 0.52, foot, half, half * shape) for left in (0, width / 2)),
    ]
    shown = probe.predicted, probe.comparisons["spelling"], probe.true
    for box, positions, title, scale in zip(boxes, shown, titles, (1, 0.35, 0.35), strict=True):
        places.draw(figure.add_axes(tuple(box / size)), positions, title, box[2], scale)
    figure.legend(loc="lower center", ncols=columns, **places.legend)
    return figure


def _depths(axes: Axes, probes: Sequence[Probe], styling: FigureStyle, inches: float) -> None:
    """Probes that were tested alike share one line for spelling, and one for shuffled positions."""
    kinds = cycle(product(("-", "-."), style.SERIES))
    spelling = [probe.scores["r2_spelling"] or 0 for probe in probes]
    alike = np.ptp(spelling) < 5e-4 and len({probe.true.tobytes() for probe in probes}) == 1
    models = [probe.scores["model"] for probe in probes]
    for probe, (dashes, colour) in zip(probes, kinds, strict=False):
        scores = probe.scores
        r2 = np.array([layer["r2"] for layer in scores["layers"]], float)
        depth, best = np.arange(1, len(r2) + 1) / len(r2), scores["best_layer"]
        name = scores["model"] if alike and len(set(models)) == len(models) else probe.name
        label = f"{shorten(name)}: {show(scores['r2'], ratio)} at layer {best} of {len(r2)}"
        axes.plot(depth, r2, dashes, color=colour, linewidth=1.5, label=label)
        axes.plot(depth[best - 1], r2[best - 1], "o", color=colour, clip_on=False)
        if ends := scores["intervals"]["r2"]:
            axes.plot([depth[best - 1]] * 2, ends, color=colour, linewidth=1, clip_on=False)
        if not alike:
            axes.axhline(scores["r2_spelling"] or 0, color=colour, linestyle="--", linewidth=0.9)
    first = probes[0].scores
    if alike:
        label = f"{_LABELS['spelling']}: {show(first['r2_spelling'], ratio)}"
        axes.axhline(first["r2_spelling"] or 0, color=style.INK, ls="--", lw=0.9, label=label)
        title = f"{first['test_places']:,} test places. Dots: chosen layers"
    else:
        label = "Spelling alone, in each probe's colour"
        axes.plot([], [], "--", color=style.INK, linewidth=0.9, label=label)
        title = "Not tested alike: read each against its own dashes"
    for i, probe in enumerate(probes):
        label = "" if i else _LABELS["shuffled"]
        axes.axhline(probe.scores["r2_shuffled"] or 0, color=style.GREY, ls=":", lw=1, label=label)
    title = styling.title(title, inches - 0.7)
    axes.set(xlim=(0, 1.01), xlabel="Depth, as a share of the layers", ylabel="R²", title=title)
    axes.grid(axis="y", linewidth=0.3)


@styled
def depth_chart(probes: Sequence[Probe], styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    figure = styling.figure(6.4, 3.8 + 0.2 * len(probes))
    _depths(figure.subplots(), probes, styling, figure.get_figwidth())
    figure.legend(loc="outside lower center")
    return figure


@styled
def overview(probes: Sequence[Probe], styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """The best probe's map, beside every probe's scores."""
    best = max(probes, key=lambda probe: probe.scores["r2"] or 0)
    figure, places = styling.figure(10, 3.6 + 0.1 * len(probes)), _Map(best.true, styling)
    inches = 0.56 * figure.get_figwidth()
    halves: Any = figure.subfigures(1, 2, width_ratios=[1.75, 1], squeeze=False)[0]
    left, right = (half.subplots() for half in halves)
    places.draw(left, best.predicted, styling.title(_title(best), inches), inches, 0.7)
    halves[0].legend(loc="outside lower center", ncols=4, **places.legend)
    _depths(right, probes, styling, 0.36 * figure.get_figwidth())
    halves[1].legend(loc="outside lower center")
    return figure


def figures(probes: Sequence[Probe], styling: FigureStyle) -> Iterator[tuple[str, Figure]]:
    """What `plot` draws, each with its file's name."""
    for probe in probes:
        yield f"{probe.name}-map", predicted_map(probe, styling)
    if probes:
        yield "probes-depth", depth_chart(probes, styling)
    if probes and not (styling.width or styling.height):  # It has room for its legends at one size.
        yield "probes-overview", overview(probes, styling)
