import numpy as np
import pytest

from landwater import score
from landwater.geo.grid import Grid
from landwater.questions import bands
from landwater.truth.choose import open_surface
from tests.support.maps import MOON, earth, raster, saved
from tests.support.questions import load_question


def test_moonmapbenchs_answers(data):
    own = score(data / MOON)
    assert [own[key] for key in ("mae_m", "mae_zero_m", "mae_weighted_m")] == pytest.approx(
        [1513.5, 1924.8, 1255.0], abs=0.06
    )
    assert own["skill"] == pytest.approx(1 - own["mae_m"] / own["mae_mean_m"])
    assert own["truth"]["source"] == "column"
    assert score(data / MOON, truth=data / "moon/LDEM_4.LBL")["mae_m"] == pytest.approx(
        1480.4, abs=0.06
    )


@pytest.mark.parametrize(
    ("body", "skill", "right_band_m"),
    [("earth", 0.34, 558), ("moon", 0.02, 278), ("mars", 0.54, 309), ("mercury", 0.32, 138)],
)
def test_what_latitude_and_the_right_band_earn(body, skill, right_band_m):
    found = score(saved(earth(2).assign(elevation_m=0)), task=body, truth="builtin")
    assert found["baselines"]["latitude_only"]["skill"] == pytest.approx(skill, abs=0.006)
    assert found["correlation"] is None and found["mae_m"] == found["mae_zero_m"]
    truth = open_surface(body, "builtin").reader.heights_m(lat=Grid().lat, lon=Grid().lon)
    best = bands.right_band(truth, np.array(load_question(body).bands.edges))
    assert np.abs(best - truth).mean() == pytest.approx(right_band_m, abs=1)


def test_quantiles_and_crps_match_a_fine_sum():
    rng, edges = np.random.default_rng(0), np.array([-4000, -1000, 0, 500, 6000])
    shares, truth = rng.dirichlet(np.ones(4), 6), np.array([-5000, -2000, 0, 100, 3000, 7000])
    heights = np.arange(-8000, 8000) + 0.5
    below = np.array([np.interp(heights, edges, [0, *row.cumsum()]) for row in shares])
    crps = ((below - (heights > truth[:, None])) ** 2).sum(axis=1)
    assert bands.crps(shares, edges, truth) == pytest.approx(crps, rel=1e-4)
    assert bands.quantile(shares, edges, 0.5) == pytest.approx(
        heights[(below > 0.5).argmax(axis=1)], abs=1
    )


def test_echoes_are_counted_and_said(cli):
    table = earth(22.5)
    path = saved(table.assign(elevation_m=np.where(table["lon"] < 0, table["lat"].abs(), 5000)))
    assert score(path, task="mars", truth="builtin")["echo_share"] == 0.5
    assert (
        "50.0% of the answers repeat"
        in cli("score", path, "--task", "mars", "--truth", "builtin").out
    )
    cli("score", path).refused("--task")


def test_quadrants_show_the_mean_error(cli):
    table, heights = earth(30), 100 * np.arange(72, dtype=np.int16)
    truth = raster("truth.tif", heights.reshape(6, 12), west=-180)
    path = saved(table.assign(elevation_m=heights + 300 * (table["lat"] > 0) * (table["lon"] < 0)))
    [found] = cli("quadrants", path, "--truth", truth, "--json").json
    assert found["bias_m"] == pytest.approx({"NW": 300, "NE": 0, "SW": 0, "SE": 0})
    assert found["percentile_bias"]["NW"] > 0 > found["percentile_bias"]["NE"]


def test_a_run_keeps_its_truth_and_its_csv_scores_alike(stored):
    run = stored(task="moon")
    found, bare = score(run), score(run / "answers.csv", task="moon", truth="builtin")
    assert found["truth"]["source"] == "builtin" and 0 < found["inside_80"] <= 1
    assert (bare["mae_m"], bare["crps_m"]) == (found["mae_m"], found["crps_m"])
