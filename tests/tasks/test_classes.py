"""Continents and countries."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import landwater
from landwater.geo.grid import Grid
from landwater.questions.places import CONTINENTS
from landwater.truth.places import builtin_classes
from tests.support.maps import saved
from tests.support.running import answers


def true_continents(step=10):
    grid, key = Grid(step_deg=step), builtin_classes("continents")
    names = np.array(key.names)[key.classes(lat=grid.lat, lon=grid.lon)]
    return pd.DataFrame({"lat": grid.lat, "lon": grid.lon, "answer": names})


def by_area(table, right):
    return np.average(right, weights=np.cos(np.radians(table["lat"])))


@pytest.fixture(scope="module")
def continents(stored):
    return stored(task="continents")


def test_the_scores_equal_a_count_from_the_csv(continents):
    table, true = pd.read_csv(continents / "answers.csv"), true_continents(30)["answer"]
    assert list(table)[:3] == ["lat", "lon", "answer"]
    logp = table.filter(like="logp_").set_axis(CONTINENTS, axis=1)
    land, scores = true != "Ocean", landwater.score(continents)
    assert (logp.idxmax(axis=1) == table["answer"]).all()
    assert scores["accuracy_weighted"] == pytest.approx(by_area(table, table["answer"] == true))
    for key, own in (("", logp), ("_centred", logp - logp.mean())):
        right = own.drop(columns="Ocean").idxmax(axis=1) == true
        found = scores[f"accuracy_on_land{key}_weighted"]
        assert found == pytest.approx(by_area(table[land], right[land]))


def test_recall_confusion_and_baselines():
    true = true_continents(2)
    said = true.assign(answer=true["answer"].mask(true["answer"].eq("Asia") & (true["lon"] > 100)))
    scores = landwater.score(saved(said.fillna("Europe")), task="continents")
    asia, land = true[true["answer"] == "Asia"], true[true["answer"] != "Ocean"]
    kept = by_area(asia, asia["lon"] <= 100)
    assert scores["recall"] == pytest.approx(dict.fromkeys(CONTINENTS, 1) | {"Asia": kept})
    assert scores["confusion"]["Asia"] == pytest.approx({"Asia": kept, "Europe": 1 - kept})
    low, high = scores["intervals"]["recall"]["Asia"]
    assert low < kept < high
    on_land = {name: own["accuracy_on_land_weighted"] for name, own in scores["baselines"].items()}
    assert on_land["commonest_class"] == pytest.approx(by_area(land, land["answer"] == "Asia"))
    assert on_land["commonest_class"] == pytest.approx(0.30, abs=0.01)
    commonest = land.groupby("lat")["answer"].transform(lambda row: row.value_counts().iloc[0])
    in_row = land.groupby("lat")["answer"].transform("size")
    assert on_land["latitude_only"] == pytest.approx(by_area(land, commonest / in_row))


def test_centred_scores_of_one_class_are_undefined(cli, continents):
    keys = "accuracy_on_land_centred_weighted", "accuracy_centred_weighted"

    def defined(*options):
        scores = cli("score", continents, "--json", *options).json
        return [scores[key] is not None for key in keys]

    assert defined() == [True, True]
    assert defined("--region", "Africa") == [False, False]
    [board] = cli("compare", continents, "--region", "Africa", "--json").json
    assert board["runs"][0][keys[0]] is None


def test_plain_writes_the_same_bytes(stored):
    shared, plain = (stored(task="continents", step=60, engine=e) for e in ("shared", "plain"))
    assert answers(shared) == answers(plain)


def test_countries_are_asked_on_land_alone(stored):
    run = stored(task="countries", region="-10,15,20,50", step=15)
    assert pd.read_csv(run / "answers.csv")[["lat", "lon"]].to_numpy().tolist() == [
        [37.5, -7.5],
        [22.5, -7.5],
        [22.5, 7.5],
    ]
    scores = landwater.score(run)
    assert set(scores["confusion"]) == {"Portugal", "Mauritania", "Algeria"}
    assert not scores["partial"]


def test_every_command_takes_them(cli, continents, stored, tiny):
    other = stored(task="continents", phrasing="signed", step=90)
    assert "South America" in cli("score", continents).ok().out
    assert "Commonest class" in cli("compare", continents, other).ok().out
    assert "Antarctica" in cli("prompt", "--model", tiny(), "--task", "continents").ok().out
    assert cli("quadrants", continents, "--json").json[0]["accuracy"].keys() >= {"NW", "SE"}
    cli("report", continents, other, "--out", "page.html").ok()
    assert "exact" in cli("verify", continents, "--model", tiny(), "--sample", 3).ok().out
    cli("export", continents, "--out", "map.nc").ok()
    with xr.open_dataset("map.nc") as exported:
        names = np.array(CONTINENTS)[exported["answer"].to_numpy().astype(int).ravel()]
    assert names.tolist() == pd.read_csv(continents / "answers.csv")["answer"].tolist()


def test_an_answer_that_its_row_does_not_give_is_refused(cli, continents, tmp_path):
    table = pd.read_csv(continents / "answers.csv", dtype=str)
    table.loc[3, "answer"] = "Asia" if table.loc[3, "answer"] != "Asia" else "Africa"
    (tmp_path / "run.json").write_bytes((continents / "run.json").read_bytes())
    saved(table, "answers.csv")
    cli("score", tmp_path).refused("line 5", "answer")
