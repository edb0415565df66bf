"""A raster of heights is read in the unit and place that it declares, or is refused."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil

from landwater.errors import InputError
from landwater.geo.grid import Grid
from landwater.geo.worlds import RADIUS_M
from landwater.truth.packaged import packaged_raster
from landwater.truth.surface import Surface
from tests.support.maps import raster

HEIGHTS = np.random.default_rng(0).integers(-6000, 6000, (18, 36)).astype(np.float32)
GRID = Grid(step_deg=10)


def label(counts, image, *, radius_km=1737.4, scale_km=None, origin=-0.5):
    """A PDS label and its image, from 0° east. MOLA's labels count pixels from 1: origin 0.5."""
    rows, columns = counts.shape
    counts.tofile("a.img")
    kind = {"<f4": "PC_REAL", ">i2": "MSB_INTEGER", "<i2": "LSB_INTEGER"}[counts.dtype.str]
    Path("a.lbl").write_text(
        f"""PDS_VERSION_ID = PDS3
        TARGET_NAME = MOON
        RECORD_TYPE = FIXED_LENGTH
        RECORD_BYTES = {columns * counts.itemsize}
        ^IMAGE = "a.img"
        OBJECT = IMAGE
          LINES = {rows}
          LINE_SAMPLES = {columns}
          SAMPLE_TYPE = {kind}
          SAMPLE_BITS = {8 * counts.itemsize}
          {image}
        END_OBJECT = IMAGE
        OBJECT = IMAGE_MAP_PROJECTION
          MAP_PROJECTION_TYPE = "SIMPLE CYLINDRICAL"
          A_AXIS_RADIUS = {radius_km} <KM>
          B_AXIS_RADIUS = {radius_km} <KM>
          C_AXIS_RADIUS = {radius_km} <KM>
          CENTER_LATITUDE = 0.0
          CENTER_LONGITUDE = 180.0
          MAP_SCALE = {scale_km or np.pi * radius_km / rows} <KM/PIXEL>
          LINE_PROJECTION_OFFSET = {rows / 2 + origin}
          SAMPLE_PROJECTION_OFFSET = {columns / 2 + origin}
        END_OBJECT = IMAGE_MAP_PROJECTION
        END
        """,
        newline="\r\n",
    )
    return Path("a.lbl")


def tiff(counts, change=None, **options):
    with rasterio.open(path := raster("a.tif", counts, **options), "r+") as file:
        if change:
            change(file)
    return path


def holed(value, rows=1):
    counts = HEIGHTS.copy()
    counts[4 : 4 + rows, 2] = value
    return counts


SAME = {
    "a label in kilometres": lambda: label(HEIGHTS / 1000, "UNIT = KILOMETER\nOFFSET = 1737.4"),
    "a quoted unit": lambda: label(HEIGHTS / 1000, 'UNIT = "KM" /* above the sphere */'),
    "scaled counts": lambda: label(
        (2 * HEIGHTS).astype("<i2"), "UNIT = METER\nSCALING_FACTOR = 0.5\nOFFSET = 1737400."
    ),
    "another datum": lambda: label(HEIGHTS - 600, "UNIT = METER\nOFFSET = 1738000"),
    "a band's unit": lambda: tiff(HEIGHTS / 0.3048, lambda file: file.set_band_unit(1, "ft")),
    "a tag": lambda: tiff(HEIGHTS / 1000, lambda file: file.update_tags(UNITS="kilometres")),
}
REFUSED = {
    "kilometres": ("flat.*kilometres", lambda: tiff(HEIGHTS / 1000)),
    "unscaled counts": ("impossible heights", lambda: tiff(HEIGHTS * 2)),
    "radii": ("impossible heights", lambda: tiff(HEIGHTS + 1_737_400)),
    "no length": ("'mgal'", lambda: label(HEIGHTS, "UNIT = MGAL")),
    "a mask": ("no data", lambda: tiff(HEIGHTS, lambda file: file.write_mask(holed(1e5) < 1e5))),
    "-9999": ("no data", lambda: tiff(holed(-9999))),
    "9999": ("no data", lambda: tiff(holed(9999, rows=8))),
    "NaN": ("no data", lambda: tiff(holed(np.nan))),
    "a missing constant": ("no data", lambda: label(holed(7), "MISSING_CONSTANT = 7")),
}


@pytest.mark.parametrize("kind", SAME)
def test_the_same_heights(kind):
    found = Surface(SAME[kind](), "moon").heights_m(lat=GRID.lat, lon=GRID.lon + 180)
    assert found == pytest.approx(HEIGHTS.ravel(), abs=0.01)


