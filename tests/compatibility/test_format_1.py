"""Runs stored in format 1 open whole, and the commands that made them still write format 1."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import landwater
from tests.compatibility.interface import FORMAT_1, key_paths
from tests.support.running import ROOT, answers, record

SPANISH = ROOT / "configs/spanish.toml"
COMMANDS = {
    "land-water": {"step": 90},
    "bands": {"step": 90, "task": "mars"},
    "number": {"step": 90, "task": "moon", "readout": "number"},
    "samples": {"step": 90, "task": "moon", "readout": "number", "samples": 3},
    "own-question": {"step": 10, "points": 8, "task": SPANISH, "readout": "first-token"},
}


@pytest.mark.parametrize("name", [*COMMANDS, "reused"])
def test_it_verifies_and_scores_as_it_did(cli, name):
    run = FORMAT_1 / name
    cli("verify", run).ok()
    assert cli("score", run, "--json").out == (run / "scores.json").read_text()
    table = pd.read_csv(run / "answers.csv")
    column = "p_land" if "p_land" in table else "elevation_m"
    opened = landwater.open_run(run)[column].to_series().dropna()
    assert opened.to_numpy() == pytest.approx(table[column].to_numpy())


def test_an_unfinished_run_scores_as_partial():
    found = landwater.score(FORMAT_1 / "unfinished")
    assert found["partial"]
    assert found["points"] == answers(FORMAT_1 / "unfinished").count(b"\n") - 1


def test_a_finished_run_is_resumed_untouched(demo, tmp_path):
    run = Path(shutil.copytree(FORMAT_1 / "reused", tmp_path / "run"))
    landwater.run(demo, step=30, out=run)
    for path in run.iterdir():
        assert path.read_bytes() == (FORMAT_1 / "reused" / path.name).read_bytes()


def test_a_run_of_first_tokens_resumes_as_it_was_asked(demo, tmp_path, caplog):
    run = Path(shutil.copytree(FORMAT_1 / "own-question", tmp_path / "run"))
    landwater.run(demo, task=SPANISH, step=10, points=8, out=run)
    assert record(run) == record(FORMAT_1 / "own-question") and "first token" in caplog.text


@pytest.mark.parametrize("name", COMMANDS)
def test_its_command_writes_the_same_files(demo, name):
    stored = FORMAT_1 / name
    run = landwater.run(demo, out="run", truth="builtin", force=True, threads=1, **COMMANDS[name])
    new, old = record(run), record(stored)
    for key in ("format_version", "question", "samples", "grid", "prompt", "truth"):
        assert json.dumps(new[key]) == json.dumps(old[key])
    assert list(new) == list(old) and list(new["sha256"]) == list(old["sha256"])
    assert list(new["stints"][0]) == list(old["stints"][0])
    scores = [json.loads((each / "scores.json").read_text()) for each in (run, stored)]
    assert list(key_paths(scores[0], "")) == list(key_paths(scores[1], ""))
    if "AVX512_VNNI = 1" in new["stints"][0]["machine"]["cpu_features"]:  # As the fixtures' build.
        assert answers(run) == answers(stored) and scores[0] == scores[1]
    else:
        ours, theirs = (pd.read_csv(each / "answers.csv") for each in (run, stored))
        assert list(ours) == list(theirs)
        assert (ours.filter(like="logp") - theirs.filter(like="logp")).abs().max().max() < 1
