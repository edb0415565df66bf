import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from landwater.errors import InputError
from landwater.geo.grid import Grid
from landwater.truth import official
from landwater.truth.choose import open_surface
from landwater.truth.raster import DATA
from landwater.truth.surface import Surface
from tests.support.maps import MOON, raster
from tests.support.running import files_up_to, free_port, record
from tests.support.web import serving

COUNTS = np.random.default_rng(0).integers(-4000, 4000, (18, 36)).astype(np.int16)


def at(surface, lat, lon):
    return surface.heights_m(lat=np.array([lat], float), lon=np.array([lon], float))[0]


@pytest.mark.parametrize(
    ("body", "label", "means"),
    [("moon", "LDEM_4.LBL", (-529.5, -254.8)), ("mars", "megt90n000cb.lbl", (-723.0, -554.7))],
)
def test_means_of_the_real_products(data, body, label, means):
    grid = Grid()
    for spec in (str(data / body / label), "builtin"):
        heights = open_surface(body, spec).reader.heights_m(lat=grid.lat, lon=grid.lon)
        found = heights.mean(), np.average(heights, weights=np.cos(np.radians(grid.lat)))
        assert found == pytest.approx(
            means, abs=6 if spec == "builtin" else 0.06
        )  # It is smoothed.


def test_olympus_and_hellas_are_in_place(data):
    mars = Surface(data / "mars/megt90n000cb.lbl", "mars")
    assert (at(mars, 17.375, -133.125), at(mars, -32.875, 62.125)) == (21_134, -8_068)


def test_ldem_4_against_moonmapbenchs_truth(data):
    table = pd.read_csv(data / MOON)
    ours = Surface(data / "moon/LDEM_4.LBL", "moon").heights_m(
        lat=table["lat"].to_numpy(), lon=table["lon"].to_numpy()
    )
    assert np.corrcoef(ours, table["truth_m"])[0, 1] == pytest.approx(0.9956, abs=6e-5)
    assert np.abs(ours - table["truth_m"]).mean() == pytest.approx(128.9, abs=0.06)


@pytest.mark.parametrize("west", [0, -180])
def test_bilinear_across_the_seam_and_clamped_at_the_poles(west):
    counts = np.roll(COUNTS, -west // 10, axis=1)
    surface = Surface(raster("t.tif", counts, west=west, scale=0.5), "moon")
    assert at(surface, 85, 5) == at(surface, 90, 5) == COUNTS[0, 0] / 2
    assert at(surface, 80, 0) == pytest.approx(COUNTS[:2, [0, -1]].mean() / 2)
    assert at(surface, -85, -180) == pytest.approx(COUNTS[-1, 17:19].mean() / 2)


def test_a_regional_raster_is_refused():
    with pytest.raises(InputError, match="global"):
        Surface(raster("t.tif", COUNTS, step=1), "moon")


def test_no_data_is_refused_before_any_asking(cli, tiny, tmp_path):
    holed = COUNTS.copy()
    holed[1, 1] = -32768
    truth = raster("t.tif", holed, nodata=-32768)
    cli("run", "--model", tiny(), "--task", "moon", "--step", 30, "--truth", truth).refused(
        "75", "15"
    )
    assert not (tmp_path / "runs").exists()


@pytest.fixture
def publisher(monkeypatch, tmp_path):
    """Serves small files of each product's real layout, under their real names."""
    files = {
        "moon": COUNTS.astype("<i2").tobytes(),
        "mars": COUNTS.astype(">i2").tobytes(),
        "mercury": raster("m.tif", COUNTS, nodata=-32768).read_bytes(),
    }
    monkeypatch.setenv("LANDWATER_CACHE", str(tmp_path / "cache"))
    with serving({}) as server:
        for body, content in files.items():
            product = official.PRODUCTS[body]
            name, sha256 = product.url.rpartition("/")[2], hashlib.sha256(content).hexdigest()
            server.files[name] = content
            monkeypatch.setitem(
                official.PRODUCTS,
                body,
                replace(product, url=f"{server.url}/{name}", sha256=sha256, rows=18),
            )
        yield server


@pytest.mark.parametrize(("body", "scale"), [("moon", 0.5), ("mars", 1), ("mercury", 0.5)])
def test_an_official_product_is_downloaded_once(publisher, body, scale):
    for _ in range(2):
        assert at(open_surface(body, None).reader, 65, -15) == COUNTS[2, -2] * scale
    assert len(publisher.downloads) == 1


def test_a_download_that_does_not_fit_is_named(publisher):
    with files_up_to(500), pytest.raises(OSError, match=r"too large.*LDEM_16\.IMG"):
        open_surface("moon", None)
    assert at(open_surface("moon", None).reader, 65, -15) == COUNTS[2, -2] / 2


def test_a_run_defaults_to_the_official_truth(publisher, cli, tiny, tmp_path):
    command = ("run", "--model", tiny(), "--task", "moon", "--step", 90, "--force", "--out", "out")
    publisher.corrupt = True
    cli(*command).refused("sha256", code=1)
    publisher.corrupt = False
    assert "LRO LOLA LDEM_16 (official)" in cli(*command).ok().out
    assert record(tmp_path / "out")["truth"]["source"] == "official"


def test_a_failed_download_gives_the_offline_command(publisher, cli, monkeypatch):
    gone = replace(official.PRODUCTS["mars"], url=f"http://127.0.0.1:{free_port()}/mars.img")
    monkeypatch.setitem(official.PRODUCTS, "mars", gone)
    cli("run", "--model", "smollm2-135m", "--task", "mars").refused(
        "landwater run --model smollm2-135m --task mars --truth builtin", code=1
    )


@pytest.mark.parametrize(("body", "mean"), [("moon", -254.8), ("mars", -554.7)])
def test_the_builtin_means_by_area_are_the_real_products(body, mean):
    grid = Grid()
    heights = Surface(DATA / f"{body}.tif", body).heights_m(lat=grid.lat, lon=grid.lon)
    assert np.average(heights, weights=np.cos(np.radians(grid.lat))) == pytest.approx(mean, abs=6)


def test_the_builtin_olympus_and_hellas_are_in_place():
    mars = Surface(DATA / "mars.tif", "mars")
    assert at(mars, 17.375, -133.125) > 19_000 and at(mars, -32.875, 62.125) < -7_000
