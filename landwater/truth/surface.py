"""The height of a body's surface at any point."""

from pathlib import Path

import numpy as np

from landwater.errors import InputError
from landwater.geo.grid import RADIUS_M, format_deg
from landwater.truth.raster import Raster

_HIGHEST_M = 30_000  # Olympus Mons is 21 km. An undeclared no-data value is usually 32,768.


class Surface:
    """`body` is checked against the raster's own radius, when both are known."""

    def __init__(self, path: Path, body: str) -> None:
        self.raster = raster = Raster(path)
        radius_m = raster.radius_m
        # Many tools label any grid of degrees with the Earth's ellipsoid.
        names_a_body = radius_m and body in RADIUS_M and not 6.3e6 < radius_m < 6.4e6
        if radius_m and names_a_body and abs(radius_m / RADIUS_M[body] - 1) > 0.05:
            raise InputError(
                f"{raster.name} is of a body with a radius of {radius_m / 1000:,.0f} km, "
                f"not {body.title()}; check --task and --truth"
            )
        if body == "mars" and raster.holds_radii:
            raise InputError(
                f"{raster.name} holds radii, not heights above the areoid; use a topography product"
            )

    def heights_m(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        heights = self.raster.bilinear(lat=lat, lon=lon)
        if (bad := ~(np.abs(heights) < _HIGHEST_M)).any():
            value = heights[bad][0]
            found = "no data" if np.isnan(value) else f"an impossible height ({value:,.0f} m)"
            raise InputError(
                f"{self.raster.name} has {found} at latitude {format_deg(lat[bad][0])}, longitude "
                f"{format_deg(lon[bad][0])} ({bad.sum():,} of {bad.size:,} points); "
                "use a raster of heights without gaps, or --truth builtin"
            )
        return heights

    def image_m(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """(len(lat), len(lon)), with NaN in gaps."""
        heights = self.raster.bilinear(lat=lat[:, None], lon=lon[None, :])
        return np.where(np.abs(heights) < _HIGHEST_M, heights, np.nan)
