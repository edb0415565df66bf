import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from landwater.readouts import earlier
from landwater.readouts.top_k import TopK
from landwater.store.read import read_run
from landwater.store.record import read_record
from landwater.tasks.choose import is_builtin
from tests.support.running import record
from tests.support.service import error, place

RUN = Path("run")


def table():
    return pd.read_csv(RUN / "answers.csv")


def test_log_probabilities_make_a_run_that_is_scored_shown_and_audited(ask, cli, service):
    scores = ask("openai:m", "--price", "2,20", whole=True).json
    rows, stored = table(), record(RUN)
    assert ((rows.logp_land - rows.logp_water).round(6) == (rows.lat > 0) * 6 - 3).all()
    assert (stored["format_version"], stored["question"]["readout"]) == (3, "top-k")
    assert stored["model"] == {
        "name": "m",
        "service": "openai",
        "base_url": f"{service.url}/v1",
        "request": {"max_tokens": 1, "temperature": 1, "logprobs": True, "top_logprobs": 200},
    }
    assert (
        scores["usage"]
        == stored["usage"]
        == {
            "replies": 72,
            "unusable_replies": 0,
            "input_tokens": 7200,
            "output_tokens": 720,
            "cost_usd": pytest.approx(0.0288),
            "answered_by": ["m"],
        }
    )
    assert "$0.0288" in cli("score", RUN).out
    cli("report", RUN).ok()
    assert "openai:m" in Path("report.html").read_text()

    audit = cli("verify", RUN).ok().out
    assert "cannot be derived again" in audit and "Add --model" not in audit
    cli("verify", RUN, "--model", "openai:m").refused("cannot be derived again", "without --model")
    ask("openai:m", "--price", "2,20", whole=True).ok()
    assert service.seen.total() == 72
    with (RUN / "replies.jsonl").open("a") as file:
        file.write("\n")
    assert "changed since the run finished: replies.jsonl" in cli("verify", RUN).out


def test_a_candidate_outside_the_list_is_a_counted_bound(ask, service):
    usual = service.top
    service.top = lambda body: [("Land", -0.1), ("x", -7)] if place(body)[0] == 75 else usual(body)
    scores = ask("openai:m").json
    assert scores["bounded"] == 12 and any("Bounded" in note for note in scores["notes"])
    bounded = table().query("bounded == \"'water'\"")
    assert set(bounded.lat) == {75} and set(bounded.logp_water) == {-7}


@pytest.mark.parametrize("lack", ["left out", "rejected", "thinks first"])
def test_votes_stand_in_for_log_probabilities(ask, service, lack):
    service.top = lambda body: lack == "thinks first" and [("<think>", -0.001), ("Land", -9)]
    if lack == "rejected":
        service.fault = lambda _, body: error(400) if body.get("logprobs") else None
    result = ask("openai:m")
    assert result.json["readout"] == "votes" and "Reading replies as text" in result.err
    assert (table().p_land == (table().lat > 0)).all()
    if lack != "thinks first":
        ask("openai:m", "--readout", "top-k", out="other").refused("cannot be had")


def test_a_shorter_list_is_asked_for_where_a_long_one_is_rejected(ask, service):
    service.fault = lambda _, body: error(400) if body["top_logprobs"] > 5 else None
    ask("openai:m").ok()
    assert record(RUN)["model"]["request"]["top_logprobs"] == 5
    ask("openai:m").ok()
    assert service.seen.total() == 74


@pytest.mark.parametrize(
    ("model", "flags", "readout", "north"),
    [
        ("openai:m", ["--task", "moon"], "top-k", pytest.approx(8307, abs=1)),
        ("xai:m", ["--task", "moon", "--effort", "low"], "written-number", 750),
        ("anthropic:m", ["--task", "mars", "--samples", 2], "written-number", 750),
        ("anthropic:m", ["--task", "moon", "--readout", "bands"], "votes", 8500),
        ("openai:m", ["--task", "continents"], "votes", "Europe"),
        ("anthropic:m", ["--task", "countries"], "votes", "France"),
    ],
)
def test_every_task(ask, model, flags, readout, north):
    ask(model, *flags).ok()
    assert record(RUN)["question"]["readout"] == readout
    assert table().iloc[0, 2] == north
    assert is_builtin(read_record(RUN).question)


def test_requests_are_moonmapbenchs(ask, service):
    flags = "--task", "moon", "--effort", "low", "--points", 1
    ask("anthropic:m", *flags).ok()
    ask("xai:m", *flags, "--phrasing", "insistent", out="other").ok()
    claude, grok = service.bodies
    assert claude.pop("messages")[0]["content"].startswith("Say the elevation of this location")
    assert claude == {
        "model": "m",
        "max_tokens": 16000,
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": "low"},
    }
    assert (
        "If you are unsure, give your best guess: an estimate is fine, but always answer with a "
        "number and never say that you don't know. Say only the number."
    ) in grok.pop("messages")[0]["content"]
    assert grok == {"model": "m", "reasoning_effort": "low"}


