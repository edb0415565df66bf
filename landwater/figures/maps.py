"""Maps of a run's layers and its truth."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from landwater.base.options import ScoreOptions
from landwater.figures import keys, style
from landwater.figures.frames import FRAMES, Frame
from landwater.figures.sheet import Sheet
from landwater.figures.style import DEFAULT_STYLE, FigureStyle, shorten, styled
from landwater.geo.points import Points
from landwater.geo.regions import GLOBE, Region
from landwater.scoring.layers import Layer, on_one_scale
from landwater.scoring.scored import ScoredRun
from landwater.truth.choose import Truth
from landwater.truth.regions import inside

_PIXELS = 1440  # Along the longer side of a picture of the truth.
_REACH = 2  # How far a point fills, in distances to its fourth neighbour.


def window(runs: Sequence[ScoredRun], points: Points | None = None) -> Region:
    """What a map of these runs shows: their region, or the part of the globe that they lie in.

    `points` stand for those of a run that is not finished.
    """
    first = runs[0].answers
    if any(run.answers.region != first.region for run in runs):
        return GLOBE
    places = [points.centres] if points else [run.answers.centres for run in runs]
    lat, lon = (np.concatenate([each[k] for each in places]) for k in ("lat", "lon"))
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
    sample: Callable[..., np.ndarray | None],
    truth: Truth,
    options: ScoreOptions,
    box: Region,
    pixels: int,
) -> np.ndarray | None:
    step = max(box.east - box.west, box.north - box.south) / pixels
    lat = np.arange(box.north - step / 2, box.south, -step)
    lon = (np.arange(box.west + step / 2, box.east, step) + 180) % 360 - 180
    return sample(truth, options, lat=lat, lon=lon)


def land_image(run: ScoredRun, box: Region) -> np.ndarray | None:
    """Where the land is, north first, if the task's world has a coast."""
    return _sampled(run.task.land_map, run.truth, run.options, box, _PIXELS)


def truth_image(run: ScoredRun, box: Region, pixels: int = _PIXELS) -> np.ndarray | None:
    """The truth layer at full detail, north first, if the task can give it."""
    if run.truth.reader is None:
        return None
    return _sampled(run.task.true_map, run.truth, run.options, box, pixels)


def cells(run: ScoredRun, values: np.ndarray) -> np.ndarray:
    """The values on the run's grid, with NaN where there is none.

    In a sample or an unfinished run, a cell that was not asked takes the value of the nearest one
    that was, if that is near enough. A point that was asked and gave no answer stays blank.
    """
    answers, lattice = run.answers, run.answers.lattice
    assert lattice
    image = lattice.image(values, **answers.centres)
    if answers.record:
        has_gaps = bool(answers.record.grid.points) or answers.is_partial
    else:  # A file with most of its points has lost the others, and is no sample.
        has_gaps = 2 * len(answers) < (answers.grid_points or 0) and not answers.is_uneven
    if not has_gaps:
        return image
    from scipy.ndimage import distance_transform_edt  # Slow to import, and seldom needed.
    from scipy.spatial import KDTree

    asked = lattice.cells(**answers.with_unanswered.centres)
    blank, reach = np.ones(image.shape, bool), np.zeros(image.shape)
    tree = KDTree(np.column_stack(asked))
    spacing = tree.query(tree.data, k=[5])[0].ravel()  # In cells, to each fourth neighbour.
    if answers.is_uneven:  # A solid strip of cells ends at its edge.
        reach[asked] = _REACH * spacing * (spacing > 2)
    else:
        reach[asked] = _REACH * np.maximum(spacing, np.median(spacing))
    blank[asked] = False
    distance, nearest = distance_transform_edt(blank, return_indices=True)
    wanted = inside(answers.region, **lattice.where)
    if run.truth.reader is not None:
        wanted = wanted & run.task.covers(run.truth, **lattice.where)
    fills = blank & wanted.reshape(image.shape) & (distance <= reach[tuple(nearest)])
    return np.where(fills, image[tuple(nearest)], image)


def _points(axes: Axes, frame: Frame, run: ScoredRun, layer: Layer, inches: float) -> None:
    """Cells on a grid, and dots for points on none."""
    box, lattice, paint = frame.box, run.answers.lattice, keys.paint(layer.scale)
    values = layer.values.astype(float).clip(layer.scale.low, layer.scale.high)
    if lattice is None or (  # Or for cells that would be specks.
        run.answers.is_uneven
        and not run.answers.record
        and lattice.lon_step < (box.east - box.west) / 180
        and len(run) < lattice.size / 20
    ):
        size = min(30, max(1, 15_000 / len(run))) * min(1, inches / 6.5)
        x, y = frame.project(lat=run["lat"], lon=box.unwrap(run["lon"]))
        edge: dict[str, Any] = {"linewidths": 0.3 * (size > 5), "edgecolors": style.INK}
        axes.scatter(x, y, c=values, s=size, zorder=3, clip_on=False, **edge, **paint)
        return
    image = cells(run, values)
    west, east = lattice.lon[0] - lattice.lon_step / 2, lattice.lon[-1] + lattice.lon_step / 2
    south, north = lattice.lat[-1] - lattice.lat_step / 2, lattice.lat[0] + lattice.lat_step / 2
    for shift in (-360, 0, 360):  # A cell that crosses 180° shows on both sides.
        if west + shift < box.east and east + shift > box.west:
            frame.image(axes, image, (west + shift, east + shift, south, north), **paint)


def _draw(sheet: Sheet, panel: int, run: ScoredRun, layer: Layer) -> None:
    axes, frame = sheet.panels[panel], sheet.frame
    _points(axes, frame, run, layer, sheet.inches)
    _coast(axes, frame, run)
    frame.finish(axes, sheet.inches)


