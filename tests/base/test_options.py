"""An option acts, or is refused."""

import json
from pathlib import Path

import pytest

import landwater
from landwater.base.options import CompareOptions
from tests.support.running import record

SERVED = "--model openai:m --base-url http://127.0.0.1:9"  # Refused before any request.


def test_an_option_at_its_default_counts_as_given():
    options = CompareOptions.of({"threshold": 0.5, "task": None, "labels": ["A"]})
    assert options.given == {"threshold": 0.5, "labels": ["A"]}
    assert options.scoring.given == {"threshold": 0.5}


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("run --max-cost 1", "--max-cost"),
        ("run --batch", "--batch"),
        ("run --price 1,1", "--price"),
        ("run --key-env KEY", "--key-env"),
        ("run --concurrency 256", "--concurrency"),
        ("run --timeout 5", "--timeout"),
        ("run --seed 1", "--seed"),
        ("run --engine plain --lanes 2", "--lanes"),
        ("run --at points.csv --step 2", "--step"),
        ("run --step 90 --date 2020-01-01", "--date"),
        ("run --step 90 --template-var enable_thinkng=false", "enable_thinkng"),
        (f"run {SERVED} --threads 2", "--threads"),
        (f"run {SERVED} --kernels own", "--kernels"),
        (f"run {SERVED} --samples 2 --seed 1", "--seed"),
        ("prompt --batch", "--batch"),
        ("prompt --readout votes --samples 2", "--samples"),
        ("prompt --readout votes --temperature 2", "--temperature"),
    ],
)
def test_asking(cli, tiny, command, named):
    name, *flags = command.split()
    cli(name, "--model", tiny(), *flags).refused(named)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("verify run --sample 300", "--model"),
        ("verify run --threads 1", "--model"),
        ("verify run --model m.gguf --all --sample 5", "--sample"),
        ("compare run --json --format csv", "--format"),
        ("mask build --moon moon.tif --step 2", "--step"),
    ],
)
def test_other_commands(cli, run, command, named):
    cli(*command.split()).refused(named)


def test_a_step_of_2_is_not_passed_over_for_a_truth_of_points(cli, tiny, blank_maps):
    Path("sites.csv").write_text("lat,lon,kind\n1,1,Land\n3,5,Water\n10.5,20.5,Water\n")
    Path("sites.toml").write_text(
        "message = '{lat} {lon}'\nanswers = ['Land', 'Water']\ntruth.file = 'sites.csv'"
    )
    command = ["run", "--model", tiny(), "--task", "sites.toml", "--json"]
    assert cli(*command).json["points"] == 3
    assert cli(*command, "--step", 2, "--out", "grid").json["points"] == 2
    assert (
        landwater.score(landwater.run(tiny(), task="sites.toml", step=2, out="api"))["points"] == 2
    )


def test_a_stored_run_with_an_idle_seed_resumes(cli, tiny, run):
    stored = record(run)
    stored["grid"]["seed"] = 1
    (run / "run.json").write_text(json.dumps(stored))
    cli("run", "--model", tiny(), "--step", 30, "--seed", 1, "--out", run).ok()
