"""One reader for every global raster: placed on the globe, scaled, and read in windows."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from landwater.errors import InputError, brief
from landwater.geo.lattice import Lattice

DATA = Path(__file__).with_name("data")
_STRIP_ROWS = 128
_CACHE_BYTES = 128 * 2**20  # GDAL would otherwise keep blocks in up to 5% of the memory.
_METRES = {"": 1, "m": 1, "meter": 1, "metre": 1, "km": 1000, "kilometer": 1000, "kilometre": 1000}


@dataclass(frozen=True)
class _Axis:
    """`count` pixels whose centres are at `first + i * step` degrees."""

    first: float
    step: float
    count: int

    def index(self, degrees: np.ndarray) -> np.ndarray:
        return np.round((degrees - self.first) / self.step, 9)


class Raster:
    """Values are NaN where there is no data. An offset that is a body's radius is left out."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        with self._reading(), warnings.catch_warnings(action="ignore"):
            self._file = file = rasterio.open(path)
        if file.count != 1:
            raise InputError(f"{self.name} has {file.count} bands; give a raster with one")
        self.files = [Path(name) for name in file.files]
        self.radius_m = _radius_m(file.crs) if file.crs else None
        self._rows, self._columns = self._place()
        unit = (file.units[0] or "").lower().removesuffix("s")
        if unit not in _METRES:
            raise InputError(f"{self.name} is in {unit!r}; give a raster in metres or kilometres")
        self._scale, offset = file.scales[0] * _METRES[unit], file.offsets[0] * _METRES[unit]
        self.holds_radii = abs(offset) > 1e6
        self._offset = 0 if self.holds_radii else offset

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
                yield
        except rasterio.RasterioIOError as error:
            raise InputError(
                f"cannot read {self.name} as a raster: {brief(error.__cause__ or error, 140)}; "
                "give a whole GeoTIFF, or a PDS label with its image beside it"
            ) from error

    def _place(self) -> tuple[_Axis, _Axis]:
        file, affine = self._file, self._file.transform
        crs = file.crs.to_dict() if file.crs else {"proj": "longlat"}
        if (
            affine.is_identity
            or affine.b
            or affine.d
            or affine.a < 0
            or (crs.get("proj") not in ("longlat", "eqc"))
        ):
            raise InputError(
                f"{self.name} is not placed on a latitude and longitude grid; "
                "reproject it, for example with gdalwarp"
            )
        x_deg = y_deg = 1.0
        if crs["proj"] == "eqc" and self.radius_m:
            y_deg = math.degrees(file.crs.linear_units_factor[1] / self.radius_m)
            x_deg = y_deg / math.cos(math.radians(float(crs.get("lat_ts", 0))))
        west = (affine.c - crs.get("x_0", 0)) * x_deg + crs.get("lon_0", 0)
        top = (affine.f - crs.get("y_0", 0)) * y_deg + crs.get("lat_0", 0)
        across, down = affine.a * x_deg, affine.e * y_deg
        # Pixels either tile the globe, or are centred on its edges and so number one more.
        period, gaps = round(360 / across), round(180 / abs(down))
        # GDAL places some PDS labels, MOLA's among them, a pixel off.
        slack = 1.5 if file.driver == "PDS" else 0.1
        if not (
            file.width - period in (0, 1)
            and file.height - gaps in (0, 1)
            and abs(360 / across - period) < 0.3
            and abs(top / down + file.height / 2) < slack
        ):
            raise InputError(
                f"{self.name} is not global: it covers longitudes {west:.5g} to "
                f"{west + file.width * across:.5g} and latitudes {top + file.height * down:.5g} to "
                f"{top:.5g}; give a raster of the whole body"
            )
        across, down = 360 / period, math.copysign(180 / gaps, down)
        first = west + across / 2
        usual = 180 * round(first / 180) + (across / 2 if file.width == period else 0)
        if abs(first - usual) < slack * across:
            first = usual
        return _Axis(-down * (file.height - 1) / 2, down, file.height), _Axis(first, across, period)

    def _read(self, start: int, stop: int) -> np.ndarray:
        with self._reading():
            return self._file.read(1, window=Window(0, start, self._columns.count, stop - start))

    def _values(self, counts: np.ndarray) -> np.ndarray:
        values = counts.astype(float) * self._scale + self._offset
        if self._file.nodata is not None:
            values[counts == self._file.nodata] = np.nan
        return values

    def _pixels(self, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        """Rows are clamped at the poles and columns wrap. Only the rows needed are read."""
        shape = row.shape
        row = row.ravel().astype(int).clip(0, self._rows.count - 1)
        column = column.ravel().astype(int) % self._columns.count
        counts = np.empty(len(row), self._file.dtypes[0])
        order = np.argsort(row, kind="stable")
        needed, starts = np.unique(row[order], return_index=True)
        for number, points in zip(needed.tolist(), np.split(order, starts[1:]), strict=False):
            counts[points] = self._read(number, number + 1)[0, column[points]]
        return self._values(counts).reshape(shape)

    def nearest(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        row, column = np.broadcast_arrays(self._rows.index(lat), self._columns.index(lon))
        return self._pixels(np.floor(row + 0.5), np.floor(column + 0.5))

    def bilinear(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        row, column = np.broadcast_arrays(self._rows.index(lat), self._columns.index(lon))
        top, left = np.floor(row), np.floor(column)
        y, x = row - top, column - left
        corners = self._pixels(
            np.stack([top, top, top + 1, top + 1]), np.stack([left, left + 1, left, left + 1])
        )
        weights = np.stack([(1 - y) * (1 - x), (1 - y) * x, y * (1 - x), y * x])
        return np.where(weights > 0, corners * weights, 0).sum(axis=0)

    def cell_means(self, lattice: Lattice) -> np.ndarray:
        """The area-weighted mean of each cell's pixels, leaving out those with no data."""
        means = np.empty((len(lattice.lat), len(lattice.lon)))
        period = self._columns.count
        sides = np.stack([lattice.lon - lattice.lon_step / 2, lattice.lon + lattice.lon_step / 2])
        turns, within = np.divmod(self._columns.index(sides) + 0.5, period)
        for i, lat in enumerate(lattice.lat):
            edges = self._rows.index(lat + np.array([-0.5, 0.5]) * lattice.lat_step) + 0.5
            low, high = np.sort(edges).clip(0, self._rows.count)
            sums = np.zeros((2, period))  # Of value times area, and of area, in each column.
            for start in range(math.floor(low), math.ceil(high), _STRIP_ROWS):
                rows = np.arange(start, min(start + _STRIP_ROWS, math.ceil(high)))
                area = np.minimum(rows + 1, high) - np.maximum(rows, low)
                area *= np.cos(np.radians(self._rows.first + rows * self._rows.step))
                values = self._values(self._read(start, start + len(rows)))
                known = ~np.isnan(values)
                values[~known] = 0
                sums += area @ values, area @ known
            total, weight = (
                np.diff(np.interp(within, np.arange(period + 1), run) + turns * run[-1], axis=0)[0]
                for run in np.pad(sums.cumsum(axis=1), ((0, 0), (1, 0)))
            )
            means[i] = total / np.where(weight > 0, weight, np.nan)
        return means


def _radius_m(crs: rasterio.CRS) -> float | None:
    terms = crs.to_dict()
    return terms.get("R") or terms.get("a") or (6_378_137 if terms.get("proj") == "eqc" else None)
