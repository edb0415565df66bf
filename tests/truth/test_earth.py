import numpy as np
import pandas as pd
import pytest
import rasterio

from landwater.geo.grid import Grid
from landwater.truth.choose import land_mask_path
from landwater.truth.earth import LandMask
from landwater.truth.polygons import Polygons
from tests.support.maps import earth
from tests.support.running import ROOT


@pytest.fixture(scope="module")
def key():
    return LandMask(land_mask_path())


@pytest.mark.parametrize(
    ("step", "count"), [(22.5, 39), (10, 212), (7.5, 382), (2, 5379), (1, 21_465), (0.5, 85_719)]
)
def test_land_counts(step, count):
    assert earth(step)["is_land"].sum() == count


@pytest.mark.parametrize(
    ("lat", "lon", "land"),
    [
        (0, 0, False),
        (-90, 20, True),
        (67, -180, True),
        (42, 51, False),
        (-81, -175, False),
        (-1, 33, True),
    ],
    ids=[
        "Null Island",
        "South Pole",
        "Chukotka on 180",
        "Caspian",
        "Ross Ice Shelf",
        "Lake Victoria",
    ],
)
def test_awkward_places(key, lat, lon, land):
    assert key.land(lat=np.array([lat]), lon=np.array([lon]), lakes="land")[0] == land


def test_the_key_equals_point_in_polygon(key, data):
    polygons = Polygons(data / "earth/ne_10m_land.zip")
    for grid in (Grid(step_deg=step) for step in (22.5, 7.5, 2, 1)):
        where = {"lat": grid.lat, "lon": grid.lon}
        assert np.array_equal(key.land(**where, lakes="land"), polygons.contain(**where))


def test_the_committed_csv_is_the_key():
    assert np.array_equal(pd.read_csv(ROOT / "masks/earth-2deg.csv")["land"], earth(2)["is_land"])


def test_mask_build_makes_what_is_shipped(cli, data, tmp_path):
    sources = {
        "land": "earth/ne_10m_land.zip",
        "lakes": "earth/ne_10m_lakes.shp",
        "earth": "earth/etopo20.tif",
        "moon": "moon/LDEM_4.LBL",
        "mars": "mars/megt90n000cb.lbl",
        "mercury": "mercury/mercury_mla_2ppd.tif",
    }
    cli("mask", "build", *(f"--{name}={data / path}" for name, path in sources.items())).ok()
    for name in ("earth", "earth-relief", "moon", "mars", "mercury"):
        path = land_mask_path().with_stem(name)
        with (
            rasterio.open(path) as shipped,
            rasterio.open(tmp_path / "masks" / path.name) as built,
        ):
            assert built.profile == shipped.profile and path.stat().st_size < 500_000
            change = built.read(1) - shipped.read(1)
        # A mean of exactly half a metre rounds either way, depending on the CPU.
        assert np.abs(change).max() <= (0 if name == "earth" else 1)
        assert np.count_nonzero(change) < change.size / 100
    assert (tmp_path / "masks/earth-2deg.csv").read_text() == (
        ROOT / "masks/earth-2deg.csv"
    ).read_text()


def test_mask_build_names_a_bad_source(cli, tmp_path):
    (tmp_path / "land.shp").write_text("no shapes")
    cli("mask", "build", "--land", "land.shp").refused("land.shp")
    cli("mask", "build").refused("--land")
