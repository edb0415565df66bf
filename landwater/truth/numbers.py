"""The value of a quantity at any point, from a user's raster or list of points."""

from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from landwater.errors import InputError, brief
from landwater.geo.grid import format_place, point_ids
from landwater.geo.regions import Region
from landwater.geo.worlds import EARTH, world_of_radius
from landwater.store.fields import is_gap, to_number
from landwater.truth.identity import require_radius
from landwater.truth.layers import is_vector, read_layer
from landwater.truth.raster import Raster
from landwater.truth.vectors import Points, choose_column, is_table, layer_points, table_points

Range = tuple[float, float] | None
# What data sets commonly write for "no data".
_FILL_VALUES = (-999_999, -99_999, -32_768, -32_767, -9999, -999, -999.9, 9999, 32_767, 65_535)
_HUGE = 1e19  # Past this, a value can only be a fill value such as 1e20 or -3.4e38.
_UNDECLARED = ("", "n/a", "unk", "unknown", "none")
_SAMPLE_SIZE = 400  # Rows and columns.


class NumberMap(Protocol):
    files: list[Path]  # What to hash.
    points: dict[str, np.ndarray] | None  # `lat` and `lon` in file order, for a truth of points.
    unit: str  # Empty unless the file declares one.

    @property
    def box(self) -> Region | None:
        """What a regional raster covers."""

    def values(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """NaN where there is no data. The arguments broadcast."""


def open_numbers(
    path: Path, *, world: str, possible: Range, column: str | None, layer: str | None
) -> NumberMap:
    """Open a raster or points. Values outside the `possible` range count as no data."""
    if is_table(path):
        if layer:
            raise InputError(f"{path.name} has no layers; leave out layer")
        return PointNumbers(path, table_points(path), column, possible)
    if is_vector(path):
        shapes = read_layer(path, ("Point",), layer)
        _require_world(path.name, shapes.radius_m, world)
        return PointNumbers(path, layer_points(path, shapes), column, possible)
    if column:
        raise InputError(
            f"{path.name} is read as a raster, which has no columns; "
            "leave out column, or name a NetCDF variable with layer"
        )
    return RasterNumbers(path, world, possible, layer)


def _require_world(name: str, radius_m: float | None, world: str) -> None:
    """Many tools label any grid of degrees with the Earth's CRS, so that one proves nothing."""
    if radius_m and world_of_radius(radius_m) != EARTH:
        require_radius(name, radius_m, world)


def _masked(values: np.ndarray, possible: Range) -> np.ndarray:
    low, high = possible or (-_HUGE, _HUGE)
    return np.where((values < low) | (values > high), np.nan, values)


def _check_values(name: str, values: np.ndarray, possible: Range) -> None:
    """Refuse values that suggest an undeclared no-data value, or another unit than the range's."""
    values = np.unique(values[np.abs(values) < _HUGE])
    if possible is None:
        for end in (*values[:1], *values[-1:]):
            if np.isclose(end, _FILL_VALUES, rtol=1e-7).any():
                raise InputError(
                    f"{name} holds {end:g}, which often stands for no data; set range = [lowest, "
                    "highest] in [number], so that values outside it are left out"
                )
    elif np.isnan(_masked(values, possible)).sum() > 2:  # One or two are fill values.
        raise InputError(
            f"{name} has values from {values[0]:g} to {values[-1]:g}, where range in [number] is "
            f"{possible[0]:g} to {possible[1]:g}; check the file's unit, or widen the range"
        )


class RasterNumbers(Raster):
    """A global or regional raster, interpolated among the pixels that have data."""

    points: dict[str, np.ndarray] | None = None

    def __init__(self, path: Path, world: str, possible: Range, variable: str | None) -> None:
        super().__init__(path, regional=True, variable=variable)
        _require_world(self.name, self.radius_m, world)
        self.unit = "" if self.unit.strip().lower() in _UNDECLARED else self.unit
        self._possible: Range = None
        lat, lon = (np.linspace(*axis.edges, _SAMPLE_SIZE) for axis in (self._rows, self._columns))
        _check_values(self.name, self.nearest(lat=lat[:, None], lon=lon[None, :]), possible)
        self._possible = possible

    def _values(self, counts: np.ndarray, masked: np.ndarray) -> np.ndarray:
        return _masked(super()._values(counts, masked), self._possible)

    def values(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        has_data = ~np.isnan(self.nearest(lat=lat, lon=lon))
        return np.where(has_data, self.bilinear(lat=lat, lon=lon, skip_gaps=True), np.nan)


class PointNumbers:
    """Values at listed points, and none between them."""

    box: Region | None = None
    unit = ""

    def __init__(self, path: Path, points: Points, column: str | None, possible: Range) -> None:
        self.files = points.files
        self.points: dict[str, np.ndarray] | None = {"lat": points.lat, "lon": points.lon}
        values = _column_values(path, points, column)
        _check_values(path.name, values, possible)
        ids = point_ids(lat=points.lat, lon=points.lon)
        known = pd.Series(_masked(values, possible), ids).dropna()
        self._by_id = known[~known.index.duplicated()]
        if (differs := known.to_numpy() != self._by_id[known.index].to_numpy()).any():
            row = (ids == known.index[differs][0]).argmax()
            place = format_place(lat=points.lat[row], lon=points.lon[row])
            raise InputError(f"{path}: {place} is there twice with different values; keep one")

    def values(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        ids = point_ids(lat=lat, lon=lon)
        return self._by_id.reindex(ids.ravel()).to_numpy().reshape(ids.shape)


def _column_values(path: Path, points: Points, column: str | None) -> np.ndarray:
    """Read the named column, or else the only one with numbers. An empty cell is NaN."""
    text = points.attributes.astype("string").fillna("")
    if column is None:
        numeric = [name for name in text if text[name].str.match(r"\s*[-+−.]?\d").any()]
        text = text[numeric or list(text)]
    name = choose_column(path, text, column, "numbers")
    cells = [cell.strip().replace("−", "-") for cell in text[name]]
    marked = pd.Series([cell for cell in cells if "," in cell], dtype="string")
    if len(marked) and marked.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?").all():
        raise InputError(
            f"{path}: the comma in {name} {marked[0]!r} may stand for thousands or decimals; "
            "write the column with decimal points and no mark for thousands"
        )
    if len(marked) and not any("." in cell for cell in cells):
        cells = [cell.replace(",", ".") for cell in cells]
    values = np.fromiter(map(to_number, cells), float, len(cells))
    for row in np.flatnonzero(np.isnan(values)):
        if not is_gap(cells[row]):
            place = format_place(lat=points.lat[row], lon=points.lon[row])
            raise InputError(
                f"{path}: {name} is {brief(repr(cells[row]), 40)} at {place}, which is not a "
                "number; correct it, or leave it empty"
            )
    return values
