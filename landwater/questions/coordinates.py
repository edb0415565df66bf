"""The ways in which a message can write a point."""

from typing import Literal

import pygeohash
from openlocationcode import openlocationcode

from landwater.geo.grid import DECIMALS, Point, format_deg

Notation = Literal["hemisphere", "signed", "nsew", "deg", "dms", "geohash", "plus-code"]

# What follows the number, and what stands before the compass letter.
_LETTERED = {"hemisphere": ("°", " "), "nsew": ("", " "), "deg": ("°", ""), "dms": ("", " ")}
_GEOHASH_LENGTH = 8  # A cell of at most 38 m by 19 m. A plus code's is at most 14 m square.


def write_point(point: Point, notation: Notation, compass: tuple[str, ...]) -> dict[str, str]:
    """Return the text of each placeholder. `compass` holds the letters for N, S, E and W."""
    if notation == "geohash":
        return {"code": pygeohash.encode(point.lat, point.lon, precision=_GEOHASH_LENGTH)}
    if notation == "plus-code":
        return {"code": openlocationcode.encode(point.lat, point.lon)}
    return {
        "lat": _write(point.lat, notation, *compass[:2]),
        "lon": _write(point.lon, notation, *compass[2:]),
    }


def _write(degrees: float, notation: Notation, positive: str, negative: str) -> str:
    if notation == "signed":
        return format_deg(degrees)
    unit, gap = _LETTERED[notation]
    letter = gap + (positive if degrees > 0 else negative) if degrees else ""
    return (_dms if notation == "dms" else format_deg)(abs(degrees)) + unit + letter


def _dms(degrees: float) -> str:
    """41.5 is `41°30'00"`. The seconds have as many decimals as they need to be exact."""
    unit = 10**DECIMALS
    minutes, seconds = divmod(round(degrees * unit) * 3600, 60 * unit)
    padding = "0" * (seconds < 10 * unit)
    return f"{minutes // 60}°{minutes % 60:02}'{padding}{format_deg(seconds / unit)}\""
