"""A part of the globe: a box, or a named place and the box around it."""

import re
from typing import Self

import numpy as np
from pydantic import model_validator

from landwater.base.settings import Settings


class Region(Settings):
    """Edges belong to the box. `east` is above `west`, and so above 180 if the box crosses it."""

    west: float
    south: float
    east: float
    north: float
    name: str | None = None

    @classmethod
    def of_box(
        cls, west: float, south: float, east: float, north: float, name: str | None = None
    ) -> Self:
        """Longitudes may run from -180 to 180 or from 0 to 360."""
        east += 360 * (east < west)
        turn = 360 * (180 <= west <= 360)
        edges = {"west": west - turn, "south": south, "east": east - turn, "north": north}
        return cls.of(edges | {"name": name}, "--region")

    @classmethod
    def around(cls, *, lat: np.ndarray, lon: np.ndarray, margin_deg: float = 1) -> Self:
        """A box that holds the points, without crossing 180°."""
        west, east = np.clip([lon.min() - margin_deg, lon.max() + margin_deg], -180, 180).tolist()
        south, north = np.clip([lat.min() - margin_deg, lat.max() + margin_deg], -90, 90).tolist()
        return cls(west=west, south=south, east=east, north=north)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not -90 <= self.south < self.north <= 90:
            raise ValueError(
                f"its latitudes, {self.south:g} and {self.north:g}, must rise within -90 to 90; "
                "the order is west, south, east, north"
            )
        if not (-180 <= self.west < 180 and 0 < self.east - self.west <= 360):
            raise ValueError(
                f"its longitudes, {self.west:g} and {self.east:g}, are equal or out of range; "
                "give west and east from -180 to 180"
            )
        return self

    @property
    def box(self) -> str:
        """As `--region` takes it."""
        east = self.east - 360 * (self.east > 180 and self.east - self.west < 360)
        return ",".join(f"{edge:g}" for edge in (self.west, self.south, east, self.north))

    @property
    def title(self) -> str:
        return self.name or f"the box {self.box}"

    @property
    def label(self) -> str:
        """For a folder's name, where a minus sign would be lost."""
        return self.name or re.sub("-", "m", self.box)

    def unwrap(self, lon: np.ndarray) -> np.ndarray:
        """The same longitudes, counted on eastwards from the western edge."""
        return np.round(self.west + np.round(lon - self.west, 6) % 360, 6)

    def box_holds(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return (self.south <= lat) & (lat <= self.north) & (self.unwrap(lon) <= self.east)


GLOBE = Region(west=-180, south=-90, east=180, north=90)
