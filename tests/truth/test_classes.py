from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from shapely import Point, box

from landwater.errors import InputError
from landwater.geo.grid import Grid
from landwater.truth.classes import open_classes
from landwater.truth.vectors import read_points
from tests.support.maps import raster
from tests.support.shapes import vector, zipped

ZONES = [box(0, 0, 20, 20), box(20, 0, 40, 20), box(-60, -30, -40, -10)]


def named(key, *places):
    lat, lon = np.array(places, float).T
    return [key.names[i] if i >= 0 else None for i in key.classes(lat=lat, lon=lon)]


@pytest.mark.parametrize(
    ("name", "to"), [("z.geojson", None), ("z.shp", 3857), ("z.gpkg", "+proj=laea +lon_0=10")]
)
def test_polygons_with_a_named_column(name, to):
    path = vector(name, ZONES, to=to, Zone=["Desert", "forest", "desert "], id=[1, 2, 3])
    key = open_classes(path, column="ZONE")
    assert key.names == ("Desert", "forest") and key.points is None
    places = (10, 10), (10, 30), (-20, -50), (-20, 310), (50, 50), (-10, -170)
    assert named(key, *places) == ["Desert", "forest", "Desert", "Desert", None, None]
    assert key.classes(lat=np.zeros((3, 1)), lon=np.zeros(4)).shape == (3, 4)
    assert open_classes(path, column="id").names == ("1", "2", "3")


def test_a_shapefile_is_hashed_with_its_columns_and_projection():
    files = open_classes(vector("z.shp", ZONES, zone=list("abc"))).files
    assert {file.suffix for file in files} >= {".shp", ".dbf", ".prj"}


def test_a_point_on_a_shared_border_is_in_one_polygon():
    key = open_classes(vector("z.geojson", ZONES, zone=["a", "b", None]))
    assert named(key, (10, 20), (20, 20), (-20, -50)) == ["b", "b", None]


def test_an_overlap_matters_only_between_classes_at_a_point_asked():
    shapes = [box(0, 0, 20, 20), box(10, 0, 30, 20), box(25, 0, 40, 20)]
    key = open_classes(vector("z.geojson", shapes, zone=["a", "a", "b"]))
    assert named(key, (5, 15), (5, 35)) == ["a", "b"]
    with pytest.raises(InputError, match="'a' and 'b' overlap at latitude 5, longitude 27"):
        named(key, (5, 27))


@pytest.mark.parametrize("column", ["climate", None])
def test_an_unknown_or_open_column_lists_the_columns(column):
    with pytest.raises(InputError, match="one of: zone, area"):
        open_classes(vector("z.geojson", ZONES, zone=list("abc"), area=[1, 2, 3]), column=column)


def test_a_layer_is_chosen_by_name():
    for name in ("old", "new"):
        vector("z.gpkg", ZONES[:1], layer=name, zone=[name])
        vector(f"{name}.shp", ZONES[:1], zone=[name])
    for path in (Path("z.gpkg"), zipped("z.zip", "old", "new", folder="in/")):
        assert open_classes(path, layer="New").names == ("new",)
        for layer in (None, "other"):
            with pytest.raises(InputError, match="old, new"):
                open_classes(path, layer=layer)


def test_a_regional_raster_across_180():
    path = raster("r.tif", np.uint8([[1, 2], [255, 3]]), west=170, north=20, step=10, nodata=255)
    key = open_classes(path, values={"ice": [9], "wet": [2, 3], "dry": [1]})
    assert key.names == ("wet", "dry")
    places = (15, 175), (15, -175), (5, 175), (0, -170), (25, 175), (15, 165), (15, -165)
    assert named(key, *places) == ["dry", "wet", None, "wet", None, None, None]
    assert named(key, (80, 0)) == [None]
    assert named(open_classes(path, values={"a": [1, 2, 3], "sea": [255]}), (5, 175)) == ["sea"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"values": {"a": [1]}}, "in no class: 2"),
        ({"values": {"a": [1, 2], "b": [2]}}, "both 'a' and 'b'"),
        ({"column": "zone"}, "pixel values"),
    ],
)
def test_a_rasters_values_are_all_accounted_for(options, cause):
    with pytest.raises(InputError, match=cause):
        open_classes(raster("r.tif", np.uint8([[1, 2]]), step=10), **options)


