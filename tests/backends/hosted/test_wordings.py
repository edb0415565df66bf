"""Several wordings, spellings and examples through a served model."""

import math
from pathlib import Path

import pandas as pd
import pytest

from tests.support import service as stand_in
from tests.support.running import ROOT, answers, record
from tests.support.service import error
from tests.support.wordings import assert_same_cells

RUN = Path("run")
ALL = "--phrasing", "all", "--step", 90


@pytest.fixture(autouse=True)
def _any_notation(monkeypatch):
    """The stand-in reads only `41° N`. It takes every other place to be in the north."""
    place = stand_in.place
    monkeypatch.setattr(stand_in, "place", lambda body: place(body) or (1, 1))


def test_each_wording_is_asked_and_read_as_in_its_own_run(ask, cli, service, model):
    scores = ask(model, *ALL, whole=(whole := model == "openai:m")).json
    assert len(service.bodies) == scores["usage"]["replies"] == 80
    readouts = ["logits" if model == "openai:m" else "votes"] * 8 + ["votes"] * 2
    assert [each["readout"] for each in scores["wordings"]] == readouts
    assert cli("verify", RUN).code == (0 if whole else 1)  # Only one is drawn, which is slow.
    ask(model, *ALL).ok()
    assert len(service.bodies) == 80
    for name in ("hemisphere-reversed", "names"):
        ask(model, "--phrasing", name, "--step", 90, out=name).ok()
        assert_same_cells(RUN, name, Path(name))
    land = 1 / (1 + math.exp(-3)) if model == "openai:m" else 1
    north, *_, south = pd.read_csv(RUN / "answers.csv").p_land
    assert [north, south] == pytest.approx([(8 * land + 2) / 10, (6 * land + 2 * (1 - land)) / 10])


def test_a_stopped_run_buys_no_reply_twice_and_one_batch_takes_all_wordings(ask, service):
    ask("openai:m", *ALL, out="whole").ok()
    service.sold.clear()
    service.fault = lambda *_: error(401) if service.sold.total() >= 55 else None
    assert ask("openai:m", *ALL).code
    ask("openai:m", *ALL, "--batch").ok()
    assert service.sold.total() == 80 and len(service.batches) == 1
    assert answers(RUN) == answers(Path("whole"))


def test_the_estimate_counts_every_wording(ask, service):
    ask("openai:m", "--phrasing", "all", "--price", "1000,0").refused("720 requests")
    assert not service.bodies


@pytest.mark.parametrize("task", ["land-water", "continents", "moon"])
def test_a_wording_without_answers_is_reported(ask, service, task):
    say = service.say
    service.say = lambda b: "No." if "latitude" in b["messages"][-1]["content"] else say(b)
    scores = ask("anthropic:m", *ALL, "--task", task).json
    unanswered = {each["name"]: each["unanswered"] for each in scores["wordings"]}
    assert (unanswered["hemisphere"], unanswered["signed"], scores["points"]) == (0, 8, 8)
    assert any("signed at 8" in note for note in scores["notes"])


@pytest.mark.parametrize(("lists", "readouts"), [(True, ["bands"] * 6), (False, ["number"] * 3)])
def test_heights_are_all_bands_or_all_numbers(ask, service, lists, readouts):
    if not lists:
        service.top = lambda _: None
    for _ in range(2):  # The second resumes.
        scores = ask("openai:m", *ALL, "--task", "moon", "--examples", 2).json
        assert [each["readout"] for each in scores["wordings"]] == readouts


def test_listed_spellings_add(ask, service):
    text = "message = 'Land? {lat}, {lon}'\n[answers]\nland = ['Land', 'land']\nwater = 'Water'"
    Path("own.toml").write_text(text)
    listed = {"Land": 0.4, "Water": 0.3, "land": 0.1, " Land": 0.1}
    service.top = lambda _: [(token, math.log(p)) for token, p in listed.items()]
    assert ask("openai:m", "--task", "own.toml").json["answer_mass"] == pytest.approx(0.9)
    assert pd.read_csv(RUN / "answers.csv").p_land.tolist() == pytest.approx([2 / 3] * 72)


def test_examples_are_turns_of_the_chat(ask, service, model):
    service.say = lambda _: "Land"
    ask(model, "--examples", 200).refused("200 examples leave no room")
    assert not service.bodies
    ask(model, "--task", ROOT / "configs/few-shot.toml").ok()
    turns = service.bodies[0]["messages"]
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * 4 + ["user"]
    assert [turn["content"] for turn in turns[:2]] == ["23° N, 13° E", "Land"]
    assert len(record(RUN)["question"]["examples"]) == 4
