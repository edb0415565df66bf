from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import landwater
from landwater import open_run, score
from landwater.errors import InputError
from landwater.importers.answers_file import read_answers_file
from landwater.questions.question import Question
from landwater.truth.places import builtin_classes
from tests.support.maps import earth, saved

ANSWERS = {"Sudan": "Sudan", "South Sudan": "South Sudan", "Curaçao": "an island"}
QUESTION = Question(name="q", task="classes", message="{lat} {lon}", classes={"answers": ANSWERS})


def read(lon, **columns):
    [answers] = read_answers_file(saved(pd.DataFrame({"lat": 5, "lon": lon, **columns})), QUESTION)
    return answers


def test_words_are_votes_for_the_classes_that_they_name():
    found = read([5, 15, 15, 15, 25], answer=["south sudan.", "CURAÇAO", "An island", "Sudan", ""])
    assert (found["answer"].tolist(), found.unanswered) == (["South Sudan", "Curaçao"], 1)
    assert np.exp(found["logp_curaçao"]) == pytest.approx([0, 2 / 3])


def test_log_probabilities_come_before_words():
    logp = {"logp_sudan": [-1, -3], "logp_south_sudan": [-2, -2], "LOGP_CURAÇAO": [-3, -1]}
    found = read([5, 15], answer="South Sudan", **logp)
    assert (found["answer"].tolist(), found.readout) == (["Sudan", "Curaçao"], "logits")
    found = read([5, 15], answer="South Sudan", logp_sudan=-1)
    assert found.readout == "votes" and "logp_south_sudan" in found.notes[0]


def test_an_unknown_class_is_named():
    with pytest.raises(InputError, match="line 3: answer 'Chad' is not one of Sudan"):
        read([5, 15], answer=["Sudan", "Chad"])


def true_answers(task, step=30):
    key, table = builtin_classes(task), earth(step)[["lat", "lon"]]
    found = key.classes(lat=table["lat"].to_numpy(), lon=table["lon"].to_numpy())
    return table.assign(answer=np.array([*key.names, ""])[found])


def test_a_file_of_continents_is_scored_and_exported(cli):
    table = true_answers("continents")
    wrong = table["answer"].replace({"Asia": "It is in Europe.", "Ocean": "Pacific Ocean"})
    path = saved(table.assign(answer=wrong))
    cli("score", path).refused("--task")
    found = score(path, task="continents")
    assert found["accuracy"] == pytest.approx((table["answer"] != "Asia").mean())
    answer = open_run(path, task="continents")["answer"]
    assert answer.attrs["flag_meanings"].split()[int(answer.sel(lat=45, lon=105))] == "Europe"


@pytest.mark.parametrize("at_sea", [None, "", "France"])
def test_a_file_of_countries_is_whole_whatever_it_says_at_sea(at_sea):
    table = true_answers("countries")
    on_land = table["answer"] != ""
    path = saved(table[on_land] if at_sea is None else table.replace("", at_sea))
    found = score(path, task="countries")
    assert (found["points"], found["accuracy"], found["partial"]) == (on_land.sum(), 1, False)
    assert found["unanswered"] == 0


def test_half_of_a_regions_countries_is_partial():
    table = true_answers("countries", 10)
    whole = score(saved(table), task="countries", region="Africa")["points"]
    half = score(saved(table[table["lat"] > 0]), task="countries", region="Africa")
    assert half["points"] < half["grid_points"] == whole and half["partial"]


def test_hindi_classes_keep_their_vowels_and_an_older_header_still_opens(tiny):
    names = ["पानी", "ज़मीन"]
    saved(earth(60).assign(zone=lambda t: np.array(names)[1 * t.pop("is_land")]), "zones.csv")
    task = f'message = "{{lat}} {{lon}}"\nanswers = {names}\n[truth]\nfile = "zones.csv"'
    Path("q.toml").write_text(task)
    run = landwater.run(tiny(), task="q.toml", out="run", force=True, threads=1)
    text, stored = (run / "answers.csv").read_text(), score(run)["accuracy"]
    assert "logp_पानी,logp_ज़मीन" in text
    assert score(run / "answers.csv", task="q.toml")["readout"] == "logits"
    (run / "answers.csv").write_text(text.replace("logp_पानी,logp_ज़मीन", "logp_प_न,logp_ज_म_न"))
    assert score(run)["accuracy"] == stored