def test_a_table_of_points_as_a_spreadsheet_saves_it():
    text = "Sites\n\nLatitude;LONG;Höhe;Height;Elevation\n10,5;350;Tief;1;2\n;;;;\n-3;20;Hoch;1;2\n"
    Path("p.csv").write_text(text + "7;7;;1;2\n", encoding="utf-8-sig")
    key = open_classes(Path("p.csv"), column="höhe")
    assert key.points["lat"].tolist() == [10.5, -3, 7]
    assert key.points["lon"].tolist() == [-10, 20, 7]
    assert named(key, (-3, 20), (10.5, -10), (7, 7), (0, 0)) == ["Hoch", "Tief", None, None]


def test_one_place_with_two_classes_is_refused():
    Path("p.csv").write_text("lat,lon,zone\n1,190,a\n1,-170,b\n")
    with pytest.raises(InputError, match="both 'a' and 'b'"):
        open_classes(Path("p.csv"))


@pytest.mark.parametrize(("name", "to"), [("p.geojson", None), ("p.shp", 3857)])
def test_points_of_a_vector_file_keep_their_order(name, to):
    path = vector(name, [Point(30, -5), Point(200, 60)], to=to, zone=["b", "a"])
    points = read_points(path)
    assert (points["lat"].tolist(), points["lon"].tolist()) == ([-5, 60], [30, -160])
    assert named(open_classes(path), (60, -160), (-5, 30)) == ["a", "b"]


def test_what_is_not_a_list_of_points_is_refused(monkeypatch):
    Path("p.csv").write_text("lat,lon\n10,20\n139.7,35.7\n")
    for path in (Path("p.csv"), vector("p.geojson", [Point(35.7, 139.7)])):
        with pytest.raises(InputError, match="swapped"):
            read_points(path)
    with pytest.raises(InputError, match="holds no points"):
        read_points(vector("z.geojson", ZONES))
    monkeypatch.setattr("landwater.truth.vectors.MAX_POINTS", 1)
    for path in (Path("p.csv"), vector("two.geojson", [Point(0, 0), Point(1, 1)])):
        with pytest.raises(InputError, match="limit of 1 "):
            read_points(path)


def test_polygons_and_their_raster_agree_even_on_borders():
    counts = np.random.default_rng(0).integers(0, 3, (6, 12)).astype(np.uint8)
    cells = [box(30 * x, 60 - 30 * y, 30 * x + 30, 90 - 30 * y) for y, x in np.ndindex(6, 12)]
    keys = (
        open_classes(vector("z.geojson", cells, zone=counts.ravel())),
        open_classes(raster("z.tif", counts), values={str(i): [i] for i in range(3)}),
    )
    grid = Grid(step_deg=15)
    for shift in (0, 7.5):
        found = [key.classes(lat=grid.lat + shift, lon=grid.lon + shift) for key in keys]
        assert np.array_equal(*found)


def netcdf(**variables):
    """With the bounds of its cells, which are a variable but no map."""
    lat, lon = np.array([-45.0, 45.0]), np.arange(-135.0, 180, 90)
    maps = {name: (("lat", "lon"), np.uint8(values)) for name, values in variables.items()}
    axes = {
        "lat": ("lat", lat, {"units": "degrees_north"}),
        "lon": ("lon", lon, {"units": "degrees_east"}),
    }
    bounds = {"lat_bnds": (("lat", "side"), lat[:, None] + [-45, 45])}
    xr.Dataset(maps | bounds, axes).to_netcdf("z.nc", engine="h5netcdf")
    return Path("z.nc")


def test_a_netcdf_variable_is_chosen_by_layer():
    zone, values = [[1, 1, 1, 2], [2, 2, 1, 1]], {"Warm": [1], "Cold": [2]}
    places = (45, -135), (45, 135), (-45, 135)
    assert named(open_classes(netcdf(zone=zone), values=values), *places) == [
        "Cold",
        "Warm",
        "Cold",
    ]
    path = netcdf(zone=zone, later=np.full((2, 4), 2))
    for layer, expected in {"Zone": ["Cold", "Warm", "Cold"], "later": ["Cold"] * 3}.items():
        assert named(open_classes(path, values=values, layer=layer), *places) == expected
    for layer in (None, "other"):
        with pytest.raises(InputError, match=r": zone, later(;|$)"):
            open_classes(path, layer=layer)
    with pytest.raises(InputError, match="has no layers"):
        open_classes(raster("z.tif", np.uint8(zone)), values=values, layer="zone")
