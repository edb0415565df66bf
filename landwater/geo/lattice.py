"""The regular grid that a table of answers lies on, whoever made it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from landwater.geo.grid import DECIMALS, FINEST_STEP_DEG, Grid, format_deg, point_ids, wrap_lon
from landwater.geo.regions import GLOBE, Region

_SLACK = 1e-3  # Of a step: other people round their coordinates.


@dataclass(frozen=True)
class Lattice:
    """Points at `north - row * lat_step` and `west + column * lon_step`, in degrees.

    `north` and `west` place the lattice on the globe. Its rows and columns are those in `window`.
    """

    north: float
    west: float
    lat_step: float
    lon_step: float
    window: Region = GLOBE

    @classmethod
    def of_grid(cls, grid: Grid) -> Self:
        step = grid.step_deg
        return cls(90 - step / 2, step / 2 - 180, step, step, grid.region or GLOBE).thinned(
            grid.stride
        )

    @classmethod
    def infer(cls, *, lat: np.ndarray, lon: np.ndarray) -> Self | None:
        """The lattice that the points fill or are a sample of, if one is coarse enough."""
        rows, columns = np.unique(lat), np.unique(lon)
        lat_step, lon_step = _even_step(rows), _even_step(columns)
        if not (lat_step and lon_step and len(rows) * len(columns) == len(lat)):
            gaps = np.concatenate([np.diff(rows), np.diff(columns), [360]])
            units = np.gcd.reduce(np.rint(gaps * 10**DECIMALS).astype(np.int64))
            lat_step = lon_step = min(180, int(units) / 10**DECIMALS)
        if min(lat_step, lon_step) < FINEST_STEP_DEG:
            return None
        north = rows[-1] + lat_step * math.floor((90 - rows[-1]) / lat_step + _SLACK)
        west = columns[0] - lon_step * math.floor((columns[0] + 180) / lon_step + _SLACK)
        return cls(float(north), float(west), lat_step, lon_step)

    @classmethod
    def around(cls, *, lat: np.ndarray, lon: np.ndarray) -> Self | None:
        """The global lattice of centres or corners with one of the points in nearly every cell."""
        fewest = max(4, math.isqrt(len(lat) // 2))
        for rows in range(fewest, min(math.isqrt(int(len(lat) / 1.8)), 720) + 1):
            step = 180 / rows
            for inset in (step / 2, 0):
                lattice = cls(90 - inset, inset - 180, step, step)
                if len(np.unique(point_ids(**lattice.nearest(lat=lat, lon=lon)))) == len(lat):
                    return lattice
        return None

    def nearest(self, *, lat: np.ndarray, lon: np.ndarray) -> dict[str, np.ndarray]:
        """The lattice's point in each point's cell."""
        row = np.rint((self.north - lat) / self.lat_step).clip(0, len(self.lat) - 1)
        column = np.rint((lon - self.west) / self.lon_step)
        return {
            "lat": np.round(self.north - row * self.lat_step, DECIMALS) + 0.0,
            "lon": wrap_lon(self.west + column * self.lon_step),
        }

    def thinned(self, stride: int) -> Self:
        return replace(self, lat_step=self.lat_step * stride, lon_step=self.lon_step * stride)

    @property
    def lat(self) -> np.ndarray:
        count = math.floor((self.north + 90) / self.lat_step + _SLACK) + 1
        lat = np.round(self.north - self.lat_step * np.arange(count), DECIMALS)
        slack = _SLACK * self.lat_step
        return lat[(self.window.south - slack <= lat) & (lat <= self.window.north + slack)]

    @property
    def lon(self) -> np.ndarray:
        """Rising, and so past 180 where the window crosses it."""
        count = math.ceil((180 - self.west) / self.lon_step - _SLACK)
        lon = np.sort(self._unwrap(self.west + self.lon_step * np.arange(count)))
        return lon[lon <= self.window.east + _SLACK * self.lon_step]

    def _unwrap(self, lon: np.ndarray) -> np.ndarray:
        slack = _SLACK * self.lon_step
        return np.round(lon + 360 * (lon < self.window.west - slack), DECIMALS)

    @property
    def where(self) -> dict[str, np.ndarray]:
        lat, lon = np.meshgrid(self.lat, wrap_lon(self.lon), indexing="ij")
        return {"lat": lat.ravel(), "lon": lon.ravel()}

    @property
    def size(self) -> int:
        return len(self.lat) * len(self.lon)

    @property
    def label(self) -> str:
        steps = dict.fromkeys([format_deg(self.lat_step), format_deg(self.lon_step)])
        return " × ".join(f"{step}°" for step in steps)

    @property
    def is_centred(self) -> bool:
        """Whether the points are cell centres, as those of `--step` are."""
        off = (90 - self.north) / self.lat_step - 0.5, (self.west + 180) / self.lon_step - 0.5
        return max(map(abs, off)) < _SLACK

    def cells(self, *, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of each point."""
        return (
            np.rint((self.lat[0] - lat) / self.lat_step).astype(int),
            np.searchsorted(self.lon, self._unwrap(lon) - self.lon_step / 4),
        )

    def on_stride(self, stride: int, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """Which points are on every `stride`-th row and column from the globe's north-west."""
        row, column = replace(self, window=GLOBE).cells(lat=lat, lon=lon)
        return (row % stride == 0) & (column % stride == 0)

    def image(self, values: np.ndarray, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """(rows, columns, ...) with NaN where there is no point."""
        image = np.full((len(self.lat), len(self.lon), *values.shape[1:]), np.nan)
        image[self.cells(lat=lat, lon=lon)] = values
        return image


def _even_step(values: np.ndarray) -> float:
    """The spacing of sorted values if it is even, else 0."""
    if len(values) < 2:
        return 0
    step = float(values[-1] - values[0]) / (len(values) - 1)
    return step if np.abs(np.diff(values) - step).max() < _SLACK * step else 0
