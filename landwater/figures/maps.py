"""Maps of a run's layers and its truth."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from landwater.errors import InputError
from landwater.figures import style
from landwater.figures.frames import FRAMES, Frame
from landwater.figures.sheet import Sheet, paint
from landwater.figures.style import DEFAULT_STYLE, FigureStyle, shorten, styled
from landwater.geo.points import Points
from landwater.geo.regions import GLOBE, Region
from landwater.geo.worlds import EARTH
from landwater.scoring.layers import Layer, on_one_scale
from landwater.scoring.scored import ScoredRun
from landwater.truth.choose import open_land_mask
from landwater.truth.earth import LandMask
from landwater.truth.regions import inside

_PIXELS = 1440  # Along the longer side of a picture of the truth.
_REACH = 2  # How far a point fills, in distances to its fourth neighbour.

Panel = tuple[ScoredRun, Layer, str]  # A layer at the points of a run, and its title.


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
    read: Callable[..., np.ndarray], box: Region, pixels: int, **arguments: Hashable
) -> np.ndarray | None:
    step = max(box.east - box.west, box.north - box.south) / pixels
    lat = np.arange(box.north - step / 2, box.south, -step)
    lon = (np.arange(box.west + step / 2, box.east, step) + 180) % 360 - 180
    with suppress(InputError):  # A truth may have gaps or overlaps where no point was asked.
        return read(lat=lat[:, None], lon=lon[None, :], **arguments)
    return None


def truth_image(run: ScoredRun, box: Region, pixels: int = _PIXELS) -> np.ndarray | None:
    """The truth layer at full detail, north first, if it is known between the run's points."""
    if run.truth.reader is None or run.truth.points:
        return None
    return _sampled(run.task.true_values, box, pixels, truth=run.truth, lakes=run.options.lakes)


def land_image(run: ScoredRun, box: Region) -> np.ndarray | None:
    """Where the land is, north first, by the run's land mask or the packaged one."""
    if isinstance(run.truth.reader, LandMask):
        return truth_image(run, box)
    is_earth = run.task.world == EARTH
    return _sampled(open_land_mask().reader.land, box, _PIXELS) if is_earth else None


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
    box, lattice, colours = frame.box, run.answers.lattice, paint(layer.scale)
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
        axes.scatter(x, y, c=values, s=size, zorder=3, clip_on=False, **edge, **colours)
        return
    image = cells(run, values)
    west, east = lattice.lon[0] - lattice.lon_step / 2, lattice.lon[-1] + lattice.lon_step / 2
    south, north = lattice.lat[-1] - lattice.lat_step / 2, lattice.lat[0] + lattice.lat_step / 2
    for shift in (-360, 0, 360):  # A cell that crosses 180° shows on both sides.
        if west + shift < box.east and east + shift > box.west:
            frame.image(axes, image, (west + shift, east + shift, south, north), **colours)


def _draw(
    panels: Sequence[Panel], styling: FigureStyle, columns: int = 1, *, with_truth: bool = False
) -> Figure:
    """With `with_truth`, the last panel holds the truth, which is drawn at full detail."""
    runs, layers, titles = zip(*panels, strict=True)
    frame = FRAMES[styling.projection](window(list(dict.fromkeys(runs))))
    sheet = Sheet(frame, titles, layers, styling, columns)
    for axes, run, layer in zip(sheet.panels, runs, layers, strict=True):
        image = truth_image(run, frame.box) if with_truth and axes is sheet.panels[-1] else None
        if image is None:
            _points(axes, frame, run, layer, sheet.inches)
        else:
            frame.image(axes, image.astype(np.float32), frame.extent, **paint(layer.scale))
        is_land_mask = image is not None and layer.words  # It needs no coastline.
        if not is_land_mask and (land := land_image(run, frame.box)) is not None:
            frame.coast(axes, land)
        frame.finish(axes, sheet.inches)
    return sheet.figure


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
    return _draw([(run, layer, "" if styling.no_titles else title or _title(run))], styling)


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
    truth_panel = runs[0], truth, "Truth" if styling.no_titles else _truth_title(runs[0])
    shown = [*zip(runs, layers, titles, strict=True), *[truth_panel] * with_truth]
    return _draw(shown, styling, columns, with_truth=with_truth)


@styled
def panels(run: ScoredRun, layers: Sequence[Layer], styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """Maps at one run's points, under their titles, with one key."""
    columns = max(1, min(3, len(layers), int((styling.width or 99) / 2.4)))
    styling = replace(styling, width=styling.width or max(7.2, 4 * columns))
    titles = [each.title for each in layers]
    if not styling.no_titles:
        titles[0] = f"{shorten(run.name, 40)}{' (partial)' * run.answers.is_partial}\n{titles[0]}"
    return _draw([(run, *each) for each in zip(layers, titles, strict=True)], styling, columns)


@styled
def beside_truth(run: ScoredRun) -> Figure:
    """map.png: the answers, any layer that shows what they hide, and the truth."""
    answers = run, run.layers["map"], _title(run, 120, model_and_question(run))
    featured = [(run, layer, layer.title) for layer in run.layers.values() if layer.featured]
    return above_truth([answers, *featured], DEFAULT_STYLE)


def above_truth(rows: Sequence[Panel], styling: FigureStyle) -> Figure:
    """A column of titled layers, and under them the truth of the first one's run."""
    run = rows[0][0]
    return _draw([*rows, (run, run.layers["truth"], _truth_title(run))], styling, with_truth=True)
