"""The committed runs are the fixtures of format version 1: every release must open them whole."""

import shutil
from pathlib import Path

import pytest

import landwater
from tests.support.running import ROOT, answers, record

RUNS = ROOT / "runs"
POINTS = {"hemisphere": 16_200, "signed": 16_200, "moon": 128, "mars": 128, "mercury": 128}


@pytest.mark.parametrize("name", POINTS)
def test_a_format_1_run_opens_whole(cli, name):
    run = RUNS / f"smollm2-135m-{name}"
    assert record(run)["format_version"] == 1
    assert "passed" in cli("verify", run).ok().out
    dataset = landwater.open_run(run)
    assert dataset["p_land" if "p_land" in dataset else "elevation_m"].count() == POINTS[name]


@pytest.mark.parametrize("name", ["signed", "moon"])
def test_the_demo_model_gives_the_committed_answers(cli, demo, name):
    result = cli("verify", RUNS / f"smollm2-135m-{name}", "--model", demo, "--sample", 2).ok()
    assert f"2 of {POINTS[name]:,} rows asked again" in result.out


def test_a_format_1_run_is_resumed_as_finished(cli, demo, tmp_path):
    stored = RUNS / "smollm2-135m-mars"
    run = Path(shutil.copytree(stored, tmp_path / "run"))
    cli("run", "--model", demo, "--task", "mars", "--step", 22.5, "--out", run).ok()
    assert answers(run) == answers(stored)
    assert record(run)["stints"] == record(stored)["stints"]
