"""Check that a user's truth is of the world that the task asks about, and is not inverted.

Both the file's CRS and its values are checked, since many files declare no CRS or a wrong one.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from landwater.errors import InputError
from landwater.geo.worlds import EARTH, RADIUS_M, world_of_radius, world_title
from landwater.truth.packaged import packaged_raster
from landwater.truth.raster import Raster

_LAT, _LON = np.arange(88.5, -90, -3)[:, None], np.arange(-178.5, 180, 3)[None, :]
# Two products of one world correlate at over 0.7, and two worlds at under 0.2.
_SAME_WORLD = 0.5
_INVERTED = -1 / 3


def require_radius(
    name: str, radius_m: float | None, world: str, *, allow_earths: bool = False
) -> None:
    """Refuse a file that declares the radius of another world.

    Many tools label any grid of degrees with the Earth's CRS, which `allow_earths` lets pass.
    """
    allowed = (world, EARTH) if allow_earths else (world,)
    if radius_m and (declared := world_of_radius(radius_m)) not in allowed:
        raise InputError(
            f"{name} is of {world_title(declared) if declared else 'a body'}, with a radius of "
            f"{radius_m / 1000:,.0f} km, not of {world_title(world)}; check --task and --truth"
        )


def _reference(world: str) -> np.ndarray:
    """The packaged heights. For the Earth it is where the land is, which heights follow."""
    values = packaged_raster(f"{world}.tif").nearest(lat=_LAT, lon=_LON)
    return values > 0 if world == EARTH else values


def _pattern(values: np.ndarray) -> np.ndarray:
    """Ranks less their latitude's mean, as a unit vector. No data ranks lowest, as the sea does."""
    ranks = pd.Series(values.ravel()).rank(na_option="top").to_numpy().reshape(values.shape)
    ranks = (ranks - ranks.mean(axis=1, keepdims=True)).ravel()
    return ranks / (np.linalg.norm(ranks) or 1)


def require_heights_of(raster: Raster, world: str) -> None:
    """Refuse heights that follow another world's terrain, or that only the Earth's CRS places."""
    pattern = _pattern(raster.nearest(lat=_LAT, lon=_LON))

    def correlation(other: str) -> float:
        return pattern @ _pattern(_reference(other))

    if correlation(world) > _SAME_WORLD:
        return
    if correlation(world) < -_SAME_WORLD:
        raise InputError(
            f"{raster.name} holds the terrain of {world_title(world)} upside down; "
            "give heights, with depths negative"
        )
    for other in RADIUS_M:
        # Depths, and heights of the sea floor alone, correlate negatively.
        if other != world and abs(correlation(other)) > _SAME_WORLD:
            raise InputError(
                f"{raster.name} holds the terrain of {world_title(other)}, not of "
                f"{world_title(world)}; check --task and --truth"
            )
    if raster.radius_m and world_of_radius(raster.radius_m) == EARTH != world:
        raise InputError(
            f"{raster.name} declares the Earth's CRS, and its heights do not resemble those of "
            f"{world_title(world)}; check --task and --truth, or correct its CRS with "
            f"gdal_edit -a_srs '+proj=longlat +R={RADIUS_M[world]}'"
        )


def is_inverted(values_at: Callable[..., np.ndarray]) -> bool:
    """Whether a mask marks a much larger share of the Earth's sea than of its land."""
    values, land = values_at(lat=_LAT, lon=_LON), _reference(EARTH)
    area = np.cos(np.radians(_LAT)) * ~np.isnan(values)
    on_land, at_sea = (
        (area * part * (values == 1)).sum() / ((area * part).sum() or 1) for part in (land, ~land)
    )
    return bool(on_land - at_sea < _INVERTED)
