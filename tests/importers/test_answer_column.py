"""Which column of an answers file is the model's."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import landwater
from landwater.errors import InputError
from tests.support.maps import earth, saved

EARTH = earth(30)
WHERE, LAND = EARTH[["lat", "lon"]], EARTH["is_land"].to_numpy()
TRUTH = np.where(LAND, "Land", "Water")


@pytest.mark.parametrize("truth", ["answer", "label"])
@pytest.mark.parametrize(
    ("name", "said"),
    [("gemma", "Land"), ("run_1", "It is land."), ("score", 0.9), ("llama", 1), ("reply", "land")],
)
def test_the_truth_is_never_scored_as_the_models(truth, name, said):
    path = saved(WHERE.assign(**{truth: TRUTH, name: said}))
    assert landwater.score(path, answer_column=name)["accuracy"] == pytest.approx(LAND.mean())
    if (truth, name) == ("label", "reply"):
        assert landwater.score(path)["accuracy"] == pytest.approx(LAND.mean())
    else:
        with pytest.raises(InputError, match=f"{truth} or {name}.*--answer-column"):
            landwater.score(path)


@pytest.mark.parametrize(
    "columns",
    [
        {"model_output": "Hard to say."},
        {"gemma": "I would guess at land here"},
        {"reply": ["Hm", *TRUTH[1:]]},
        {"p_land": [np.nan, *[0.9] * 71]},
    ],
    ids=str,
)
def test_the_truth_never_stands_in_for_answers_that_cannot_be_read(columns):
    with pytest.raises(InputError, match="--answer-column"):
        landwater.score(saved(WHERE.assign(answer=TRUTH, **columns)))


def test_facts_about_a_request_are_no_answers():
    facts = {"prompt": "Land or Water?", "latency_s": 0.4, "temperature": 1, "correct": 1}
    assert landwater.score(saved(WHERE.assign(answer=TRUTH, **facts)))["accuracy"] == 1


@pytest.mark.parametrize("name", ["prediction", "prediction_m", "gemma"])
def test_heights(name):
    path, options = saved(WHERE.assign(elevation=5.0, **{name: 70})), {"truth": "builtin"}
    with pytest.raises(InputError, match=f"elevation or {name}.*--answer-column"):
        landwater.score(path, task="moon", **options)
    opened = landwater.open_run(path, task="moon", answer_column=name, **options)
    assert (opened["elevation_m"] == 70).all()
    assert landwater.score(opened) == landwater.score(
        path, task="moon", answer_column=name, **options
    )


def test_every_command_takes_it(cli):
    path = saved(WHERE.assign(answer=TRUTH, **{"Model Output": "Land"}))
    flag = ("--answer-column", "Model Output")
    for command in ("score", "quadrants", "compare", "plot", "report", "export"):
        cli(command, path).refused("answer or model_output", "--answer-column")
        cli(command, path, *flag, *["--layer", "map"] * (command == "plot")).ok()
    with xr.open_dataset("map.nc") as exported:
        assert (exported["p_land"] == 1).all()
    other = saved(WHERE.assign(p_land=0.1), "other.csv")
    [board] = cli("compare", path, other, *flag, "--json").json
    assert {run["run"]: run["says_land"] for run in board["runs"]} == {"map": 1, "other": 0}
    cli("score", other, *flag).refused("Model Output", "--answer-column")


def test_a_run_folder_has_no_column_to_choose(cli, run):
    cli("score", run, "--answer-column", "p_land").refused("--answer-column")


@pytest.mark.parametrize(("key", "form"), [("probs", float), ("logprobs", np.log)])
def test_nested_probabilities_are_read(key, form):
    rows = [
        {"lat": lat, "lon": lon, "choice": "Land", key: {"Land": form(p), "Water": form(1 - p)}}
        for lat, lon, p in zip(WHERE["lat"], WHERE["lon"], 0.6 + 0.3 * LAND, strict=True)
    ]
    Path("map.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert landwater.score("map.jsonl")["auc"] == 1
