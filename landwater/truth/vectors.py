"""Points and their attributes, from a CSV or any vector file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from landwater.errors import InputError, some
from landwater.geo.grid import DECIMALS, wrap_lon
from landwater.importers.table import coordinates, read_table
from landwater.truth.layers import Layer, is_vector, read_layer

MAX_POINTS = 1_036_800
_TABLES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet")


@dataclass(frozen=True)
class Points:
    """In file order. Longitudes are in [-180, 180), and `attributes` has a row for each point."""

    lat: np.ndarray
    lon: np.ndarray
    attributes: pd.DataFrame
    files: list[Path]


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES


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
    path = Path(path)
    if is_vector(path):
        points = layer_points(path, read_layer(path, ("Point",)))
    else:
        points = table_points(path)
    return {"lat": points.lat, "lon": points.lon}


def table_points(path: Path) -> Points:
    fields = read_table(path, max_rows=MAX_POINTS, answers=False)
    others = fields.text.drop(columns=["lat", "lon"])
    return Points(**coordinates(fields), attributes=others, files=[path])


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
    others = attributes(layer).iloc[rows]
    return Points(np.round(lat.clip(-90, 90), DECIMALS) + 0.0, wrap_lon(lon), others, layer.files)


def attributes(layer: Layer) -> pd.DataFrame:
    return pd.DataFrame(layer.features.drop(columns=layer.features.geometry.name))
