import csv
import io

import numpy as np
import pandas as pd
import pytest
import shapely

from landwater import compare, score
from landwater.geo.grid import on_sphere
from landwater.truth.groups import open_groups
from tests.support.maps import earth, noisy, saved
from tests.support.running import ROOT
from tests.support.shapes import vector

SERVED = ROOT / "tests/compatibility/format-2/served"


@pytest.fixture
def halves():
    boxes = [shapely.box(-180, -90, 0, 90), shapely.box(0, -90, 180, 90)]
    return f"{vector('halves.gpkg', boxes, side=['West', 'East'], size=[1, 2])}:SIDE"


def same_scores(group, alone):
    """A file of part of the grid is given no baselines."""
    assert len(keys := set(group) & set(alone) - {"notes", "baselines"}) > 12
    assert {key: group[key] for key in keys} == {key: alone[key] for key in keys}


@pytest.mark.parametrize("task", ["land-water", "continents", "earth"])
def test_a_groups_scores_are_those_of_its_points_alone(stored, halves, task):
    run = stored(task=task) if task != "land-water" else stored()
    table, groups = pd.read_csv(run / "answers.csv"), score(run, by=halves)["groups"]
    alone = score(saved(table.query("lon > 0")), task=task, truth="builtin")
    assert list(groups) == ["East", "West"] and not groups["East"]["too_small"]
    same_scores(groups["East"], alone)


def test_a_column_of_an_answers_file_gives_groups_and_leaves_the_whole_alone():
    table = noisy().assign(zone=lambda t: np.where(t["lat"] > 30, "north", ""))
    scores = score(saved(table), by="map.csv:zone")
    same_scores(scores.pop("groups")["north"], score(saved(table.query("lat > 30"), "north.csv")))
    assert scores == score("map.csv")


def test_a_groups_baselines_are_the_whole_maps_at_its_points(halves):
    by_latitude = earth(2).groupby("lat")["is_land"].mean()
    path = saved(earth(10).assign(p_land=lambda t: t["lat"].map(by_latitude)))
    for group in score(path, by=halves)["groups"].values():
        baseline = group["baselines"]["latitude_only"]
        assert baseline["intervals"]["auc"] == group["intervals"]["auc"]
        assert baseline["brier"] == pytest.approx(group["brier"])


def test_combined_wordings_have_groups(stored, halves):
    run = stored(phrasing="all", step=90)
    [board] = compare(run, by=halves)
    east = score(run, region="0,-90,180,90")["brier"]
    assert board["groups"]["East"]["runs"][0]["brier"] == east
    assert score(run, by=halves)["groups"]["East"]["brier"] == east


def test_unanswered_points_count_against_their_own_group(halves):
    table = noisy(30).assign(answer=lambda t: np.where(t["log_odds"] > 0, "Land", "Water"))
    table.loc[table["lon"] == 15, "answer"] = "I cannot say."
    groups = score(saved(table[["lat", "lon", "answer"]]), by=halves)["groups"]
    assert [(g["unanswered"], bool(g["worst_case"])) for g in groups.values()] == [
        (6, True),
        (0, False),
    ]


def test_the_sea_goes_to_the_nearest_continent_only_for_land_or_water(stored):
    lat, lon = np.array([[0, 0], [-25, 75], [35, -70], [-68, 179.9], [34, 137], [46, -5]]).T
    names = open_groups("Continent").names_at(lat=lat, lon=lon, share_sea=True)
    assert list(names) == ["Africa", "Africa", "North America", "Antarctica", "Asia", "Europe"]
    run = stored(task="continents")
    scores = score(run, by="continent")
    recall = {name: group["accuracy_weighted"] for name, group in scores["groups"].items()}
    assert "Ocean" in recall and recall == pytest.approx(
        {name: scores["recall"][name] for name in recall}
    )


def test_the_sea_goes_to_the_nearest_polygon_across_180_and_other_land_to_none():
    lat, lon = np.array([-10.0, 20, 60]), np.array([179.0, -120, -30])
    discs = shapely.buffer(shapely.points(lon, lat), 0.001)
    groups, table = open_groups(f"{vector('a.geojson', discs, n=list('abc'))}:n"), earth(6)
    where = {axis: table[axis].to_numpy() for axis in ("lat", "lon")}
    nearest = (on_sphere(**where) @ on_sphere(lat=lat, lon=lon).T).argmax(axis=1)
    names, sea = groups.names_at(**where, share_sea=True), ~table["is_land"]
    assert (names[sea] == np.array(list("abc"))[nearest[sea]]).all()
    assert (names[~sea] == "").mean() > 0.98  # Lakes are water.


def test_small_groups_say_so(cli):
    path = saved(noisy())
    groups = cli("score", path, "--by", "country", "--json").json["groups"]
    assert sum(group["points"] for group in groups.values()) == 648
    assert groups["Chad"]["too_small"] and "too small" in groups["Chad"]["notes"][0]
    assert groups["Russia"]["intervals"]["auc_weighted"] and not groups["Russia"]["too_small"]


def test_the_table_shows_only_what_can_be_judged(cli):
    zones = noisy().assign(zone=lambda t: np.where(t["lat"] < -80, "Pole", "Rest"))
    text = cli("score", saved(zones), "--by", "map.csv:zone").ok().out.partition("by zone")[2]
    rest = score("map.csv", by="map.csv:zone")["groups"]["Rest"]
    assert "({:.3f} to {:.3f})".format(*rest["intervals"]["auc_weighted"]) in text
    assert f"{rest['baselines']['latitude_only']['auc_weighted']:.3f}" in text
    assert "Pole" not in text.partition("Too small to judge")[0] and "Pole" in text


def test_compare_ranks_each_group(cli, halves):
    runs = saved(noisy(noise=0.3), "a.csv"), saved(noisy(noise=3), "b.csv")
    [board] = compare(runs, by=halves, reference="b")
    best, other = board["groups"]["West"]["runs"]
    alone = score("a.csv", by=halves)["groups"]["West"]
    assert best["intervals"] == alone["intervals"]
    gap = best["versus_reference"]
    assert gap["auc_weighted"] == pytest.approx(alone["auc_weighted"] - other["auc_weighted"])
    command = "compare", *runs, "--by", halves, "--reference", "b", "--format"
    assert (
        "({:.3f} to {:.3f})".format(*gap["intervals"]["auc_weighted"]) in cli(*command, "latex").out
    )
    rows = csv.DictReader(io.StringIO(cli(*command, "csv").out))
    [row] = (row for row in rows if (row["group"], row["run"]) == ("West", "a"))
    assert float(row["auc_weighted"]) == alone["auc_weighted"]


def test_a_served_run_has_groups(halves):
    assert [group["points"] for group in score(SERVED, by=halves)["groups"].values()] == [4, 4]


@pytest.mark.parametrize(
    ("by", "words"),
    [
        ("halves.gpkg:income", ["no column 'income'", "side, size"]),
        ("halves.gpkg", ["its column"]),
        ("planet", ["continent, country"]),
        ("", ["names no groups"]),
        ("far.csv:zone", ["no point of map"]),
    ],
)
def test_bad_groups_are_refused(cli, halves, by, words):
    saved(pd.DataFrame({"lat": [1], "lon": [2], "zone": ["a"]}), "far.csv")
    cli("score", saved(noisy(30)), "--by", by).refused(*words)


def test_the_moon_has_no_continents(cli, stored):
    cli("score", stored(task="moon"), "--by", "continent").refused("divides the Earth")
