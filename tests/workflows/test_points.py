"""--region, --at and --jitter."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import landwater
from landwater.geo.grid import Grid
from landwater.geo.points import Points
from tests.support.maps import noisy, saved
from tests.support.running import answers

pytestmark = pytest.mark.usefixtures("blank_maps")

CITIES = pd.DataFrame({"lat": [-33.87, 48.8566, 15.0, 0.0], "lon": [151.21, 2.3522, -45.0, -78.5]})


def lines(run):
    return answers(run).splitlines()[1:]


def where(run):
    return pd.read_csv(Path(run) / "answers.csv")[["lat", "lon"]]


@pytest.fixture
def ask(cli, tiny):
    return lambda *more: cli(
        "run", "--model", tiny(), "--threads", 1, "--force", "--out", "run", *more
    )


@pytest.mark.parametrize(
    ("region", "points"),
    [("150,-30,-150,60", 6), ("150 -30 210 60", 6), ("-60,-30,0,30", 4), ("south america", 2)],
)
def test_a_regions_answers_and_scores_are_the_global_runs(cli, stored, region, points):
    own, whole = stored(region=region), stored()
    assert len(lines(own)) == points and set(lines(own)) <= set(lines(whole))
    scores = landwater.score(own)
    assert not scores["partial"]
    assert cli("score", whole, f"--region={region}", "--json").json == scores
    cli("verify", own).ok()


def test_a_regions_baselines_and_intervals_are_its_own():
    table = noisy(2)
    box = table.query("-20 < lon < 60 and -40 < lat < 40")
    scores = landwater.score(saved(table), region="-20,-40,60,40")
    assert scores["points"] == len(box)
    assert scores["accuracy"] == pytest.approx(((box["log_odds"] > 0) == box["is_land"]).mean())
    assert scores["floor"] == pytest.approx(max(box["is_land"].mean(), 1 - box["is_land"].mean()))
    low, high = scores["intervals"]["accuracy_weighted"]
    assert low < scores["accuracy_weighted"] < high


def test_a_small_country_at_a_fine_step(ask):
    ask("--region", "Luxembourg", "--step", 0.25).ok()
    found = where("run")
    assert 3 <= len(found) <= 8
    assert found["lat"].between(49.4, 50.2).all() and found["lon"].between(5.7, 6.6).all()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--region", "1,1,2,2", "--step", 30], ["no point", "--step"]),
        (["--region", "Frnace"], ["France"]),
        (["--region", "35,100,45,140"], ["west, south, east, north"]),
        (["--region", "0,50,10,40"], ["south"]),
        (["--region", "Africa", "--task", "moon", "--truth", "builtin"], ["Africa", "box"]),
        (["--at", "swapped.csv"], ["151.21", "swap"]),
        (["--at", "cities.csv", "--jitter"], ["--jitter"]),
        (["--at", "absent.csv"], ["absent.csv"]),
    ],
)
def test_bad_points_are_refused_before_any_asking(ask, arguments, words):
    saved(CITIES, "cities.csv")
    saved(CITIES.set_axis(["lon", "lat"], axis=1), "swapped.csv")
    ask(*arguments).refused(*words)
    assert not Path("run").exists()


@pytest.mark.parametrize("name", ["cities.csv", "cities.gpkg"])
def test_own_points_are_asked_in_their_order(cli, ask, stored, name):
    CITIES.set_axis(["Latitude", "Longitude"], axis=1).to_csv("cities.csv", sep="\t", index=False)
    shapes = gpd.points_from_xy(CITIES["lon"], CITIES["lat"], crs=4326)
    gpd.GeoDataFrame(geometry=shapes).to_crs(3857).to_file("cities.gpkg")
    ask("--at", name).ok()
    assert where("run").equals(CITIES)
    assert lines(Path("run"))[2] in lines(stored())
    Path(name).unlink()
    scores = cli("score", "run", "--json").json
    assert (scores["true_land_points"], scores["weights"]) == (3, "equal")
    assert "the author chose" in cli("verify", "run").ok().out


def test_other_points_do_not_resume_a_run(ask):
    ask("--at", saved(CITIES)).ok()
    ask("--at", saved(CITIES[1:])).refused("differs in points")


@given(st.sampled_from([0.1, 0.5, 2, 22.5, 90]), st.integers(0, 2**31))
def test_jitter_stays_in_its_cell_whatever_else_is_asked(step, seed):
    grid = Grid(step_deg=step, stride=max(1, int(20 / step)), seed=seed, jitter=True)
    cells = Points.of(**grid.where)
    moved = cells.jittered(grid)
    assert np.abs([moved.lat - cells.lat, moved.lon - cells.lon]).max() < step / 2
    some = np.arange(0, len(cells), 3)
    assert np.array_equal(cells.keeping(some).jittered(grid).ids, moved.ids[some])


def test_jitter_is_even_over_the_cell():
    grid = Grid(step_deg=2, jitter=True)
    cells = Points.of(**grid.where)
    moved = cells.jittered(grid)
    offsets = np.array([moved.lat - cells.lat, moved.lon - cells.lon])
    assert offsets.mean(axis=1) == pytest.approx(0, abs=0.02)
    assert np.cov(offsets) == pytest.approx(np.eye(2) / 3, abs=0.03)


def test_a_jittered_run_is_seeded_and_scored_where_it_asked(cli, stored):
    run = stored(jitter=True)
    assert not where(run).equals(where(stored(jitter=True, seed=1)))
    bare = saved(pd.read_csv(run / "answers.csv"))
    assert landwater.score(bare, weights="equal")["accuracy"] == landwater.score(run)["accuracy"]
    assert landwater.score(run)["auc_within_half_row"] is not None
    cli("verify", run).ok()
