"""A land key gives the same land however it is stored, or is refused."""

from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
from shapely import Point, box

import landwater
from landwater.base.options import ScoreOptions
from landwater.errors import InputError
from landwater.figures import maps
from landwater.geo.grid import Grid
from landwater.geo.regions import GLOBE
from landwater.truth import build
from landwater.truth.classes import open_classes
from landwater.truth.earth import LandMask
from landwater.truth.places import Places
from landwater.truth.polygons import Polygons
from landwater.truth.raster import Raster
from landwater.workflows.score import open_one
from tests.support.maps import earth, noisy, raster, saved
from tests.support.shapes import vector, zipped

GRID = Grid(step_deg=30)
ISLANDS = [
    box(0, 0, 90, 60),
    box(-120, -60, -30, 0),
    box(150, 30, 180, 60),
    box(-180, 30, -150, 60),
]
FROM_0 = [box(0, 0, 90, 60), box(240, -60, 330, 0), box(150, 30, 210, 60)]
LAND = np.zeros((6, 12), np.uint8)
LAND[1:3, 6:9] = LAND[3:5, 2:5] = LAND[1, [0, -1]] = 1


def in_zip(folder="", without=(), **options):
    vector("land.shp", ISLANDS, **options)
    return zipped("land.zip", "land", folder=folder, without=without)


def beside_cities():
    vector("a-cities.shp", [ISLANDS[0].centroid])
    vector("land.shp", ISLANDS)
    return zipped("both.zip", "a-cities", "land")


def two_layers():
    vector("east.shp", ISLANDS[:1])
    vector("west.shp", ISLANDS[1:])
    return zipped("both.zip", "east", "west")


def typed(corner):
    """GeoJSON of two squares, the second with this text for a corner."""
    path = vector("land.geojson", [box(0, 0, 90, 60), box(-99, -9, -30, -1)])
    path.write_text(path.read_text().replace("[ -99.0, -1.0 ]", corner))
    return path


def with_pixel(value, **options):
    """The key at 0.5°, with one pixel changed that is at no point of the 30° or the 2° grid."""
    counts = np.kron(LAND, np.ones((60, 60), np.uint8))
    counts[1, 1] = value
    return raster("k.tif", counts, west=-180, **options)


def masked():
    with rasterio.open(path := raster("k.tif", LAND, west=-180), "r+") as file:
        file.write_mask(np.arange(72).reshape(6, 12) > 0)
    return path


SAME = {
    "polygons": lambda: vector("land.geojson", ISLANDS),
    "0 to 360": lambda: vector("land.geojson", FROM_0),
    "degrees with no CRS": lambda: in_zip(without=[".prj"]),
    "a zip's subfolder": lambda: in_zip("data/v1/"),
    "a zip with a layer of points first": beside_cities,
    "projected": lambda: in_zip(to=3857),
    "projected across 180": lambda: vector("land.gpkg", FROM_0, to="+proj=merc +lon_0=160"),
    "nodata 0": lambda: raster("k.tif", LAND, west=-180, nodata=0),
}
REFUSED = {
    "not in degrees.*no CRS": lambda: in_zip(to=3857, without=[".prj"]),
    "2 layers: east, west; save": two_layers,
    "swapped": lambda: vector("land.geojson", [box(0, 100, 40, 140)]),
    "no polygons": lambda: vector("land.geojson", [ISLANDS[0].boundary]),
    "cannot read": lambda: in_zip(without=[".shx"]),
    "no data at latitude 75, longitude -165": masked,
    "no data at latitude 45": lambda: raster("k.tif", LAND, west=-180, nodata=1),
    "the pixel value 255": lambda: with_pixel(255),
    "feature 2 has no shape": lambda: typed('[ "n/a", -1 ]'),
    "feature 2 .* not a number": lambda: typed("[ NaN, -1 ]"),
    "1 and 2 but no 0": lambda: raster("k.tif", LAND + 1, west=-180),
}


def land(path):
    return LandMask(path).land(lat=GRID.lat, lon=GRID.lon).reshape(6, 12)


@pytest.mark.parametrize("kind", SAME)
def test_the_same_land(kind):
    assert np.array_equal(land(SAME[kind]()), LAND)


@pytest.mark.parametrize("cause", REFUSED)
def test_refused(cause):
    with pytest.raises(InputError, match=cause):
        land(REFUSED[cause]())


def test_a_bad_key_is_refused_before_any_asking(cli, tiny):
    command = ("run", "--model", tiny(), "--step", 30, "--out", "out", "--truth")
    cli(*command, with_pixel(255)).refused("k.tif", "255")
    cli(*command, masked()).refused("k.tif", "no data")
    assert not Path("out").exists()


def test_a_gap_where_nothing_is_asked_cannot_fail_a_run_at_its_picture():
    run = open_one(saved(noisy(30)), ScoreOptions(truth=with_pixel(255, nodata=255)))
    assert maps.truth_image(run, GLOBE) is None and maps.beside_truth(run).axes
    assert np.array_equal(land(Path("k.tif")), LAND)


