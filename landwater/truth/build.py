"""Make the truths that ship in the package, from their sources."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio
import rasterio.features

from landwater.base.files import write_bytes, write_text
from landwater.geo.grid import Grid
from landwater.geo.lattice import Lattice
from landwater.geo.worlds import EARTH, RADIUS_M
from landwater.truth.earth import LAKE, LAND, WATER, LandMask
from landwater.truth.polygons import Polygons
from landwater.truth.surface import Surface

# Pixel centres are on multiples of this, which holds the points of every usual grid.
MASK_STEP_DEG = 0.025
HEIGHT_STEP_DEG = 0.5


def mask_axes() -> tuple[np.ndarray, np.ndarray]:
    """The latitude of each row of a mask, and the longitude of each column."""
    return (
        90 - MASK_STEP_DEG * np.arange(round(180 / MASK_STEP_DEG) + 1),
        MASK_STEP_DEG * np.arange(round(360 / MASK_STEP_DEG)) - 180,
    )


def _mask_transform() -> rasterio.Affine:
    step = MASK_STEP_DEG
    return rasterio.transform.from_origin(-180 - step / 2, 90 + step / 2, step, step)


def burn(polygons: Polygons, values: np.ndarray | None = None) -> np.ndarray:
    """A mask's pixels: the value of the feature that holds each (1 by default), or 0."""
    lat, lon = mask_axes()
    parts, rows = polygons.in_degrees()
    values = np.ones(rows.max() + 1, np.uint8) if values is None else values
    burnt = rasterio.features.rasterize(
        zip(parts, values[rows], strict=True),
        (len(lat), len(lon)),
        transform=_mask_transform(),
        dtype=values.dtype,
    )
    # Polygons are cut at 180° or 0° and at 90° S, and pixels centred on a cut would burn as water.
    for edge in (np.s_[:, 0], np.s_[:, len(lon) // 2], np.s_[0, :], np.s_[-1, :]):
        y, x = np.broadcast_arrays(lat[edge[0]], lon[edge[1]])
        burnt[edge] = 0
        for row, points in polygons.within(lat=y, lon=x):
            burnt[edge][points] = values[row]
    return burnt


def write_raster(
    path: Path, values: np.ndarray, tags: dict[str, str] | None = None, **profile: Any
) -> None:
    height, width = values.shape
    profile |= {"driver": "GTiff", "count": 1, "compress": "deflate", "zlevel": 9}
    # GDAL does not report a failed write, so it writes to memory.
    with rasterio.MemoryFile() as memory:
        with memory.open(height=height, width=width, dtype=values.dtype, **profile) as out:
            out.write(values, 1)
            out.update_tags(**tags or {})
        write_bytes(path, memory.read())


def build_earth(land: Path, lakes: Path | None, target: Path) -> None:
    lake_polygons = None if lakes is None else Polygons(lakes)
    classes = burn(Polygons(land))
    if lake_polygons is not None:
        classes[(classes == LAND) & (burn(lake_polygons) == 1)] = LAKE
    write_raster(target, classes, crs="EPSG:4326", transform=_mask_transform(), nbits=2, tiled=True)


def write_mask_csv(mask: LandMask, grid: Grid, target: Path) -> None:
    classes = mask.classes(**grid.where)
    flags = {
        "land": classes != WATER,
        "lake": classes == LAKE,
        "coast": mask.coast(Lattice.of_grid(grid), **grid.where, lakes="land"),
    }
    table = pd.DataFrame(grid.where | {name: flag.astype(int) for name, flag in flags.items()})
    write_text(target, table.to_csv(index=False, float_format="%.10g", lineterminator="\n"))


def build_heights(body: str, source: Path, target: Path) -> None:
    """Each pixel is the mean of its cell in `source`, to the metre."""
    step = HEIGHT_STEP_DEG
    grid, surface = Grid(step_deg=step), Surface(source, body)
    surface.heights_m(**grid.where)  # Refuses gaps and impossible values.
    write_raster(
        target,
        np.rint(surface.cell_means(Lattice.of_grid(grid))).astype(np.int16),
        crs="EPSG:4326" if body == EARTH else f"+proj=longlat +R={RADIUS_M[body]} +no_defs",
        transform=rasterio.transform.from_origin(-180, 90, step, step),
        predictor=2,
        blockysize=60,
    )
