import ast
import inspect
import re

import numpy as np
import pandas as pd
import pytest

import landwater
from landwater import InputError, open_run, score
from tests.support.maps import earth, noisy, saved
from tests.support.running import ROOT


def test_the_docs_list_exactly_what_is_public():
    text = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `landwater\.(\w+)", text, re.MULTILINE)) == set(landwater.__all__)


def test_functions_return_what_the_commands_print(cli, run):
    assert landwater.compare(run) == cli("compare", run, "--json").json
    assert landwater.verify([run]) == cli("verify", run, "--json").json
    (run / "map.png").write_bytes(b"")
    assert not landwater.verify(run)[0]["passed"]


def test_options_are_typed_and_checked(run):
    assert inspect.signature(landwater.plot).parameters["dpi"].annotation is int
    with pytest.raises(TypeError, match="colour"):
        landwater.plot(run, colour="red")
    for runs, options in [([], {}), (run, {"labels": "A"}), (run, {"threshold": 2})]:
        with pytest.raises(InputError):
            landwater.compare(runs, **options)


def test_open_run_has_the_truth_weight_and_top_token(stored):
    dataset, rows = open_run(stored()), pd.read_csv(stored() / "answers.csv")
    assert (dataset["truth"].values.ravel() == earth(30)["is_land"]).all()
    assert list(dataset["top_token"].values.ravel()) == list(
        map(ast.literal_eval, rows["top_token"])
    )
    right = (dataset["log_odds"] > 0) == dataset["truth"]
    wanted = score(stored())["accuracy_weighted"]
    assert float(right.weighted(dataset["weight"]).mean()) == pytest.approx(wanted)
    assert not (dataset - dataset)["p_land"].any()


def test_the_truth_of_other_tasks(stored):
    moon, places = open_run(stored(task="moon")), open_run(stored(task="continents"))
    assert abs(moon["elevation_m"] - moon["truth"]).mean() == pytest.approx(score(moon)["mae_m"])
    assert (places["answer"] == places["truth"]).mean() == pytest.approx(score(places)["accuracy"])
    assert places["truth"].flag_meanings == places["answer"].flag_meanings


@pytest.mark.parametrize(
    "options", [{}, {"jitter": True}, {"task": "moon"}, {"task": "continents"}]
)
def test_score_takes_what_open_run_returns(stored, options):
    run = stored(**options)
    assert score(open_run(run)) == score(run)


def test_a_selection_is_scored_on_its_own_points(tmp_path, monkeypatch):
    table = noisy(30).drop([3, 40])
    dataset, north = open_run(saved(table)), score(saved(table[table["lat"] > 0], "north.csv"))
    monkeypatch.chdir(tmp_path.parent)
    assert dataset["weight"].sum() == pytest.approx(np.cos(np.radians(table["lat"])).sum())
    for part in dataset.sel(lat=slice(90, 0)), dataset.where(dataset["lat"] > 0)[["p_land"]]:
        found = score(part)
        assert (found["points"], found["intervals"]) == (35, north["intervals"])


def test_changed_values_are_refused_and_the_advice_works():
    dataset = open_run(path := saved(noisy(30)))
    changed = dataset.assign(p_land=1 - dataset["p_land"])
    for each in changed, dataset.assign_coords(lon=dataset["lon"] + 30), dataset["p_land"], 7:
        with pytest.raises(InputError, match="to_csv"):
            score(each)
    changed["p_land"].to_series().dropna().to_csv("mine.csv")
    assert score("mine.csv")["auc"] == pytest.approx(1 - score(path)["auc"])


def test_opening_downloads_no_truth(caplog):
    path = saved(earth(30)[["lat", "lon"]].assign(elevation_m=100))
    assert "truth" not in open_run(path, task="moon") and "truth='builtin'" in caplog.text
    dataset = open_run(path, task="moon", truth="builtin")
    assert "truth" in dataset and score(dataset) == score(path, task="moon", truth="builtin")
