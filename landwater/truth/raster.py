"""One reader for every raster: placed on the globe, scaled, and read whole or, if large, by row."""

import math
import re
import warnings
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio.enums import MaskFlags
from rasterio.windows import Window

from landwater.errors import InputError, brief, some
from landwater.geo.lattice import Lattice
from landwater.geo.regions import Region
from landwater.truth.placement import declared_axes, global_axes, radius_m

DATA = Path(__file__).with_name("data")
_STRIP_ROWS = 128
_CACHE_BYTES = 128 * 2**20  # GDAL would otherwise keep blocks in up to 5% of the memory.
_IN_MEMORY_BYTES = 64 * 2**20
_LABEL_BYTES = 2**20
_IMAGE = re.compile(r'(?ims)^[ \t]*OBJECT\s*=\s*"?IMAGE\b(.*?)^[ \t]*END_OBJECT')
_UNIT = re.compile(r"""(?im)^[ \t]*UNITS?\s*=\s*["'<]?([\w/ ]+?)\s*(["'>]|/\*|$)""")


class Raster:
    """Values are `count * scale + offset`, and NaN where the file declares no data.

    A `regional` raster may cover part of the globe, and has no `cell_means`.
    A value in `data` is data even if it is the file's no-data value. `variable` chooses
    among those of a NetCDF file.
    """

    def __init__(
        self,
        path: Path,
        *,
        regional: bool = False,
        data: Container[float] = (),
        variable: str | None = None,
    ) -> None:
        self.name = path.name
        with self._reading(), warnings.catch_warnings(action="ignore"):
            self._file = file = _open(path, variable)
        if file.count != 1:
            raise InputError(f"{self.name} has {file.count} bands; give a raster with one")
        self.files = [Path(name) for name in file.files]
        self.tags = {key.lower(): text for key, text in (file.tags() | file.tags(1)).items()}
        self.radius_m = radius_m(file.crs)
        self.unit = file.units[0] or self.tags.get("units") or self.tags.get("unit") or ""
        if file.driver == "PDS":
            self.unit = self.unit or _label_unit(path)
        self.scale, self.offset = file.scales[0], file.offsets[0]
        self._nodata = None if file.nodata in data else file.nodata
        self._has_mask = MaskFlags.per_dataset in file.mask_flag_enums[0]
        rows, columns = declared_axes(file, self.name)
        whole = global_axes(rows, columns, is_pds=file.driver == "PDS")
        if not whole and not regional:
            raise InputError(
                "{} is not global: it covers longitudes {:.5g} to {:.5g} and latitudes {:.5g} to "
                "{:.5g}; give a raster of the whole body".format(
                    self.name, *columns.edges, *rows.edges
                )
            )
        self._is_global = whole is not None
        self._rows, self._columns = whole or (rows, columns)

    @property
    def box(self) -> Region | None:
        """What a regional raster covers."""
        if self._is_global:
            return None
        (south, north), (west, east) = self._rows.edges, self._columns.edges
        start = (west + 180) % 360 - 180
        end = start + min(east - west, 360)
        return Region.model_construct(
            west=start, south=max(south, -90), east=end, north=min(north, 90)
        )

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

    @cached_property
    def _in_memory(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Every row, unless the raster is too large to hold."""
        rows, columns = self._file.shape
        if rows * columns * np.dtype(self._file.dtypes[0]).itemsize > _IN_MEMORY_BYTES:
            return None
        with self._reading():
            return self._read_file(0, rows)

    def _read_file(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        window = Window(0, start, self._columns.count, stop - start)
        counts = self._file.read(1, window=window)
        if self._has_mask:
            return counts, self._file.read_masks(1, window=window) == 0
        return counts, np.broadcast_to(False, counts.shape)

    def _read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Some rows' counts, and whether the file's mask hides each."""
        if whole := self._in_memory:
            return whole[0][start:stop], whole[1][start:stop]
        with self._reading():
            return self._read_file(start, stop)

    def _values(self, counts: np.ndarray, masked: np.ndarray) -> np.ndarray:
        values = counts.astype(float) * self.scale + self.offset
        values[masked if self._nodata is None else masked | (counts == self._nodata)] = np.nan
        return values

    def _pixels(self, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        """The arguments broadcast. Rows are clamped at the poles and columns wrap."""
        shape = np.broadcast_shapes(row.shape, column.shape)
        row = np.atleast_1d(row).astype(int).clip(0, self._rows.count - 1)
        column = column.astype(int) % self._columns.count
        return self._values(*self._counts(row, column)).reshape(shape)

    def _counts(self, row: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some pixels' counts, and whether the file's mask hides each."""
        if whole := self._in_memory:
            return whole[0][row, column], whole[1][row, column]
        row, column = np.broadcast_arrays(row, column)
        shape, row, column = row.shape, row.ravel(), column.ravel()
        counts, masked = np.empty(len(row), self._file.dtypes[0]), np.empty(len(row), bool)
        order = np.argsort(row, kind="stable")
        needed, starts = np.unique(row[order], return_index=True)
        for number, points in zip(needed.tolist(), np.split(order, starts[1:]), strict=False):
            line = self._read(number, number + 1)
            counts[points], masked[points] = (part[0, column[points]] for part in line)
        return counts.reshape(shape), masked.reshape(shape)

    def _unwrapped(self, lon: np.ndarray) -> np.ndarray:
        """Count longitudes eastwards from a regional raster's western edge."""
        west = self._columns.edges[0]
        return lon if self._is_global else west + np.round(lon - west, 9) % 360

    def nearest(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """NaN outside a regional raster."""
        lon = self._unwrapped(lon)
        row, column = (
            np.floor(self._rows.index(lat) + 0.5),
            np.floor(self._columns.index(lon) + 0.5),
        )
        if self._is_global:
            return self._pixels(row, column)
        row, column = np.broadcast_arrays(row, column)
        south, north = self._rows.edges
        inside = (lat >= south) & (lat <= north) & (lon <= self._columns.edges[1])
        values = np.full(inside.shape, np.nan)
        values[inside] = self._pixels(row[inside], column[inside].clip(0, self._columns.count - 1))
        return values

    def distinct(self, *, most: int) -> np.ndarray:
        """The values that occur, sorted. Reading stops once there are more than `most`."""
        values = np.empty(0)
        for start in range(0, self._rows.count, _STRIP_ROWS):
            counts, masked = self._read(start, min(start + _STRIP_ROWS, self._rows.count))
            counts = pd.unique(counts[~masked] if self._has_mask else counts.ravel())
            values = np.union1d(values, self._values(counts, np.zeros(len(counts), bool)))
            if len(values) > most + 1:
                break
        return values[~np.isnan(values)]

    def bilinear(self, *, lat: np.ndarray, lon: np.ndarray, skip_gaps: bool = False) -> np.ndarray:
        """Interpolate among four pixels. One with no data gives NaN, unless `skip_gaps`."""
        row, column = self._rows.index(lat), self._columns.index(self._unwrapped(lon))
        if not self._is_global:
            column = column.clip(0, self._columns.count - 1)
        row, column = np.broadcast_arrays(row, column)
        top, left = np.floor(row), np.floor(column)
        y, x = row - top, column - left
        corners = self._pixels(
            np.stack([top, top, top + 1, top + 1]), np.stack([left, left + 1, left, left + 1])
        )
        weights = np.stack([(1 - y) * (1 - x), (1 - y) * x, y * (1 - x), y * x])
        if not skip_gaps:
            return np.where(weights > 0, corners * weights, 0).sum(axis=0)
        # Offsets from the nearest pixel are blended, so that equal pixels give exactly their value.
        nearest = np.take_along_axis(corners, ((y >= 0.5) * 2 + (x >= 0.5))[None], 0)[0]
        weights[np.isnan(corners)] = 0
        offsets = np.nansum((corners - nearest) * weights, axis=0)
        return nearest + offsets / weights.sum(axis=0).clip(min=1e-9)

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
                values = self._values(*self._read(start, start + len(rows)))
                known = ~np.isnan(values)
                values[~known] = 0
                sums += area @ values, area @ known
            total, weight = (
                np.diff(np.interp(within, np.arange(period + 1), run) + turns * run[-1], axis=0)[0]
                for run in np.pad(sums.cumsum(axis=1), ((0, 0), (1, 0)))
            )
            means[i] = total / np.where(weight > 0, weight, np.nan)
        return means


def _open(path: Path, variable: str | None) -> rasterio.DatasetReader:
    """Open the raster, or the variable of a NetCDF file that is named or is its only map."""
    file = rasterio.open(path)
    parts = [file] if file.count else list(map(rasterio.open, file.subdatasets))
    # Other variables, such as the bounds of the cells, have no place on the globe.
    parts = [part for part in parts if not part.transform.is_identity] or parts
    names = [part.tags(1).get("NETCDF_VARNAME") or part.name.rpartition(":")[2] for part in parts]
    if not parts:
        raise InputError(f"{path.name} holds no raster; check that it is the right file")
    if variable is None and len(parts) > 1:
        raise InputError(
            f"{path.name} has {len(parts)} variables: {some(names, 20)}; choose one with layer in "
            "a task file's [truth], or save it as a file of its own"
        )
    if variable is None:
        return parts[0]
    if file.count and "NETCDF_VARNAME" not in file.tags(1):
        raise InputError(f"{path.name} has no layers; leave out layer")
    alike = [name for name in names if name.casefold() == variable.casefold()]
    if not alike:
        raise InputError(f"{path.name} has no variable {variable!r}; use one of: {some(names, 20)}")
    return parts[names.index(variable if variable in names else alike[0])]


def _label_unit(path: Path) -> str:
    """GDAL does not pass on the UNIT of a PDS label's image."""
    with path.open("rb") as file:
        label = file.read(_LABEL_BYTES).decode("latin-1")
    image = _IMAGE.search(label)
    unit = image and _UNIT.search(image[1])
    return unit[1] if unit else ""
