"""The worlds, and the points asked on them: cell centres, north to south, then west to east."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from landwater.base.settings import Settings

LAND_WATER = "land-water"
BODIES = ("moon", "mars", "mercury")
RADIUS_M = {LAND_WATER: 6_371_000, "moon": 1_737_400, "mars": 3_396_190, "mercury": 2_439_400}
QUADRANTS = ("NW", "NE", "SW", "SE")
FINEST_STEP_DEG = 0.25
DECIMALS = 6  # Coordinates are equal when they agree to a millionth of a degree.


class Point(NamedTuple):
    lat: float
    lon: float


def format_deg(value: float) -> str:
    """41.0 is `41`, -11.25 is `-11.25`, and zero has no sign."""
    return f"{round(value, DECIMALS) + 0.0:.{DECIMALS}f}".rstrip("0").rstrip(".")


def format_place(*, lat: float, lon: float) -> str:
    return f"latitude {format_deg(lat)}, longitude {format_deg(lon)}"


def wrap_lon(lon: np.ndarray) -> np.ndarray:
    """Longitudes in [-180, 180)."""
    return np.round((np.round(lon, DECIMALS) + 180) % 360 - 180, DECIMALS)


def point_ids(*, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """One integer a place, rising in grid order. Tables are joined on these."""
    unit = 10**DECIMALS
    south = np.rint((90 - lat) * unit).astype(np.int64)
    east = np.rint((wrap_lon(lon) + 180) * unit).astype(np.int64)
    return south * 360 * unit + east


def quadrant_of(*, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """An index into QUADRANTS, or -1 on the equator, 0° or 180°, where a coordinate has no sign."""
    return np.where((lat == 0) | (lon % 180 == 0), -1, 2 * (lat < 0) + (lon > 0))


class Grid(Settings):
    """Every `stride`-th row and column of a `step_deg` grid, or a seeded sample of those."""

    step_deg: float = 2
    stride: int = Field(default=1, ge=1, le=720)
    points: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.step_deg >= FINEST_STEP_DEG:
            raise ValueError(
                f"a step of {self.step_deg:g}° is past the limit of 1,036,800 points; "
                f"use a step of {FINEST_STEP_DEG}° or more"
            )
        rows = 180 / self.step_deg
        if rows < 1 or abs(rows - round(rows)) > 1e-9:
            raise ValueError(
                f"a step of {self.step_deg:g}° does not divide 180; use one such as 1, 2, 5, "
                "10 or 22.5"
            )
        whole = len(self._axis(180)) * len(self._axis(360))
        if self.points and self.points > whole:
            raise ValueError(
                f"this grid has only {whole:,} points, not {self.points:,}; "
                "ask for fewer or use a finer step"
            )
        return self

    def _axis(self, span_deg: int) -> np.ndarray:
        cells = np.arange(0, round(span_deg / self.step_deg), self.stride)
        return np.round((cells + 0.5) * self.step_deg - span_deg / 2, DECIMALS)

    @cached_property
    def _coordinates(self) -> tuple[np.ndarray, np.ndarray]:
        lat, lon = np.meshgrid(0.0 - self._axis(180), self._axis(360), indexing="ij")
        keep: slice | np.ndarray = slice(None)
        if self.points:
            # RandomState's stream is frozen, so a sample is the same under every NumPy.
            keep = np.sort(np.random.RandomState(self.seed).permutation(lat.size)[: self.points])
        return lat.ravel()[keep], lon.ravel()[keep]

    @property
    def lat(self) -> np.ndarray:
        return self._coordinates[0]

    @property
    def lon(self) -> np.ndarray:
        return self._coordinates[1]

    @property
    def size(self) -> int:
        return len(self.lat)

    @property
    def label(self) -> str:
        return (
            f"{format_deg(self.step_deg)}deg"
            + (f"-stride{self.stride}" if self.stride > 1 else "")
            + (f"-{self.points}points" if self.points else "")
            + (f"-seed{self.seed}" if self.seed else "")
        )

    def at(self, indices: np.ndarray) -> list[Point]:
        return list(map(Point, self.lat[indices].tolist(), self.lon[indices].tolist()))

    def find(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """The index of each place in this grid, or -1."""
        own, wanted = point_ids(lat=self.lat, lon=self.lon), point_ids(lat=lat, lon=lon)
        index = np.searchsorted(own, wanted).clip(max=self.size - 1)
        return np.where(own[index] == wanted, index, -1)

    def spread(self, count: int) -> list[Point]:
        """A few points from all over the grid, the same every time."""
        return self.at(np.sort(np.random.RandomState(1).permutation(self.size)[:count]))

    def blocks(self, indices: np.ndarray, *, rows: int) -> list[np.ndarray]:
        """Cut sorted `indices` between rows, into even blocks of about `rows` full rows' worth."""
        if not len(indices):
            return []
        width = len(self._axis(360))
        count = -(-len(indices) // (max(1, min(rows, 8192 // width)) * width))
        south = -self.lat[indices]
        cuts = np.searchsorted(south, south[np.arange(count) * len(indices) // count])
        return [indices[a:b] for a, b in pairwise([*np.unique(cuts), len(indices)])]