@pytest.mark.parametrize("how", ["refused", "cut off", "unreadable"])
def test_a_reply_that_is_no_answer_is_asked_again_and_then_unanswered(ask, service, model, how):
    def edit(reply, body):
        lat, lon = place(body)
        if lon != -165 or lat < 0 or (lat == 45 and service.sold[lat, lon] > 2):
            return reply
        text = "Land or Water, who knows" if how == "unreadable" else "Land"
        stop, finish = {
            "refused": ("refusal", "content_filter"),
            "cut off": ("max_tokens", "length"),
            "unreadable": ("end_turn", "stop"),
        }[how]
        choice = {"finish_reason": finish, "message": {"content": text}}
        own = {"content": [{"type": "text", "text": text}], "stop_reason": stop}
        return reply | own | {"choices": [choice]}

    service.edit = edit
    scores = ask(model, "--effort", "low").json
    assert (scores["points"], scores["unanswered"], scores["partial"]) == (70, 2, False)
    assert (scores["usage"]["replies"], scores["usage"]["unusable_replies"]) == (78, 8)
    assert scores["answer_mass"] is None
    assert table().query("lon == -165").p_land.isna().tolist() == [1, 0, 1, 0, 0, 0]
    lines = map(json.loads, (RUN / "replies.jsonl").read_text().splitlines())
    assert {line.get("problem") for line in lines} == {None, how}


def test_a_model_that_never_answers_stops_the_run_early(ask, service):
    service.say = lambda body: "I don't know."
    ask("anthropic:m", "--task", "moon").refused("unreadable", "I don't know", code=1)
    assert service.sold.total() == 12


def test_a_thought_left_in_the_reply_is_not_read(ask, service):
    service.say = lambda body: "<think>Not Water.</think>\n\nLand"
    ask("openai:m", "--samples", 3, "--points", 5).ok()
    assert (table().votes_land == 3).all()


def test_prompt_shows_the_message_and_the_reply(cli, service, model):
    arguments = "prompt", "--model", model, "--base-url", service.url, "--lat", -33
    shown = cli(*arguments, "--json").json
    assert shown["text"].endswith("33° S, 73° W") and shown["reply"] == "Water"
    assert "'Water'" in cli(*arguments).ok().out


@pytest.mark.parametrize(
    ("model", "flags", "words"),
    [
        ("openai:", [], "names no model"),
        ("openai:m", ["--prefill", "A"], "--prefill does not apply"),
        ("openai:m", ["--think", 9], "--think does not apply"),
        ("openai:m", ["--readout", "whole"], "whole answers"),
        ("anthropic:m", ["--readout", "top-k"], "no log-probabilities"),
        ("openai:m", ["--param", "n=2"], "'n'"),
        ("xai:m", ["--batch"], "--batch is for"),
        ("openai:m", ["--price", "cheap"], "1.25,10"),
        ("openai:m", ["--step", 1, "--samples", 100], "past the limit"),
        ("smollm2-135m", [], "--base-url does not apply"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(ask, service, model, flags, words):
    ask(model, *flags).refused(words)
    assert not service.headers and not RUN.exists()


def test_stored_rows_that_total_over_one_verify_and_are_scored_as_corrected(
    ask, cli, service, monkeypatch
):
    def each_at_the_last_entry(readout, listed, **options):
        reply = read(readout, listed, **options)
        logp = [listed[-1][1] if i in reply.bounded else p for i, p in enumerate(reply.logp)]
        return replace(reply, logp=logp)

    read = TopK.reply
    service.top = lambda body: [(service.say(body), math.log(0.7)), ("x", math.log(0.1))]
    with monkeypatch.context() as patch:
        patch.setattr(TopK, "reply", each_at_the_last_entry)
        patch.setattr(earlier, "recounted", lambda _, table: table)
        stored = ask("openai:m", "--task", "moon", whole=True).json
    assert np.exp(table().filter(like="logp_")).sum(axis=1).tolist() == pytest.approx([1.8] * 72)
    scores = cli("score", RUN, "--json").json
    assert "at 72 points differently" in str(scores["notes"]) and scores["mae_m"] != stored["mae_m"]
    assert np.exp(read_run(RUN).table.filter(like="logp_")).sum(axis=1).max() == pytest.approx(1)
    (RUN / "run.json").write_text(json.dumps(record(RUN) | {"format_version": 2}))
    cli("verify", RUN).ok()
