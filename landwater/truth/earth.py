"""Land, lake and coast at any point, from a raster of classes or polygons of land."""

import shlex
from pathlib import Path

import numpy as np

from landwater.errors import InputError, some
from landwater.geo.grid import format_place
from landwater.geo.lattice import Lattice
from landwater.geo.worlds import EARTH
from landwater.truth.identity import is_inverted, require_radius
from landwater.truth.layers import is_vector
from landwater.truth.packaged import packaged_raster
from landwater.truth.polygons import Polygons
from landwater.truth.raster import DATA, Raster

WATER, LAND, LAKE = 0, 1, 2
_LEGEND = "a land mask holds only 0 (water), 1 (land) and 2 (lake)"


def _mask_raster(path: Path) -> Raster:
    """0 is data even where a raster calls it no-data, as GIS tools do to draw it clear."""
    raster = Raster(path, data=[WATER])
    require_radius(path.name, raster.radius_m, EARTH)
    held = raster.distinct(most=3).tolist()
    if stray := [f"{value:g}" for value in held if value not in (WATER, LAND, LAKE)]:
        raise InputError(f"{path.name} has the pixel value {some(stray, 3)}; {_LEGEND}")
    if held == [LAND, LAKE]:
        raise InputError(f"{path.name} has 1 and 2 but no 0; {_LEGEND}")
    return raster


class LandMask:
    """A land mask. `marks` is what its polygons or its pixels of 1 are: `land` or `water`.

    Without `marks` they are land, and a mask that looks inverted is refused.
    """

    def __init__(self, path: Path, marks: str | None = None) -> None:
        self._name, self._marks = path.name, marks
        if is_vector(path):
            polygons = Polygons(path)
            self.files, self._values = polygons.files, polygons.contain
        else:
            raster = packaged_raster(path.name) if path.parent == DATA else _mask_raster(path)
            self.files, self._values = raster.files, raster.nearest
        if not marks and path.parent != DATA and is_inverted(self._values):
            water, land = (shlex.quote(f"{path}:{word}") for word in ("water", "land"))
            raise InputError(
                f"{path.name} is probably inverted: it marks the sea, not the land; if what it "
                f"marks is water, give --truth {water}, or else --truth {land}"
            )

    def classes(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        values = self._values(lat=lat, lon=lon)
        if (bad := np.isnan(values)).any():
            lat, lon = np.broadcast_arrays(lat, lon)
            place = format_place(lat=lat[bad][0], lon=lon[bad][0])
            raise InputError(f"{self._name} has no data at {place}; {_LEGEND}")
        classes = values.astype(np.int8)
        return (
            np.array([LAND, WATER, LAKE], np.int8)[classes] if self._marks == "water" else classes
        )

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
