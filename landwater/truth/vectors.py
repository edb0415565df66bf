"""Features and their attributes, from a table of points or any vector file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from landwater.errors import InputError, some
from landwater.geo.grid import DECIMALS, MAX_POINTS, format_place, point_ids, wrap_lon
from landwater.importers.table import coordinates, read_table
from landwater.store.fields import Fields
from landwater.truth.layers import Layer, is_vector, read_layer

_TABLES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet")


@dataclass(frozen=True)
class Points:
    """In file order. Longitudes are in [-180, 180), and `attributes` has a row for each point."""

    where: dict[str, np.ndarray]
    attributes: Fields
    files: list[Path]
    radius_m: float | None = None


class PointValues:
    """A number at each listed point, or NaN, and none between them. `show` writes one."""

    box, unit = None, ""

    def __init__(self, points: Points, values: np.ndarray, show: Callable[[float], str]) -> None:
        self.files = points.files
        self.points: dict[str, np.ndarray] | None = points.where
        known = pd.Series(values, point_ids(**points.where)).dropna()
        self._by_id = known[~known.index.duplicated()]
        first = self.values(**points.where)
        for i in np.flatnonzero(~np.isnan(values) & (values != first)):
            place = format_place(lat=points.where["lat"][i], lon=points.where["lon"][i])
            raise InputError(
                f"{points.attributes.path}: {place} is there twice with different values, both "
                f"{show(first[i])} and {show(values[i])}; keep one"
            )

    def values(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        ids = point_ids(lat=lat, lon=lon)
        return self._by_id.reindex(ids.ravel()).to_numpy().reshape(ids.shape)


def has_columns(path: Path) -> bool:
    """Whether a file is a table or a vector file. Any other truth is read as a raster."""
    return path.suffix.lower() in _TABLES or is_vector(path)


def choose_column(path: Path, table: pd.DataFrame, column: str | None, holding: str) -> str:
    """Find the title of `column` in any letter case, or else of the only column that is filled."""
    titles = list(table.columns)
    if not titles:
        raise InputError(f"{path} has no column of {holding}; add one")
    if column is None:
        matches = [title for title in titles if (table[title].fillna("") != "").any()]
    else:
        alike = [title for title in titles if title.casefold() == column.strip().casefold()]
        matches = [column] if column in titles else alike
    if len(matches) != 1:
        problem = "has several columns" if column is None else f"has no column {column!r}"
        raise InputError(f"{path} {problem}; set column to one of: {some(titles, 100)}")
    return str(matches[0])


def read_points(path: Path) -> dict[str, np.ndarray]:
    """`lat` and `lon`, in file order."""
    return open_points(Path(path)).where


def open_points(path: Path, layer: str | None = None) -> Points:
    if is_vector(path):
        return layer_points(path, read_layer(path, ("Point",), layer))
    if layer:
        raise InputError(f"{path.name} has no layers; leave out layer")
    fields = read_table(path, max_rows=MAX_POINTS, answers=False)
    others = replace(fields, text=fields.text.drop(columns=["lat", "lon"]))
    return Points(coordinates(fields), others, [path])


def layer_points(path: Path, layer: Layer) -> Points:
    shapes = layer.features.geometry.to_numpy()
    kinds = shapely.GeometryType.POINT, shapely.GeometryType.MULTIPOINT
    if (bad := ~np.isin(shapely.get_type_id(shapes), kinds) | shapely.is_empty(shapes)).any():
        raise InputError(
            f"{path}: feature {bad.argmax() + 1} is not a point; give a file of points alone"
        )
    xy, rows = shapely.get_coordinates(shapes, return_index=True)
    if len(xy) > MAX_POINTS:
        raise InputError(f"{path} is over the limit of {MAX_POINTS:,} points; split or thin it")
    lon, lat = xy.T
    if layer.projection:
        lon, lat = layer.projection.transform(lon, lat, direction="INVERSE")
    if (bad := ~np.isfinite(lon + lat)).any():
        raise InputError(
            f"{path}: feature {rows[bad][0] + 1} is not on the globe; check the file's CRS"
        )
    where = {"lat": np.round(lat.clip(-90, 90), DECIMALS) + 0.0, "lon": wrap_lon(lon)}
    cells = layer.attributes.iloc[rows].set_axis(np.arange(len(rows)) + 1)
    return Points(where, Fields(path, cells, "point"), layer.files, layer.radius_m)
