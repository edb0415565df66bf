"""Runs of several wordings, and answers with several spellings."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import landwater
from landwater.geo.grid import Point
from landwater.readouts.replies import ReplyReader
from landwater.workflows import run as workflow
from landwater.workflows.score import ScoreOptions, open_one
from tests.support.questions import load_question
from tests.support.running import ROOT, answers, record
from tests.support.wordings import assert_same_cells

pytestmark = pytest.mark.usefixtures("blank_maps")

ANSWERS = "\n[answers]\nland = 'Land'\nwater = 'Water'\n"
PAIR = (
    "wordings = [{name = 'a', message = 'Land or Water? {lat} {lon}'}, "
    "{name = 'a-reversed', message = 'Water or Land? {lat} {lon}', prefill = 'So'}]\n"
)


def write(text):
    Path("own.toml").write_text(text, encoding="utf-8")
    return "own.toml"


@pytest.fixture(scope="module", autouse=True)
def _quick():
    """Previews and self-checks ask every wording again, which is most of a small run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("landwater.workflows.preview.PREVIEW_POINTS", 1)
        patch.setattr("landwater.asking.local.SELF_CHECK_POINTS", 2)
        yield


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(workflow, "_score_and_draw", lambda *_: None)


@pytest.fixture(scope="module")
def combined(tiny, tmp_path_factory):
    options = {"phrasing": "all", "step": 60, "force": True, "threads": 1}
    return landwater.run(tiny(), out=tmp_path_factory.mktemp("all") / "run", **options)


def test_all_is_balanced_and_keeps_the_published_words():
    wordings = {each.name: each for each in load_question("land-water", "all").wordings}
    usual = ["hemisphere", "signed", "nsew", "deg", "names"]
    assert list(wordings) == [name + end for name in usual for end in ("", "-reversed")]
    assert all(each == load_question("land-water", name) for name, each in wordings.items())
    first = load_question(ROOT / "configs/water-first.toml")
    assert wordings["hemisphere-reversed"].message == first.message
    assert wordings["deg-reversed"].message.count("Water or Land") == 2
    bands = load_question(ROOT / "configs/moon-bands-reversed.toml").message_at(Point(1, 2))
    assert load_question("moon", "hemisphere-reversed").message_at(Point(1, 2)) == bands


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["deg-reversed", "names"]),
        ({"task": "continents"}, ["signed"]),
        ({"task": "moon"}, ["insistent-reversed"]),
        ({"task": "mars", "readout": "number", "samples": 2}, ["signed"]),
        ({"task": "own.toml", "readout": "votes", "samples": 3}, ["a-reversed"]),
        ({"task": "own.toml", "think": 4, "samples": 2}, ["a", "a-reversed"]),
        ({"task": "own.toml", "examples": 2, "kernels": "stock"}, ["a-reversed"]),
    ],
)
def test_each_wording_has_the_answers_of_its_own_run(tiny, undrawn, cli, options, names):
    write(PAIR + ANSWERS)
    model = tiny(habit="terse") if options.get("readout") == "votes" else tiny()
    options |= {"step": 90, "force": True, "truth": "builtin", "threads": 1}
    together = landwater.run(model, phrasing="all", out="all", **options)
    for name in names:
        assert_same_cells(together, name, landwater.run(model, phrasing=name, out=name, **options))
    [audit] = json.loads(cli("verify", together, "--model", model, "--sample", 1, "--json").out)
    assert audit["checks"][-1]["verdict"] == "exact", audit
    scored = open_one(together, ScoreOptions())
    assert {each["name"] for each in scored.scores["wordings"]} >= set(names)
    assert np.isfinite(scored.layers["disagreement"].values).all()


def test_the_combined_map_is_the_mean_of_the_log_odds(combined, stored, cli):
    table, scores = pd.read_csv(combined / "answers.csv"), cli("score", combined, "--json").json
    log_odds = table.filter(like=":logp_land").to_numpy() - table.filter(like=":logp_water")
    assert list(table)[:3] == ["lat", "lon", "p_land"] and log_odds.shape[1] == 10
    assert np.allclose(table.p_land, 1 / (1 + np.exp(-log_odds.mean(axis=1))), atol=1e-8)
    table[["lat", "lon", "p_land"]].to_csv("mean.csv", index=False)
    assert scores["auc_weighted"] == cli("score", "mean.csv", "--json").json["auc_weighted"]

    alone, first = cli("score", stored(step=60), "--json").json, scores["wordings"][0]
    assert all(first[key] == alone[key] for key in ("auc_weighted", "brier", "intervals"))
    aucs = np.array([each["auc_weighted"] for each in scores["wordings"]])
    assert scores["wording_spread"]["auc_weighted"] == pytest.approx(
        {"mean": aucs.mean(), "sd": aucs.std(ddof=1), "min": aucs.min(), "max": aucs.max()}
    )
    says, order = log_odds.to_numpy() > 0, scores["answer_order"]
    assert order["flips"] == pytest.approx((says[:, ::2] != says[:, 1::2]).mean())
    assert order["auc_weighted"] == pytest.approx((aucs[1::2] - aucs[::2]).mean())
    differing = (says != (table.p_land.to_numpy() > 0.5)[:, None]).mean(axis=1)
    assert np.allclose(open_one(combined, ScoreOptions()).layers["disagreement"].values, differing)
    text = " ".join(cli("score", combined).out.split())
    assert f"reverse order changes the answer at {order['flips']:.1%} of points" in text


