"""The built-in continents and countries: one raster, whose values a legend inside it explains."""

import json
from functools import cache

import numpy as np

from landwater.truth.packaged import packaged_raster
from landwater.truth.raster import Raster

PLACES_FILE = "places.tif"
OCEAN = "Ocean"


class Places:
    """`kind` is `continents`, where water is the class Ocean, or `countries`, where it is -1."""

    points: dict[str, np.ndarray] | None = None

    def __init__(self, raster: Raster, kind: str) -> None:
        self._raster = raster
        self.files = self._raster.files
        legend = json.loads(self._raster.tags[kind])
        self._bounds = legend["bounds"]
        self.names: tuple[str, ...] = tuple(self._bounds)
        self._labels = np.array(legend["classes"])

    def classes(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return self._labels[self._raster.nearest(lat=lat, lon=lon).astype(int)]

    def bounds(self, name: str) -> tuple[float, float, float, float]:
        """The tightest (west, south, east, north). West is greater where it crosses 180°."""
        west, south, east, north = self._bounds[name]
        return west, south, east, north


@cache
def builtin_classes(kind: str) -> Places:
    return Places(packaged_raster(PLACES_FILE), kind)
