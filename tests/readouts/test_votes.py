import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import landwater
from landwater.readouts import readout_of
from landwater.readouts.base import Reply
from landwater.workflows import run as workflow
from tests.support.questions import load_question
from tests.support.running import ROOT, answers, record


def votes(task="land-water"):
    return readout_of(load_question(task, readout="votes"))


def test_what_is_stored_of_a_long_reply_gives_its_vote():
    padding = "Let me recall the map. " * 20
    said = [f"<think>{padding}</think>Water", f"Land. {padding}Actually water.", f"Land. {padding}"]
    table = pd.DataFrame(votes().rows([[Reply(text=text)] for text in said]))
    assert table["p_land"].tolist() == pytest.approx([0, np.nan, 1], nan_ok=True)
    assert table["replies"][0] == "{'Water': 1}" and len(table["replies"][2]) < 220


def test_the_sea_is_an_answer_for_a_country_though_no_vote():
    readout = votes("countries")
    assert readout.is_answer(Reply(text="Ocean")) and not readout.is_answer(Reply(text="Pass"))
    said = [["Ocean", "Ocean", "Chad"], ["Ocean", "Chad", "Chad"]]
    table = pd.DataFrame(readout.rows([[Reply(text=text) for text in own] for own in said]))
    assert readout.readings(table)["answer"].tolist() == ["", "Chad"]


def test_a_run_counted_by_the_earlier_rule_is_recounted_and_still_verifies(cli, tmp_path):
    run = shutil.copytree(ROOT / "tests/compatibility/format-2/votes", tmp_path / "run")
    stored, found = json.loads((run / "scores.json").read_text()), landwater.score(run)
    assert (stored["points"], found["points"], found["unanswered"]) == (7, 2, 6)
    assert found["notes"][0].startswith("Recounted") and "6 points" in found["notes"][0]
    assert "earlier release's rules" in cli("verify", run).ok().out
    text = (run / "answers.csv").read_text()
    (run / "answers.csv").write_text(text.replace("45,-135,1,1,0.5,2", "45,-135,0,2,0,2", 1))
    cli("score", run).refused("does not give the votes")


def test_a_reply_that_names_no_candidate_is_counted_apart():
    readout, said = votes(), [["Land", "Land", "Water", "Pass", "=1\n"], ["Pass"]]
    table = pd.DataFrame(readout.rows([[Reply(text=text) for text in own] for own in said]))
    assert table[["votes_land", "votes_water", "no_vote"]].values.tolist() == [[2, 1, 2], [0, 0, 1]]
    assert table["p_land"].tolist() == pytest.approx([2 / 3, np.nan], nan_ok=True)
    assert table["replies"][0] == r"{'=1\n': 1, 'Land': 2, 'Pass': 1, 'Water': 1}"
    assert readout.readings(table)["mass"].tolist() == [0.6, 0]
    assert not any(fault.rows.any() for fault in readout.faults(table, ()))
    table.loc[0, ["votes_land", "no_vote"]] = 3, 1
    assert next(readout.faults(table, ())).rows.tolist() == [True, False]


@pytest.mark.parametrize("temperature", [1, 0.5])
def test_2000_votes_agree_with_the_probabilities(tiny, monkeypatch, temperature):
    monkeypatch.setattr(workflow, "_score_and_draw", lambda *_: None)
    model, options = tiny(habit="terse"), {"step": 60, "points": 3, "threads": 1}
    logits = pd.read_csv(landwater.run(model, out="logits", **options) / "answers.csv")
    options |= {"readout": "votes", "samples": 2000, "temperature": temperature}
    counted = pd.read_csv(landwater.run(model, out="votes", **options) / "answers.csv")
    expected = 1 / (1 + np.exp((logits.logp_water - logits.logp_land) / temperature))
    assert (counted.votes_land + counted.votes_water + counted.no_vote == 2000).all()
    assert (counted.no_vote < 20).all() and expected.between(0.01, 0.99).all()
    for land, water, p in zip(counted.votes_land, counted.votes_water, expected, strict=True):
        assert binomtest(land, land + water, p).pvalue > 0.001


def test_a_run_of_votes_is_scored_repeated_and_audited(tiny, cli, tmp_path):
    model = ("--model", tiny(habit="brief"), "--threads", 1)
    command = ["run", *model, "--readout", "votes", "--samples", 12, "--step", 60, "--force"]
    scores = cli(*command, "--out", "a", "--json").json
    table = pd.read_csv("a/answers.csv")
    assert 0 < scores["unanswered"] == table["p_land"].isna().sum() == 18 - scores["points"]
    assert record(tmp_path / "a")["sampling"] == {"temperature": 1, "top_p": 1, "top_k": 0}
    assert json.loads(cli("verify", "a", *model, "--all", "--json").out)[0]["verdict"] == "exact"
    cli(*command, "--out", "b", "--seed", 1).ok()
    assert answers(tmp_path / "a") != answers(tmp_path / "b")
