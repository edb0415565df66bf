"""Coordinates, and the grid: cell centres, north to south, then west to east."""

import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from landwater.base.settings import Settings, optional
from landwater.geo.regions import GLOBE, Region

QUADRANTS = ("NW", "NE", "SW", "SE")
FINEST_STEP_DEG = 0.25  # For the whole globe.
MAX_POINTS = 1_036_800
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


def on_sphere(*, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Unit vectors, as (points, 3)."""
    lat, lon = np.radians(lat), np.radians(lon)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def quadrant_of(*, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """An index into QUADRANTS, or -1 on the equator, 0° or 180°, where a coordinate has no sign."""
    return np.where((lat == 0) | (lon % 180 == 0), -1, 2 * (lat < 0) + (lon > 0))


class Grid(Settings):
    """Which points a run asks: every `stride`-th row and column of a `step_deg` grid.

    `at` names a file whose points replace the grid's, and `points` is the size of a seeded sample.
    `lat` and `lon` are the centres within the region's box; `Points` makes the final choice.
    """

    step_deg: float = 2
    stride: int = Field(default=1, ge=1, le=720)
    points: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**32)
    region: Region | None = optional(None)
    jitter: bool = optional(False)
    at: str | None = optional(None)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.step_deg >= 0.001 or math.prod(map(len, self.axes)) > MAX_POINTS:
            fix = "a coarser step" if self.region else f"{FINEST_STEP_DEG}° or more, or a --region"
            raise ValueError(
                f"a step of {self.step_deg:g}° is past the limit of {MAX_POINTS:,} points; "
                f"use {fix}"
            )
        if self.at and (self.jitter or self.stride > 1):
            raise ValueError(f"the points of {self.at} are on no grid; drop --jitter and --stride")
        rows = 180 / self.step_deg
        if rows < 1 or abs(rows - round(rows)) > 1e-9:
            raise ValueError(
                f"a step of {self.step_deg:g}° does not divide 180; use one such as 1, 2, 5, "
                "10 or 22.5"
            )
        return self

    def _axis(self, span_deg: int) -> np.ndarray:
        cells = np.arange(0, round(span_deg / self.step_deg), self.stride)
        return np.round((cells + 0.5) * self.step_deg - span_deg / 2, DECIMALS)

    @property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The latitude of each row, and the longitude of each column from 180° W."""
        box, lat, lon = self.region or GLOBE, 0.0 - self._axis(180), self._axis(360)
        return lat[(box.south <= lat) & (lat <= box.north)], lon[box.unwrap(lon) <= box.east]

    @cached_property
    def where(self) -> dict[str, np.ndarray]:
        """The coordinates, to pass by keyword."""
        lat, lon = np.meshgrid(*self.axes, indexing="ij")
        return {"lat": lat.ravel(), "lon": lon.ravel()}

    @property
    def lat(self) -> np.ndarray:
        return self.where["lat"]

    @property
    def lon(self) -> np.ndarray:
        return self.where["lon"]

    @property
    def is_plain(self) -> bool:
        """Whether its points are cell centres from the whole globe, and so need no list."""
        return not (self.region or self.jitter or self.at)

    @property
    def label(self) -> str:
        parts = [
            f"at-{self.at.rpartition('.')[0]}" if self.at else f"{format_deg(self.step_deg)}deg",
            self.stride > 1 and f"stride{self.stride}",
            self.region and self.region.label,
            self.jitter and "jitter",
            self.points and f"{self.points}points",
            self.seed and f"seed{self.seed}",
        ]
        return "-".join(str(part) for part in parts if part)
