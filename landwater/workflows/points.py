"""Which points a run asks: a grid or the user's own, within the region and the truth."""

import logging
from pathlib import Path

import numpy as np

from landwater.base.options import PathLike
from landwater.errors import InputError
from landwater.geo.grid import DECIMALS, Grid, format_place, wrap_lon
from landwater.geo.points import Points
from landwater.scoring.task import Task
from landwater.truth.choose import Truth
from landwater.truth.regions import inside
from landwater.truth.vectors import read_points

log = logging.getLogger(__name__)


def choose_points(grid: Grid, task: Task, truth: Truth, at: PathLike | None = None) -> Points:
    """Choose the points to ask. `at` is the path of `grid.at`, unless that is the truth."""
    listed = read_points(Path(at)) if at else truth.points if grid.at else None
    points = _listed(listed) if listed else Points.of(**grid.where)
    points = points.keeping(inside(grid.region, **points.where))
    if grid.region and not len(points):
        fix = "choose another region" if grid.at else "use a finer --step"
        raise InputError(f"no point lies in {grid.region.title}; {fix}")
    if grid.jitter:
        points = points.jittered(grid)
    covered = task.covers(truth, **points.where)
    if not covered.any():
        fix = "leave out --step and --at" if truth.points else "use a finer --step or other points"
        where = f" in {grid.region.title}" if grid.region else ""
        if box := getattr(truth.reader, "box", None):
            fix = f"it covers {box.title}, so use a --region there, or a finer --step"
        elif grid.region:
            fix = f"choose another region, or {fix}"
        raise InputError(
            f"{truth.used.name} has no data at any of the {len(points):,} points{where}; {fix}"
        )
    if not covered.all():
        left = [format_place(lat=p.lat, lon=p.lon) for p in points.at(np.flatnonzero(~covered)[:3])]
        log.info(
            "Leaving out %s of %s points, which the task or its truth does not cover%s",
            f"{(~covered).sum():,}",
            f"{len(points):,}",
            f", starting with {'; '.join(left)}" if listed else "",
        )
    return points.keeping(covered).sample(grid)


def _listed(where: dict[str, np.ndarray]) -> Points:
    """Make the points of a user's list, without repeats."""
    points = Points.of(lat=where["lat"].round(DECIMALS) + 0.0, lon=wrap_lon(where["lon"]) + 0.0)
    first = np.sort(np.unique(points.ids, return_index=True)[1])
    if len(first) < len(points):
        log.warning("%s points repeat earlier ones, and are asked once", len(points) - len(first))
    return points.keeping(first)
