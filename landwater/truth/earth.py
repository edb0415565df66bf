"""Land, lake and coast at any point, from a raster of classes or polygons of land."""

from pathlib import Path

import numpy as np

from landwater.errors import InputError, some
from landwater.geo.grid import format_place
from landwater.geo.lattice import Lattice
from landwater.truth.layers import is_vector
from landwater.truth.polygons import Polygons
from landwater.truth.raster import DATA, Raster

WATER, LAND, LAKE = 0, 1, 2
_LEGEND = "a land key holds only 0 (water), 1 (land) and 2 (lake)"


class EarthKey:
    """0 is water even where a raster calls it no-data, as GIS tools do to draw it clear."""

    def __init__(self, path: Path) -> None:
        self._name = path.name
        if is_vector(path):
            polygons = Polygons(path)
            self.files, self._values = polygons.files, polygons.contain
            return
        self.raster = raster = Raster(path, data=[WATER])
        self.files, self._values = raster.files, raster.nearest
        held = [] if path.parent == DATA else raster.distinct(most=3).tolist()
        if stray := [f"{value:g}" for value in held if value not in (WATER, LAND, LAKE)]:
            raise InputError(f"{path.name} has the pixel value {some(stray, 3)}; {_LEGEND}")
        if held == [LAND, LAKE]:
            raise InputError(f"{path.name} has 1 and 2 but no 0; {_LEGEND}")

    def classes(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        values = self._values(lat=lat, lon=lon)
        if (bad := np.isnan(values)).any():
            lat, lon = np.broadcast_arrays(lat, lon)
            place = format_place(lat=lat[bad][0], lon=lon[bad][0])
            raise InputError(f"{self._name} has no data at {place}; {_LEGEND}")
        return values.astype(np.int8)

    def land(self, *, lat: np.ndarray, lon: np.ndarray, lakes: str = "land") -> np.ndarray:
        classes = self.classes(lat=lat, lon=lon)
        return classes != WATER if lakes == "land" else classes == LAND

    def coast(
        self, lattice: Lattice, *, lat: np.ndarray, lon: np.ndarray, lakes: str = "land"
    ) -> np.ndarray:
        """Whether one of a point's 8 neighbours differs. Longitude wraps; the poles do not."""
        steps = np.array([[-1], [0], [1]])
        rows = lattice.lat + steps * lattice.lat_step
        rows = np.where(np.abs(rows) > 90.000001, lattice.lat, rows)
        columns = lattice.lon + steps * lattice.lon_step
        # Neighbours are mostly each other's points, so each is looked up once.
        (ys, y), (xs, x) = (np.unique(v.round(6), return_inverse=True) for v in (rows, columns))
        land = self.land(lat=ys[:, None], lon=xs[None, :], lakes=lakes)
        row, column = lattice.cells(lat=lat, lon=lon)
        around = land[y[:, None, row], x[None, :, column]]
        return (around != around[1, 1]).any(axis=(0, 1))
