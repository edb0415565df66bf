"""No command replaces a user's file, or a result that differs, unless told to."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.maps import noisy, raster, saved
from tests.support.running import answers, record


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("export map.csv --out out/a.tif", "a.tif"),
        ("export map.csv --out out/a.nc", "a.nc"),
        ("report map.csv --out out/a.html", "a.html"),
        ("plot map.csv --out out --layer map --layer errors", "map-errors.png"),
        ("mask build --moon moon.tif --out out", "moon.tif"),
    ],
)
def test_a_users_file_needs_overwrite_and_a_repeat_does_not(cli, command, name):
    saved(noisy(30))
    raster("moon.tif", np.random.default_rng(0).integers(-999, 999, (6, 12), np.int16))
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    cli(*command.split()).refused(f"out/{name}", "--overwrite")
    assert contents("out") == {name: b"mine"}
    cli(*command.split(), "--overwrite").ok()
    written = contents("out")
    cli(*command.split()).ok()
    assert contents("out") == written and written[name] != b"mine"


def test_another_runs_export_is_kept(cli):
    cli("export", saved(noisy(30)), "--out", "a.nc").ok()
    cli("export", saved(noisy(60)), "--out", "a.nc").refused("a.nc", "--overwrite")


def test_a_figure_is_redrawn_until_someone_edits_it(cli):
    command = ["plot", saved(noisy(30)), "--layer", "map", "--format", "svg"]
    path = Path(cli(*command).ok().out.strip())
    first = path.read_text()
    cli(*command, "--no-titles").ok()
    assert path.read_text() != first
    path.write_text(first + "<!-- mine -->")
    cli(*command).refused(path.name)


def test_a_figures_name_keeps_its_vowels(cli):
    assert "किताब-map.png" in cli("plot", saved(noisy(30), "किताब.csv"), "--layer", "map").ok().out


@pytest.fixture
def ask(cli, tiny, blank_maps):
    return lambda out, *more: cli("run", "--model", tiny(), "--step", 30, "--out", out, *more)


@pytest.fixture
def mask():
    land = np.zeros((180, 360), np.uint8)
    land[20:70, 180:300] = 1
    return raster("mask.tif", land)


@pytest.mark.parametrize("name", ["truth.csv", ".lock", ".notes.partial", "replies.jsonl"])
def test_a_users_file_in_a_run_outlasts_asking_again(ask, run, name):
    (run / name).write_text("mine")
    (run / "answers.csv").unlink()
    ask(run).ok()
    assert (run / name).read_text() == "mine" and name not in record(run)["sha256"]


@pytest.mark.parametrize("name", ["truth.csv", "map.png", "scores.json"])
def test_scoring_again_replaces_no_file_of_the_users(ask, run, mask, name):
    (run / name).write_text("mine")
    before = contents(run)
    ask(run, "--truth", mask).refused(name)
    assert contents(run) == before


def test_a_runs_own_truth_goes_with_its_source_and_a_users_stays(ask, run, mask):
    ask(run, "--truth", mask).ok()
    other = Path(shutil.copytree(run, "other"))
    (other / "truth.csv").write_text("lat,lon,land\n0,0,1\n")
    for folder in (run, other):
        ask(folder, "--truth", "builtin").ok()
    assert not (run / "truth.csv").exists()
    assert (other / "truth.csv").read_text() == "lat,lon,land\n0,0,1\n"


def test_a_runs_truth_is_hashed_even_if_it_was_stored_without(ask, run, mask):
    ask(run, "--truth", mask).ok()
    stored = record(run)
    hashes = dict(stored["sha256"])
    del hashes["truth.csv"]
    (run / "run.json").write_text(json.dumps(stored | {"format_version": 1, "sha256": hashes}))
    ask(run).ok()
    assert record(run) == stored and stored["format_version"] == 3


def test_answers_outlast_their_thoughts(ask):
    command = (run := Path("run"), "--think", 4, "--points", 3, "--force")
    ask(*command).ok()
    before = answers(run)
    (run / "thoughts.jsonl").unlink()
    ask(*command).refused("thoughts.jsonl is missing")
    assert answers(run) == before
