"""Make the answer keys that ship in the package, from their sources."""

import warnings
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import rasterio
import rasterio.features
import shapely

from landwater.base.files import replacing, write_text
from landwater.errors import InputError, brief
from landwater.geo.grid import RADIUS_M, Grid
from landwater.geo.lattice import Lattice
from landwater.truth.earth import LAKE, LAND, WATER, EarthKey
from landwater.truth.surface import Surface

# Pixel centres are on multiples of this, which holds the points of every usual grid.
KEY_STEP_DEG = 0.025
HEIGHT_STEP_DEG = 0.5
_NUDGE_DEG = 1e-6


def read_polygons(path: Path) -> np.ndarray:
    """Valid polygons in degrees, less Natural Earth's "Null island", a marker that is no land."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; give a shapefile, or a zip of one")
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = geopandas.read_file(path)
    except Exception as error:  # pyogrio's errors have no common base.
        raise InputError(f"cannot read {path}: {brief(error, 140)}; give a shapefile") from error
    if "featurecla" in frame:
        frame = frame[frame["featurecla"] != "Null island"]  # Keeps records with no attributes.
    shapes = frame.geometry.to_crs(4326) if frame.crs else frame.geometry
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shapes.to_numpy())))
    polygons = parts[shapely.get_type_id(parts) == shapely.GeometryType.POLYGON]
    if not len(polygons):
        raise InputError(f"{path} holds no polygons; give Natural Earth's land or lakes")
    return polygons


def inside(polygons: np.ndarray, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Point in polygon. A point on the map's edge is moved just inside it."""
    x, y = lon.clip(_NUDGE_DEG - 180, 180 - _NUDGE_DEG), lat.clip(_NUDGE_DEG - 90, 90 - _NUDGE_DEG)
    found = np.zeros(len(x), dtype=bool)
    found[shapely.STRtree(shapely.points(x, y)).query(polygons, predicate="contains")[1]] = True
    return found


def _burn(polygons: np.ndarray, transform: rasterio.Affine) -> np.ndarray:
    lat = 90 - KEY_STEP_DEG * np.arange(round(180 / KEY_STEP_DEG) + 1)
    lon = KEY_STEP_DEG * np.arange(round(360 / KEY_STEP_DEG)) - 180
    burnt = rasterio.features.rasterize(
        polygons, (len(lat), len(lon)), transform=transform, dtype="uint8"
    )
    # Polygons are cut at 180° and 90° S, and pixels centred on a cut would burn as water.
    burnt[:, 0] = inside(polygons, lat=lat, lon=np.full(len(lat), -180.0))
    for row in (0, -1):
        burnt[row] = inside(polygons, lat=np.full(len(lon), lat[row]), lon=lon)
    return burnt


def _write(path: Path, values: np.ndarray, **profile: Any) -> None:
    height, width = values.shape
    profile |= {"driver": "GTiff", "count": 1, "compress": "deflate", "zlevel": 9}
    with (
        replacing(path) as temporary,
        rasterio.open(
            temporary, "w", height=height, width=width, dtype=values.dtype, **profile
        ) as out,
    ):
        out.write(values, 1)


def build_earth(land: Path, lakes: Path | None, target: Path) -> None:
    step = KEY_STEP_DEG
    transform = rasterio.transform.from_origin(-180 - step / 2, 90 + step / 2, step, step)
    lake_polygons = None if lakes is None else read_polygons(lakes)
    classes = _burn(read_polygons(land), transform)
    if lake_polygons is not None:
        classes[(classes == LAND) & (_burn(lake_polygons, transform) == 1)] = LAKE
    _write(target, classes, crs="EPSG:4326", transform=transform, nbits=2, tiled=True)


def write_key_csv(key: EarthKey, grid: Grid, target: Path) -> None:
    where = {"lat": grid.lat, "lon": grid.lon}
    classes = key.classes(**where)
    flags = {
        "land": classes != WATER,
        "lake": classes == LAKE,
        "coast": key.coast(Lattice.of_grid(grid), **where, lakes="land"),
    }
    table = pd.DataFrame(where | {name: flag.astype(int) for name, flag in flags.items()})
    write_text(target, table.to_csv(index=False, float_format="%.10g", lineterminator="\n"))


def build_heights(body: str, source: Path, target: Path) -> None:
    """Each pixel is the mean of its cell in `source`, to the metre."""
    step = HEIGHT_STEP_DEG
    grid, surface = Grid(step_deg=step), Surface(source, body)
    surface.heights_m(lat=grid.lat, lon=grid.lon)  # Refuses gaps and impossible values.
    _write(
        target,
        np.rint(surface.raster.cell_means(Lattice.of_grid(grid))).astype(np.int16),
        crs=f"+proj=longlat +R={RADIUS_M[body]} +no_defs",
        transform=rasterio.transform.from_origin(-180, 90, step, step),
        predictor=2,
        blockysize=60,
    )