def _coast(axes: Axes, frame: Frame, run: ScoredRun) -> None:
    if (land := land_image(run, frame.box)) is not None:
        frame.coast(axes, land)


def _draw_truth(sheet: Sheet, run: ScoredRun, layer: Layer) -> None:
    """Draw the truth in the last panel, at full detail if the task can give it."""
    axes, frame = sheet.panels[-1], sheet.frame
    if (image := truth_image(run, frame.box)) is None:
        _draw(sheet, -1, run, layer)
        return
    frame.image(axes, image.astype(np.float32), frame.extent, **keys.paint(layer.scale))
    if not layer.words:  # A land mask is its own coastline.
        _coast(axes, frame, run)
    frame.finish(axes, sheet.inches)


def model_and_question(run: ScoredRun) -> str:
    """What a run's record says was asked of whom. An answers file has only its name."""
    if not (record := run.answers.record):
        return run.name
    question = record.question
    wording = f"{n} wordings" if (n := len(question.wordings)) else f"{question.name} wording"
    how = [wording] + ["examples"] * bool(question.examples) + ["thinking"] * bool(record.think)
    how += [f"a sample of {record.grid.points:,} points"] if record.grid.points else []
    where = f" in {region.title}" if (region := run.answers.region) else ""
    return f"{record.model.name}: {run.task.title}{where} ({', '.join(how)})"


def _title(run: ScoredRun, limit: int = 80, name: str = "") -> str:
    partial = "Partial run. " * run.answers.is_partial
    lines = (
        shorten(name or run.name, limit),
        partial + run.task.headline(run.scores),
        run.worst_case_line,
    )
    return "\n".join(filter(None, lines))


def _truth_title(run: ScoredRun) -> str:
    return f"The truth: {shorten(run.truth.used.name)}"


@styled
def single(
    run: ScoredRun, layer: Layer, styling: FigureStyle = DEFAULT_STYLE, title: str = ""
) -> Figure:
    titles = ["" if styling.no_titles else title or _title(run)]
    sheet = Sheet(FRAMES[styling.projection](window([run])), titles, {0: [layer]}, styling)
    _draw(sheet, 0, run, layer)
    return sheet.figure


@styled
def gallery(
    runs: Sequence[ScoredRun], name: str = "map", styling: FigureStyle = DEFAULT_STYLE
) -> Figure:
    """One layer of runs of one task on one colour scale, then their truth if it has that scale."""
    layers, truth = on_one_scale([run.layers[name] for run in runs]), runs[0].layers["truth"]
    if with_truth := name != "truth" and truth.scale.measures_same(layers[0].scale):
        truth = replace(truth, scale=layers[0].scale)
    count = len(runs) + with_truth
    columns = 1 if count <= 2 else 2 if count <= 8 and count != 3 else 3
    columns = max(1, min(columns, int((styling.width or 99) / 2.4)))
    limit = 80 if columns == 1 else 57
    # With no titles, a panel still needs its name.
    titles = [shorten(run.name, limit) if styling.no_titles else _title(run, limit) for run in runs]
    titles += ["Truth" if styling.no_titles else _truth_title(runs[0])] * with_truth
    frame, keyed = FRAMES[styling.projection](window(runs)), layers + [truth] * with_truth
    sheet = Sheet(frame, titles, {-1: keyed}, styling, columns)
    for panel, (run, layer) in enumerate(zip(runs, layers, strict=True)):
        _draw(sheet, panel, run, layer)
    if with_truth:
        _draw_truth(sheet, runs[0], truth)
    return sheet.figure


@styled
def panels(run: ScoredRun, layers: Sequence[Layer], styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """Maps at one run's points, under their titles, with one key."""
    columns = max(1, min(3, len(layers), int((styling.width or 99) / 2.4)))
    styling = replace(styling, width=styling.width or max(7.2, 4 * columns))
    frame, titles = FRAMES[styling.projection](window([run])), [each.title for each in layers]
    if not styling.no_titles:
        titles[0] = f"{shorten(run.name, 40)}{' (partial)' * run.answers.is_partial}\n{titles[0]}"
    sheet = Sheet(frame, titles, {-1: layers}, styling, columns)
    for panel, layer in enumerate(layers):
        _draw(sheet, panel, run, layer)
    return sheet.figure


@styled
def beside_truth(run: ScoredRun) -> Figure:
    """map.png: the answers, any layer that shows what they hide, and the truth."""
    answers = run, run.layers["map"], _title(run, 120, model_and_question(run))
    featured = [(run, layer, layer.title) for layer in run.layers.values() if layer.featured]
    return above_truth([answers, *featured], DEFAULT_STYLE)


def above_truth(rows: Sequence[tuple[ScoredRun, Layer, str]], styling: FigureStyle) -> Figure:
    """A column of titled layers, and under them the truth of the first one's run."""
    run = rows[0][0]
    layers = [*(layer for _, layer, _ in rows), run.layers["truth"]]
    titles = [*(title for _, _, title in rows), _truth_title(run)]
    keyed = {  # Neighbours on one scale share the key under the last of them.
        row: [each for each in layers if each.scale == layer.scale]
        for row, layer in enumerate(layers)
        if layer is layers[-1] or layer.scale != layers[row + 1].scale
    }
    sheet = Sheet(FRAMES[styling.projection](window([run])), titles, keyed, styling)
    for panel, (its_run, layer, _) in enumerate(rows):
        _draw(sheet, panel, its_run, layer)
    _draw_truth(sheet, run, layers[-1])
    return sheet.figure