def test_it_resumes_and_verifies(combined, tiny, cli):
    run = Path(shutil.copytree(combined, "run"))
    assert "all 10 built-in wordings" in cli("verify", run).ok().out
    lines = answers(run).splitlines(keepends=True)
    (run / "answers.csv").write_bytes(b"".join(lines[:-3]) + lines[-3][:90])
    (run / "run.json").write_text(json.dumps(record(run) | {"sha256": {}}))
    for name in ("scores.json", "map.png"):
        (run / name).unlink()
    command = "run", "--model", tiny(), "--step", 60, "--force", "--out", run
    cli(*command).refused("differs in question or phrasing")
    cli(*command, "--phrasing", "all").ok()
    assert answers(run) == answers(combined)
    assert record(run)["prompt_tokens"] == record(combined)["prompt_tokens"]

    table = pd.read_csv(run / "answers.csv", dtype=str)
    table.assign(p_land="0.5").to_csv(run / "answers.csv", index=False)
    cli("score", run).refused("p_land", "does not follow")


def test_spellings_add(tiny, undrawn):
    def probabilities(land, water, out):
        task = write(f"message = '{{lat}} {{lon}}'\n[answers]\nland = {land}\nwater = {water}")
        run = landwater.run(tiny(), task=task, step=90, force=True, readout="whole", out=out)
        return np.exp(pd.read_csv(run / "answers.csv")[["logp_land", "logp_water"]].to_numpy())

    one, other = probabilities("'Land'", "'Water'", "a"), probabilities("'dry'", "'wet'", "b")
    both = probabilities("['Land', 'dry']", "['wet', 'Water']", "c")
    assert np.allclose(both, one + other, rtol=1e-7, atol=0)


def test_names_in_a_written_reply_are_land_or_water():
    read = ReplyReader(load_question("land-water", "names")).read
    replies = [
        "South America",
        "The South Pacific Ocean.",
        "Indian Ocean",
        "India",
        "Asia or Arctic",
    ]
    assert list(map(read, replies)) == [0, 1, 1, None, None]


def test_wordings_of_classes_and_numbers_share_the_truth():
    truth = f"[truth]\nfile = '{ROOT}/configs/zones.geojson'\ncolumn = 'zone'\n"
    listed = "wordings = ['Zone of {lat} {lon}?', '{lat} {lon}: zone?']\n"
    zones = write(listed + "[answers]\nTropical = ['hot', 'warm']\nPolar = 'cold'\n" + truth)
    assert load_question(zones).candidates.all_texts == ("hot", "warm", "cold")
    assert (
        load_question(zones, "wording-2").truth == load_question(zones).truth == {"column": "zone"}
    )
    rating = load_question(write(listed + "[number]\nscale = [0, 9]"))
    assert [each.readout_name for each in rating.wordings] == ["whole", "whole"]
    assert len(load_question(ROOT / "configs/coordinates.toml").wordings) == 8


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("wordings = []" + ANSWERS, "wordings is an empty list"),
        ("wordings = 'x'" + ANSWERS, "no list of messages"),
        ("wordings = ['{lat} {lon}', '{lat} {lon}']" + ANSWERS, "are the same"),
        ("wordings = ['{lat} {lon}', '{lat}']" + ANSWERS, "wording-2: the message lacks {lon}"),
        (PAIR.replace("'a'", "'=a'") + ANSWERS, "use letters, digits"),
        (PAIR.replace("-reversed", "") + ANSWERS, "both named 'a'"),
        (PAIR.replace("prefill", "readout") + ANSWERS, "all wordings share 'readout'"),
        (PAIR + "message = '{lat}{lon}'" + ANSWERS, "no wording uses the message"),
        (
            "message = '{lat} {lon}'\nanswers = ['a', 'b']\n"
            "wordings = [{}, {answers = ['a', 'c']}]",
            "cannot be combined",
        ),
        ("message = '{lat} {lon}'\ncoordinates = 'geohash'" + ANSWERS, "use {code}"),
        ("message = '{lat} {lon}'" + ANSWERS.replace("'Land'", "[]"), "an empty list"),
        ("message = '{lat} {lon}'" + ANSWERS.replace("'Land'", "['a', 'Water']"), "both 'Water'"),
    ],
)
def test_a_bad_task_file_is_refused_before_the_model_is_opened(cli, text, words):
    cli("run", "--model", "smollm2-135m", "--task", write(text)).refused(words)
    assert not Path("runs").exists()


def test_what_needs_one_wording_says_so(cli, tiny):
    cli("prompt", "--model", tiny(), "--phrasing", "all").refused("one wording", "deg-reversed")
    cli("run", "--model", tiny(), "--phrasing", "all", "--layers").refused("one wording")
