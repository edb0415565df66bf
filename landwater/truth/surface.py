"""The height of a body's surface at any point."""

from pathlib import Path

import numpy as np

from landwater.errors import InputError
from landwater.geo.grid import Grid, format_place
from landwater.geo.worlds import EARTH, RADIUS_M
from landwater.truth.identity import require_heights_of, require_radius
from landwater.truth.raster import DATA, Raster

# A little past each body's lowest and highest places: -9.1 and 10.8 km on the Moon, -8.2 and
# 21.2 km on Mars, -5.4 and 4.5 km on Mercury, -10.9 and 8.8 km on the Earth.
_RANGE_M = {
    EARTH: (-11_500, 9_000),
    "moon": (-9_600, 11_500),
    "mars": (-9_000, 23_000),
    "mercury": (-7_000, 7_000),
}
_ANY_RANGE_M = (-9_600, 23_000)
_LEAST_RELIEF_M = 100  # In kilometres no body's relief is over 30; in metres none is under 9,000.
_FILLS_IN_RANGE = (-999, 9999)
_METRES = {
    name: metres
    for metres, names in {
        1: ("", "n/a", "unk", "m", "meter", "metre"),
        1000: ("km", "kilometer", "kilometre"),
        0.01: ("cm", "centimeter", "centimetre"),
        0.3048: ("ft", "foot", "feet"),
    }.items()
    for name in names
}


class Surface(Raster):
    """Heights in metres above the datum of `body`, against which the file is checked.

    An undeclared fill value counts as no data.
    """

    def __init__(self, path: Path, body: str) -> None:
        super().__init__(path)
        unit = self.unit.strip().lower()
        if not (metres := _METRES.get(unit) or (len(unit) > 2 and _METRES.get(unit.rstrip("s")))):
            raise InputError(f"{self.name} is in {unit!r}; give a raster in metres or kilometres")
        self.scale, self.offset, self.unit = self.scale * metres, self.offset * metres, "m"
        self._check_body(body)
        if self.offset > 1e6:
            self.offset = round(self.offset - RADIUS_M.get(body, self.offset), 3)
        self._range_m, self._fills = (-np.inf, np.inf), np.empty(0)
        if body in RADIUS_M and path.parent != DATA:
            require_heights_of(self, body)
        self._check_relief(self.nearest(**Grid(step_deg=3).where), body)

    def _check_body(self, body: str) -> None:
        holds_radii = self.offset > 1e6
        if body in RADIUS_M:
            radius_m = self.offset if holds_radii else self.radius_m
            require_radius(self.name, radius_m, body, allow_earths=not holds_radii)
        if holds_radii and (datum := {"mars": "the areoid", EARTH: "sea level"}.get(body)):
            raise InputError(
                f"{self.name} holds radii, not heights above {datum}; use a topography product"
            )

    def _check_relief(self, sample: np.ndarray, body: str) -> None:
        """A wrong unit shows all over the globe, even if the points asked look possible."""
        low, high = self._range_m = _RANGE_M.get(body, _ANY_RANGE_M)
        impossible = (sample < low) | (sample > high)
        if len(np.unique(sample[impossible])) > 2:  # One or two are fill values.
            raise InputError(
                f"{self.name} has impossible heights, from {np.nanmin(sample):,.0f} to "
                f"{np.nanmax(sample):,.0f} m where {low:,} to {high:,} is possible; "
                "check its unit, scale and datum, and --task"
            )
        self._fills = np.array([v for v in _FILLS_IN_RANGE if (sample == v).mean() > 0.005])
        known = sample[~impossible & ~np.isnan(sample) & ~np.isin(sample, self._fills)]
        if len(known) and np.ptp(known) < _LEAST_RELIEF_M:
            raise InputError(
                f"{self.name} is implausibly flat, with {np.ptp(known):.3g} m from lowest to "
                "highest; is it in kilometres? If so declare it: gdal_edit -units km"
            )

    def _values(self, counts: np.ndarray, masked: np.ndarray) -> np.ndarray:
        """Pixel by pixel, because a fill value blended with its neighbours looks like a height."""
        values, (low, high) = super()._values(counts, masked), self._range_m
        values[(values < low) | (values > high) | np.isin(values, self._fills)] = np.nan
        return values

    def values(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """NaN in gaps. The arguments broadcast."""
        return self.bilinear(lat=lat, lon=lon)

    def heights_m(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """Interpolate the heights, and refuse a gap."""
        heights = self.values(lat=lat, lon=lon)
        if (bad := np.isnan(heights)).any():
            raise InputError(
                f"{self.name} has no data, or an impossible height, at "
                f"{format_place(lat=lat[bad][0], lon=lon[bad][0])} ({bad.sum():,} of {bad.size:,} "
                "points); use a raster of heights without gaps, or --truth builtin"
            )
        return heights
