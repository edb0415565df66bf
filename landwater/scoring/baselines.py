"""What can be known of a place from its latitude or its quadrant alone.

A baseline is fitted on reference points and looked up at a run's. Fitted on a run's own few
points, it would leak their truth.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from landwater.geo.grid import Grid, quadrant_of
from landwater.geo.regions import Region
from landwater.truth.regions import inside

_STEPS_DEG = (2, 1, 0.5, 0.25, 0.1, 0.05, 0.01)
_MOST_POINTS = 16_200


@dataclass(frozen=True)
class Reference:
    """Points in rows of `step_deg`. In the methods, `values` has a value or a row for each."""

    lat: np.ndarray
    lon: np.ndarray
    step_deg: float = 2

    @classmethod
    def of(cls, region: Region | None) -> Self:
        """The 2° grid, or for a region the finest grid that gives its box no more points."""
        area = (region.east - region.west) * (region.north - region.south) if region else 360 * 180
        step = min(step for step in _STEPS_DEG if area / step**2 <= _MOST_POINTS)
        grid = Grid(step_deg=step, region=region)
        return cls(grid.lat, grid.lon, step).within(region)

    def within(self, region: Region | None) -> Self:
        return self.keeping(inside(region, **self.where))

    @property
    def where(self) -> dict[str, np.ndarray]:
        return {"lat": self.lat, "lon": self.lon}

    def keeping(self, keep: np.ndarray) -> Self:
        return type(self)(self.lat[keep], self.lon[keep], self.step_deg)

    def _row(self, lat: np.ndarray) -> np.ndarray:
        rows = round(180 / self.step_deg)
        return ((90 - lat) * rows / 180).astype(int).clip(max=rows - 1)

    def by_latitude(self, values: np.ndarray, *, lat: np.ndarray) -> np.ndarray:
        """The mean in each point's row, or in the nearest row that has reference points."""
        row_of = self._row(self.lat)
        rows, counts = np.unique(row_of, return_counts=True)
        if not len(rows):
            return np.zeros((len(lat), *values.shape[1:]))
        parts = np.split(values[np.argsort(row_of, kind="stable")], counts.cumsum()[:-1])
        means = np.array([part.mean(axis=0) for part in parts])
        return means[np.searchsorted((rows[:-1] + rows[1:]) / 2, self._row(lat))]

    def by_quadrant(self, values: np.ndarray, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """The mean in each point's quadrant, or over all where that has no reference point."""
        quadrant = quadrant_of(**self.where)
        parts = [
            values[quadrant == i] if (quadrant == i).any() else values for i in (0, 1, 2, 3, -2)
        ]
        means = np.array([part.sum(axis=0) / max(1, len(part)) for part in parts])
        return means[quadrant_of(lat=lat, lon=lon)]
