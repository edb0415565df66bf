"""Made-up answers and rasters, as files."""

from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

from landwater.geo.grid import Grid
from landwater.truth.choose import land_mask_path
from landwater.truth.earth import LandMask

GEMMA = "published/gemma-4-26b-a4b-hemisphere-10deg.csv"
QWEN = "published/qwen3-4b-signed-10deg.csv"
MOON = "published/moonmapbench-gpt-6.1-sol-22.5deg.csv"


def earth(step=10):
    grid = Grid(step_deg=step)
    land = LandMask(land_mask_path()).land(lat=grid.lat, lon=grid.lon, lakes="land")
    return pd.DataFrame({"lat": grid.lat, "lon": grid.lon, "is_land": land})


def noisy(step=10, seed=0, noise=1.0):
    """Log-odds that know the Earth, up to noise."""
    table = earth(step)
    wobble = np.random.default_rng(seed).normal(0, noise, len(table))
    return table.assign(log_odds=table["is_land"] - 0.5 + wobble)


def saved(table, name="map.csv", **options):
    table.to_csv(name, index=False, **options)
    return Path(name)


def raster(path, counts, *, west=0, north=90, step=None, scale=1, nodata=None):
    step = step or 180 / len(counts)
    shape = {"height": counts.shape[0], "width": counts.shape[1], "count": 1, "dtype": counts.dtype}
    transform = rasterio.transform.from_origin(west, north, step, step)
    with rasterio.open(
        path, "w", driver="GTiff", transform=transform, nodata=nodata, **shape
    ) as file:
        file.write(counts, 1)
        file.scales = (scale,)
    return Path(path)