@pytest.mark.parametrize("kind", REFUSED)
def test_refused_even_where_a_gap_is_one_corner_of_four(kind):
    cause, make = REFUSED[kind]
    with pytest.raises(InputError, match=cause):
        Surface(make(), "moon").heights_m(lat=np.array([50.0]), lon=np.array([20.0]))


def ramps(dtype):
    """16 px/deg. A pixel's value tells its row and column from those around."""
    return (
        np.arange(2880, dtype="i2")[:, None] % 61 * 100 + np.arange(5760, dtype="i2") % 97
    ).astype(dtype)


def assert_in_place(surface, counts):
    row, column = np.array([0, 1, 1439, 1440, 2879, 700]), np.array([0, 5759, 2879, 2880, 5759, 1])
    found = surface.heights_m(lat=90 - (row + 0.5) / 16, lon=(column + 0.5) / 16)
    assert found.tolist() == counts[row, column].tolist()


def test_a_rounded_map_scale_moves_nothing():
    counts = ramps(">i2")
    path = label(counts, "UNIT = METER", radius_km=3396.0, scale_km=3.705, origin=0.5)
    assert_in_place(Surface(path, "mars"), counts)
    rasterio.shutil.copy(path, "converted.tif")
    assert_in_place(Surface(Path("converted.tif"), "mars"), counts)
    assert_in_place(Surface(raster("world-file.tif", ramps("i2"), step=0.06251), "mars"), counts)


@pytest.mark.parametrize(
    ("name", "image", "dtype", "scale"),
    [
        ("moon/LDEM_16.LBL", "LDEM_16.IMG", "<i2", 0.5),
        ("mars/megt90n000eb.lbl", "megt90n000eb.img", ">i2", 1),
    ],
)
def test_the_official_products_labels(data, name, image, dtype, scale):
    body, _, name = name.partition("/")
    Path(name).write_bytes((data / body / name).read_bytes())
    (counts := ramps(dtype)).tofile(image)
    assert_in_place(Surface(Path(name), body), counts * scale)


def test_pixels_centred_on_the_edges():
    counts = np.pad(HEIGHTS, ((0, 1), (0, 1)), mode="wrap")
    surface = Surface(raster("a.tif", counts, west=-185, north=95, step=10), "moon")
    found = surface.heights_m(lat=GRID.lat + 5, lon=GRID.lon - 5)
    assert found.tolist() == HEIGHTS.ravel().tolist()


def terrain(world, crs=None):
    """A raster of the world's own heights at 3°. The Earth's are made from its land."""
    grid = Grid(step_deg=3)
    values = packaged_raster(f"{world}.tif").nearest(lat=grid.lat, lon=grid.lon)
    if world == "earth":
        values = np.where(values, 800, -3500) + np.random.default_rng(0).normal(0, 700, len(values))
    return tiff(values.reshape(60, 120), crs and (lambda f: setattr(f, "crs", crs)), west=-180)


@pytest.mark.parametrize("crs", [None, "EPSG:4326"])
@pytest.mark.parametrize("world", RADIUS_M)
def test_a_raster_serves_only_its_own_world_whatever_its_crs(world, crs):
    path = terrain(world, crs)
    for body in ("moon", "mars", "mercury"):
        if body == world:
            assert np.ptp(Surface(path, body).heights_m(**GRID.where)) > 5000
        else:
            with pytest.raises(InputError, match=f"(?i)terrain of (the )?{world}, not"):
                Surface(path, body)


def test_unknown_heights_with_the_earths_crs_are_refused():
    with pytest.raises(InputError, match=r"declares the Earth's CRS.*R=1737400"):
        Surface(tiff(HEIGHTS, lambda file: setattr(file, "crs", "EPSG:4326")), "moon")


def test_a_raster_too_large_to_hold_gives_the_same_heights(monkeypatch):
    path = tiff(holed(np.nan), lambda file: file.write_mask(HEIGHTS < 5000))
    lat, lon = np.random.default_rng(0).uniform((-90, -180), (90, 180), (40, 2)).T
    held = Surface(path, "moon").values(lat=lat[:, None], lon=lon)
    monkeypatch.setattr("landwater.truth.raster._IN_MEMORY_BYTES", 0)
    assert np.array_equal(
        Surface(path, "moon").values(lat=lat[:, None], lon=lon), held, equal_nan=True
    )
