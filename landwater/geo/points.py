"""The points of one run, in the order of its answers.csv."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from landwater.errors import InputError
from landwater.geo.grid import Grid, Point, point_ids

# Multiples of this are pixel centres of the land mask, where it equals a point-in-polygon test.
_JITTER_UNIT_DEG = 0.05


@dataclass(frozen=True, eq=False)
class Points:
    """`lat` and `lon` are asked. `cell_lat` and `cell_lon` are their grid cells' centres."""

    lat: np.ndarray
    lon: np.ndarray
    cell_lat: np.ndarray
    cell_lon: np.ndarray

    @classmethod
    def of(cls, *, lat: np.ndarray, lon: np.ndarray) -> Self:
        return cls(lat, lon, lat, lon)

    @classmethod
    def of_grid(cls, grid: Grid) -> Self:
        """The cell centres of a grid, sampled if it asks for that."""
        return cls.of(**grid.where).sample(grid)

    def __len__(self) -> int:
        return len(self.lat)

    @property
    def where(self) -> dict[str, np.ndarray]:
        return {"lat": self.lat, "lon": self.lon}

    @property
    def centres(self) -> dict[str, np.ndarray]:
        return {"lat": self.cell_lat, "lon": self.cell_lon}

    @property
    def ids(self) -> np.ndarray:
        return point_ids(**self.where)

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return self.lat, self.lon, self.cell_lat, self.cell_lon

    def keeping(self, keep: np.ndarray) -> Self:
        return type(self)(*(column[keep] for column in self.columns))

    def sample(self, grid: Grid) -> Self:
        if not grid.points:
            return self
        if grid.points > len(self):
            raise InputError(
                f"there are only {len(self):,} points to choose from, not {grid.points:,}; "
                "ask for fewer or use a finer step"
            )
        # RandomState's stream is frozen, so a sample is the same under every NumPy.
        order = np.random.RandomState(grid.seed).permutation(len(self))
        return self.keeping(np.sort(order[: grid.points]))

    def jittered(self, grid: Grid) -> Self:
        """Each point moves within its cell, by a draw from the seed and the cell alone."""
        unit = _JITTER_UNIT_DEG if grid.step_deg >= 5 * _JITTER_UNIT_DEG else 1e-4
        state = self.ids.astype(np.uint64) ^ _mix(np.array([grid.seed], np.uint64))
        moved = {}
        for name, centre in self.where.items():
            state = _mix(state)
            first = np.floor((centre - grid.step_deg / 2) / unit + 1e-6) + 1
            last = np.ceil((centre + grid.step_deg / 2) / unit - 1e-6) - 1
            moved[name] = np.round((first + state % (last - first + 1).astype(np.uint64)) * unit, 6)
        return replace(self, lat=moved["lat"] + 0.0, lon=moved["lon"] + 0.0)

    def at(self, indices: np.ndarray) -> list[Point]:
        return list(map(Point, self.lat[indices].tolist(), self.lon[indices].tolist()))

    @cached_property
    def _sorted_ids(self) -> tuple[np.ndarray, np.ndarray]:
        ids = self.ids
        order = np.argsort(ids)
        return ids[order], order

    def find(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """The index of each place among these points, or -1."""
        (ids, order), wanted = self._sorted_ids, point_ids(lat=lat, lon=lon)
        place = np.searchsorted(ids, wanted).clip(max=len(self) - 1)
        return np.where(ids[place] == wanted, order[place], -1)

    def spread(self, count: int) -> list[Point]:
        """A few points from all over, the same every time."""
        return self.at(np.sort(np.random.RandomState(1).permutation(len(self))[:count]))


def _mix(state: np.ndarray) -> np.ndarray:
    """One step of SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = state + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