@pytest.fixture
def coarse(monkeypatch):
    monkeypatch.setattr(build, "MASK_STEP_DEG", 1.5)


@pytest.mark.parametrize("kind", ["0 to 360", "projected"])
def test_a_built_key_equals_its_polygons(coarse, kind):
    build.build_earth(SAME[kind](), None, Path("earth.tif"))
    assert np.array_equal(land(Path("earth.tif")), LAND)
    assert LandMask(Path("earth.tif")).land(lat=np.array([45]), lon=np.array([180]))[0]


def test_a_projected_polygon_is_not_burnt_the_wrong_way_round(coarse):
    with pytest.raises(InputError, match="wrapdateline"):
        build.burn(Polygons(SAME["projected across 180"]()))


def test_mask_build_from_made_up_sources(coarse, cli):
    names = ["Land", "Null island"]
    shore = vector("land.geojson", [box(-61, -61, 61, 61), box(100, 0, 110, 20)], featurecla=names)
    lakes = vector("lakes.geojson", [box(10, 10, 20, 20)])
    subunits = vector(
        "subunits.geojson",
        [box(-50, -20, -10, 20), box(10, -20, 50, 20), box(40, 40, 50, 50)],
        CONTINENT=["Africa", "Asia", "Seven seas (open ocean)"],
        ADMIN=["Swaziland", "India", "Maldives"],
        SUBUNIT=list("abc"),
    )
    moon = raster("moon.tif", np.repeat(np.int16([[1000], [-1000]]), 4, axis=1))
    sources = {"land": shore, "lakes": lakes, "countries": subunits, "moon": moon}
    cli("mask", "build", "--step=30", *(f"--{name}={path}" for name, path in sources.items())).ok()
    assert "\n15,15,1,1,0\n15,45,1,0,1\n15,75,0,0,1\n15,105,0,0,0\n" in (
        Path("masks/earth-30deg.csv").read_text()
    )
    where = {"lat": np.array([0, -45, 45, 15]), "lon": np.array([-30, -45, 45, 105])}
    for kind, expected in {
        "continents": ["Africa", "Africa", "Asia", "Ocean"],
        "countries": ["Eswatini", "Eswatini", "Maldives", None],
    }.items():
        key = Places(Raster(Path("masks/places.tif")), kind)
        assert [(*key.names, None)[i] for i in key.classes(**where)] == expected
    with rasterio.open("masks/moon.tif") as built:
        assert built.read(1)[[0, 179, 180, 359], 0].tolist() == [1000, 1000, -1000, -1000]


def test_a_built_key_equals_point_in_polygon_on_ragged_shores(coarse):
    centres = np.random.default_rng(0).uniform((-160, -70), (160, 70), (40, 2))
    path = vector("land.geojson", [Point(centre).buffer(13, quad_segs=2) for centre in centres])
    build.build_earth(path, None, Path("earth.tif"))
    grid = Grid(step_deg=3)
    built, direct = (
        LandMask(p).land(lat=grid.lat, lon=grid.lon) for p in (Path("earth.tif"), path)
    )
    assert np.array_equal(built, direct) and 0.1 < built.mean() < 0.5


def water_mask():
    return raster("sea.tif", np.uint8(~earth(10)["is_land"].to_numpy().reshape(18, 36)), west=-180)


def water_polygons():
    sea = earth(10).query("not is_land")
    return vector("sea.geojson", list(box(sea.lon - 5, sea.lat - 5, sea.lon + 5, sea.lat + 5)))


@pytest.mark.parametrize("make", [water_mask, water_polygons])
def test_a_mask_that_marks_water_is_refused_until_the_user_says_so(cli, make):
    mask, answers = make(), saved(noisy(10, noise=0))
    cli("score", answers, "--truth", mask).refused("probably inverted", f"--truth {mask}:water")
    water, land = (landwater.score(answers, truth=f"{mask}:{word}") for word in ("Water", "land"))
    assert (water["accuracy"], land["accuracy"]) == (1, 0)
    assert water["truth"]["name"] == f"{mask}:water"
    assert water["truth"]["sha256"] != land["truth"]["sha256"]


def test_a_run_remembers_that_its_mask_marks_water(cli, tiny):
    command = ("run", "--model", tiny(), "--step", 30, "--force", "--out", "out")
    cli(*command, "--truth", f"{water_mask()}:water").ok()
    true = earth(30)["is_land"].to_numpy().reshape(6, 12)[::2, ::2].sum()
    assert landwater.score("out", stride=2)["true_land_points"] == true
    cli("verify", "out").ok()


def test_a_mask_of_another_world_is_refused():
    moon = "+proj=longlat +R=1737400"
    with rasterio.open(path := raster("k.tif", LAND, west=-180), "r+") as file:
        file.crs = moon
    geopandas.GeoSeries(ISLANDS, crs=moon).to_file("maria.gpkg")
    for read in (
        lambda: LandMask(path),
        lambda: LandMask(Path("maria.gpkg")),
        lambda: open_classes(path, values={"Mare": [1], "Highland": [0]}),
    ):
        with pytest.raises(InputError, match=r"is of the Moon.*not of the Earth"):
            read()
