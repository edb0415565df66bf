"""The value of a quantity at any point, from a user's raster or list of points."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from landwater.errors import InputError
from landwater.importers.table import read_quantity
from landwater.store.fields import Fields
from landwater.truth.identity import require_radius
from landwater.truth.raster import Raster
from landwater.truth.vectors import PointValues, choose_column, has_columns, open_points

Range = tuple[float, float] | None
# What data sets commonly write for "no data".
_FILL_VALUES = (-999_999, -99_999, -32_768, -32_767, -9999, -999, -999.9, 9999, 32_767, 65_535)
_HUGE = 1e19  # Past this, a value can only be a fill value such as 1e20 or -3.4e38.
_UNDECLARED = ("", "n/a", "unk", "unknown", "none")
_SAMPLE_SIZE = 400  # Rows and columns.


def open_numbers(
    path: Path, *, world: str, possible: Range, column: str | None, layer: str | None
) -> "RasterNumbers | PointValues":
    """Open a raster or points. Values outside the `possible` range count as no data."""
    if has_columns(path):
        points = open_points(path, layer)
        require_radius(path.name, points.radius_m, world, allow_earths=True)
        values = _column_values(points.attributes, column)
        _check_values(path.name, values, possible)
        return PointValues(points, _masked(values, possible), "{:.15g}".format)
    if column:
        raise InputError(
            f"{path.name} is read as a raster, which has no columns; "
            "leave out column, or name a NetCDF variable with layer"
        )
    return RasterNumbers(path, world, possible, layer)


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
        require_radius(self.name, self.radius_m, world, allow_earths=True)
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


def _column_values(fields: Fields, column: str | None) -> np.ndarray:
    """Read the named column, or else the only one with numbers. An empty cell is NaN."""
    text = fields.text.astype("string").fillna("")
    if column is None:
        numeric = [name for name in text if text[name].str.match(r"\s*[-+−.]?\d").any()]
        text = text[numeric or list(text)]
    name = choose_column(fields.path, text, column, "numbers")
    return read_quantity(replace(fields, text=text), name, np.inf)
