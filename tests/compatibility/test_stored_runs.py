"""Whatever a release stored opens whole, verifies and resumes."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import landwater
from landwater.audit.checks import mismatches
from tests.compatibility.interface import FORMAT_1
from tests.support.running import ROOT, answers, record

FORMAT_2 = FORMAT_1.with_name("format-2")
RUNS = sorted(path.parent for path in FORMAT_1.parent.glob("*/*/run.json"))
RUNS.remove(FORMAT_1 / "unfinished")
# Scores that a later release corrected. The audit still recomputes the stored ones.
CORRECTED = {"continents": "intervals", "own-classes": "intervals", "votes": ""}


def copied(folder):
    return Path(shutil.copytree(folder, "copy"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")
def test_a_run_opens_verifies_and_gives_its_scores(cli, run):
    cli("verify", run).ok()
    stored = json.loads((run / "scores.json").read_text())
    del stored["notes"]
    changed = set(mismatches(stored, cli("score", run, "--json").json))
    assert not {key for key in changed if CORRECTED.get(run.name, "none") not in key}
    table, opened = pd.read_csv(run / "answers.csv"), landwater.open_run(run)
    if "answer" in table:
        names = opened["answer"].attrs["flag_meanings"].replace("_", " ")
        assert opened["answer"].count() == len(table) and table["answer"][0] in names
    elif run.name != "votes":  # tests/readouts checks how those are counted again.
        column = "p_land" if "p_land" in table else "elevation_m"
        values = opened[column].to_series().dropna()
        assert sorted(values) == pytest.approx(sorted(table[column]))


@pytest.mark.parametrize("name", ["probe", "tiny-probe"])
def test_a_probe_verifies(name):
    [audit] = landwater.verify(FORMAT_2 / name)
    assert audit["passed"] and "scores" in [check["check"] for check in audit["checks"]]


def test_a_probes_activations_are_fitted_again():
    folder = copied(FORMAT_2 / "tiny-probe")
    before, stored = contents(folder), json.loads((folder / "scores.json").read_text())
    assert not list(mismatches(stored, landwater.probe(reuse=folder)))
    again = landwater.probe(reuse=folder, out="again")
    assert again["r2"] == pytest.approx(stored["r2"], abs=1e-3) and contents(folder) == before
    written = json.loads(Path("again/probe.json").read_text())
    assert (written["format_version"], written["arithmetic"]) == (3, "stock")
    assert landwater.verify("again")[0]["passed"]


def test_an_unfinished_run_scores_as_partial():
    scores = landwater.score(FORMAT_1 / "unfinished")
    assert scores["partial"]
    assert scores["points"] == answers(FORMAT_1 / "unfinished").count(b"\n") - 1


@pytest.fixture(
    params=[
        (FORMAT_1 / "land-water", "--step", 90),
        (FORMAT_2 / "region-jitter", "--step", 30, "--jitter", "--region", "150,-60,-150,30"),
    ],
    ids=["format-1", "format-2"],
)
def unfinished(request, demo):
    """A run of each format as it was before its last two rows, and the command that began it."""
    source, *options = request.param
    run = copied(source)
    (run / "run.json").write_text(json.dumps(record(run) | {"sha256": {}}))
    (run / "answers.csv").write_bytes(b"".join(answers(run).splitlines(True)[:-2]))
    for name in ("scores.json", "map.png"):
        (run / name).unlink()
    return run, ["run", "--model", demo, "--threads", 1, "--out", run, *options]


def begun_on(run, machine):
    stored = record(run)
    stored["stints"][0]["machine"] |= machine
    (run / "run.json").write_text(json.dumps(stored))


def test_an_unfinished_run_resumes_only_on_the_build_that_began_it(cli, unfinished, stored):
    (run, command), here = unfinished, record(stored())["stints"][0]["machine"]
    begun_on(run, here | {"cpu": "another CPU"})
    before, rows = contents(run), answers(run).splitlines()
    cli(*command).refused("another CPU", "is kept")
    assert contents(run) == before

    begun_on(run, here)
    cli(*command).ok()
    assert set(rows) < set(answers(run).splitlines())
    assert (record(run)["format_version"], record(run)["arithmetic"]) == (3, "stock")
    assert {path.name for path in run.iterdir()} == {"run.json", *record(run)["sha256"]}
    cli("verify", run).ok()


def test_a_finished_run_is_resumed_untouched(demo):
    before = contents(run := copied(FORMAT_1 / "reused"))
    landwater.run(demo, step=30, out=run)
    assert contents(run) == before


def test_a_run_of_first_tokens_resumes_as_it_was_asked(demo, caplog):
    run = copied(FORMAT_1 / "own-question")
    landwater.run(demo, task=ROOT / "configs/spanish.toml", step=10, points=8, out=run)
    assert record(run) == record(FORMAT_1 / "own-question") and "first token" in caplog.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format_version": 4}, "upgrade landwater"), ({"reading": 1}, "restore it")],
)
def test_a_record_that_cannot_be_upgraded_is_refused(cli, change, cause):
    path = copied(FORMAT_2 / "probe") / "probe.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    cli("verify", path.parent).refused("probe.json", cause)
