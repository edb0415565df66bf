"""Where a raster's pixels are, in degrees."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import rasterio

from landwater.errors import InputError

_ROUNDING = 1e-3  # Of a pixel size written to four figures, as MOLA's 3.705 km is.


@dataclass(frozen=True)
class Axis:
    """`count` pixels whose centres are at `first + i * step` degrees."""

    first: float
    step: float
    count: int

    def index(self, degrees: np.ndarray) -> np.ndarray:
        return np.round((degrees - self.first) / self.step, 9)

    @property
    def edges(self) -> tuple[float, float]:
        ends = self.first - self.step / 2, self.first + self.step * (self.count - 0.5)
        return min(ends), max(ends)


def radius_m(crs: rasterio.CRS | None) -> float | None:
    """The radius that a CRS declares. PROJ leaves it out for the Earth's named ellipsoids."""
    terms = crs.to_dict() if crs else {}
    return terms.get("R") or terms.get("a") or (6_378_137 if "proj" in terms else None)


def declared_axes(file: rasterio.DatasetReader, name: str) -> tuple[Axis, Axis]:
    """Rows and columns, just as the file gives them."""
    affine = file.transform
    crs: dict[str, Any] = file.crs.to_dict() if file.crs else {"proj": "longlat"}
    if (
        affine.is_identity
        or affine.b
        or affine.d
        or affine.a < 0
        or crs.get("proj") not in ("longlat", "eqc")
        or crs.get("pm")
    ):
        raise InputError(
            f"{name} is not placed on a latitude and longitude grid; "
            "reproject it, for example with gdalwarp"
        )
    x_deg = y_deg = metres = 1.0
    if crs["proj"] == "eqc" and (radius := radius_m(file.crs)):
        metres = file.crs.linear_units_factor[1]
        y_deg = math.degrees(metres / radius)
        x_deg = y_deg / math.cos(math.radians(float(crs.get("lat_ts", 0))))
    west = (affine.c - crs.get("x_0", 0) / metres) * x_deg + crs.get("lon_0", 0)
    top = (affine.f - crs.get("y_0", 0) / metres) * y_deg + crs.get("lat_0", 0)
    across, down = affine.a * x_deg, affine.e * y_deg
    rows = Axis(top + down / 2, down, file.height)
    columns = Axis(west + across / 2, across, file.width)
    if max(map(abs, rows.edges)) > 91 + min(2 * abs(down), 90) or abs(west) > 450:
        raise InputError(
            f"{name} is not in degrees (y runs from {rows.edges[0]:,.0f} to {rows.edges[1]:,.0f}) "
            "and declares no CRS that says what it is in; give it one, then reproject it"
        )
    return rows, columns


def global_axes(rows: Axis, columns: Axis, *, is_pds: bool) -> tuple[Axis, Axis] | None:
    """The exact axes that these stand for, if they cover the globe. The columns go round once."""
    declared = 360 / columns.step
    period, gaps = round(declared), round(180 / abs(rows.step))
    # GDAL places some PDS labels, MOLA's among them, a pixel off.
    slack = 1.5 if is_pds else 0.1
    is_square = math.isclose(columns.step, abs(rows.step), rel_tol=1e-6)
    if is_square and abs(declared - 2 * gaps) > 0.05:
        # The size is rounded, so the count of pixels is the better guide.
        gaps = columns.count // 2
        period = 2 * gaps
        slack = 1.5 + abs(declared - period)
        if abs(declared - period) > max(0.3, _ROUNDING * period):
            return None
    elif abs(declared - period) > 0.3:
        return None
    # Pixels either tile the globe, or are centred on its edges and so number one more.
    if not (
        gaps
        and columns.count - period in (0, 1)
        and rows.count - gaps in (0, 1)
        and abs(rows.first / rows.step + (rows.count - 1) / 2) < slack
    ):
        return None
    across, down = 360 / period, math.copysign(180 / gaps, rows.step)
    first = columns.first + (across - columns.step) / 2
    usual = 180 * round(first / 180) + (across / 2 if columns.count == period else 0)
    # A GeoTIFF may well have its centres on whole degrees; only what is inexact is moved.
    inexact = is_pds or abs(first / (across / 2) - round(first / (across / 2))) > 0.02
    if abs(first - usual) < (slack if inexact else 0.1) * across:
        first = usual
    return Axis(-down * (rows.count - 1) / 2, down, rows.count), Axis(first, across, period)
