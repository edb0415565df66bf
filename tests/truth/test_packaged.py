import subprocess
import sys

import numpy as np
import pytest
import rasterio

from landwater.truth.build import mask_axes
from landwater.truth.packaged import packaged_raster
from landwater.truth.raster import DATA
from tests.support.maps import noisy, saved


@pytest.mark.parametrize("name", ["earth.tif", "places.tif"])
def test_the_tiles_hold_what_gdal_reads(name):
    (lat, lon), every = mask_axes(), 9  # It meets every tile, bit offset and edge of a tile.
    found = packaged_raster(name).nearest(lat=lat[::every, None], lon=lon[::-every])
    with rasterio.open(DATA / name) as file:
        assert np.array_equal(found, file.read(1)[::every, ::-every])


def test_scoring_against_them_imports_no_slow_library():
    script = "import sys; from landwater.cli.app import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", script, "score", saved(noisy(30))]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert {"AUC", "rasterio"} <= set(loaded)
    assert not {"geopandas", "matplotlib", "pyproj", "scipy", "sklearn", "xarray"} & set(loaded)
