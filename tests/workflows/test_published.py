"""The committed runs are the fixtures of format version 1: every release must open them whole."""

import shutil
from pathlib import Path

import pytest

import landwater
from landwater.store.read import read_rows
from landwater.store.record import read_record
from landwater.workflows.sweep_file import read_sweep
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


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("signed", {"phrasing": "signed", "step": 30}),
        ("moon", {"task": "moon", "truth": "builtin", "step": 22.5, "region": "-180,-45,180,45"}),
    ],
)
def test_the_demo_model_gives_the_committed_answers(demo, name, options):
    """They are in llama.cpp's arithmetic, so they are only near, but nearer than shuffled rows."""
    folders = RUNS / f"smollm2-135m-{name}", landwater.run(demo, out="run", threads=1, **options)
    stored, again = (read_rows(folder, read_record(folder)) for folder in folders)
    rows = stored.table.iloc[stored.points.find(**again.points.where)]

    def distance(table):
        change = table.filter(like="logp").to_numpy() - again.table.filter(like="logp").to_numpy()
        return change.std(axis=1).mean()

    assert distance(rows) < min(0.2, 0.8 * distance(rows.sample(frac=1, random_state=101)))


def test_a_format_1_run_is_resumed_as_finished(cli, demo, tmp_path):
    stored = RUNS / "smollm2-135m-mars"
    run = Path(shutil.copytree(stored, tmp_path / "run"))
    cli("run", "--model", demo, "--task", "mars", "--step", 22.5, "--out", run).ok()
    assert answers(run) == answers(stored)
    assert record(run)["stints"] == record(stored)["stints"]


@pytest.mark.parametrize("config", sorted(ROOT.glob("configs/results-*")), ids=lambda p: p.stem)
def test_each_config_of_results_names_committed_runs(config):
    for planned in read_sweep(config, {}):
        stored, asked = read_record(RUNS / planned.name), planned.spec
        assert (stored.question, stored.grid) == (asked.question, asked.grid)
        assert (stored.model.name, stored.think) == (asked.options.model, asked.options.think)
