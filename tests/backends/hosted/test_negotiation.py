"""Servers and models that differ in what they accept, and in how they show a thought."""

import json
import math
from pathlib import Path

import pandas as pd
import pytest

from landwater.asking.served import variants
from tests.support.running import record
from tests.support.service import error

RUN = Path("run")
SPANISH = """
message = "Di 'Tierra' o 'Agua' (Land, Water): {lat}, {lon}"
answers = { land = "Tierra", water = "Agua" }
"""


def table():
    return pd.read_csv(RUN / "answers.csv")


def with_message(reply, **fields):
    reply["choices"][0]["message"] |= fields
    return reply


def test_log_probabilities_are_not_scaled_by_a_default_temperature(ask, service):
    def top(body):
        weights = [p ** (1 / body.get("temperature", 0.6)) for p in (0.8, 0.2)]
        logp = [math.log(weight / sum(weights)) for weight in weights]
        return list(zip(("Land", "Water"), logp, strict=True))

    service.top = top
    ask("openai:m").ok()
    assert table().p_land.tolist() == pytest.approx([0.8] * 72)


def test_a_run_that_was_begun_without_a_temperature_resumes_without(ask, service, monkeypatch):
    earlier = {"max_tokens": 1, "logprobs": True, "top_logprobs": 200}
    service.fault = lambda *_: error(402) if service.sold.total() >= 20 else None
    with monkeypatch.context() as patch:
        patch.setattr(variants, "_AT_OTHER_SERVERS", [earlier])
        ask("openai:m").refused("credit", code=1)
    service.fault = lambda *_: None
    assert ask("openai:m").json["usage"]["replies"] == 72
    assert not any("temperature" in body for body in service.bodies)
    ask("openai:m", "--param", "temperature=1").refused("differs in")


@pytest.mark.parametrize("shown_in", ["reasoning", "reasoning_content", "content"])
def test_the_first_token_of_a_thought_is_not_a_bands_letter(ask, service, shown_in):
    def edit(reply, body):
        thought, answer = ("I", "") if body.get("logprobs") else ("I need to guess.", "-1500")
        if shown_in != "content":
            return with_message(reply, **{shown_in: thought}, content=answer)
        return with_message(reply, content=thought + f"</think>{answer}" * bool(answer))

    service.top, service.edit = lambda _: [("I", -0.1), ("We", -3)], edit
    result = ask("openai:m", "--task", "moon").ok()
    assert "thinks before it answers" in result.err and set(table().elevation_m) == {-1500}
    ask("openai:m", "--task", "moon", "--readout", "top-k", out="other").refused("thinks")


def test_a_later_reply_that_thinks_is_unanswered(ask, service):
    def edit(reply, body):
        return with_message(reply, reasoning="Land") if "75° N" in str(body) else reply

    service.edit = edit
    assert ask("openai:m").json["unanswered"] == 12


@pytest.mark.parametrize(
    ("tokens", "readout"), [(("Tierra", "Agua"), "top-k"), (("T", "A"), "votes")]
)
def test_own_answers_are_read_only_from_whole_tokens(ask, service, tokens, readout):
    Path("es.toml").write_text(SPANISH)
    service.say = lambda _: "Tierra"
    service.top = lambda _: list(zip(tokens, (-0.1, -3.0), strict=True))
    ask("openai:m", "--task", "es.toml").ok()
    assert record(RUN)["question"]["readout"] == readout and (table().p_land > 0.9).all()


@pytest.mark.parametrize("rejects", [True, False])
def test_a_model_that_needs_sixteen_tokens_gives_its_log_probabilities(ask, service, rejects):
    def is_short(body):
        return body.get("max_tokens", body.get("max_completion_tokens")) < 16

    top = service.top
    service.top = lambda body: None if is_short(body) else top(body)
    service.fault = lambda _, body: error(400) if rejects and is_short(body) else None
    assert ask("openai:m").json["readout"] == "logits"
    assert record(RUN)["model"]["request"]["max_completion_tokens"] == 16


def test_content_in_chunks_is_read_and_bought_once(ask, service):
    def edit(reply, body):
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Land? Water?"}]}
        return with_message(reply, content=[thought, {"type": "text", "text": service.say(body)}])

    service.edit = edit
    ask("openai:m", "--effort", "high").ok()
    assert (table().p_land == (table().lat > 0)).all() and service.sold.total() == 72


@pytest.mark.parametrize(
    ("effort", "accepted"),
    [("none", "disabled"), ("none", "between_tools"), ("low", "adaptive"), ("low", None)],
)
def test_an_effort_is_sent_as_the_anthropic_model_takes_it(ask, service, effort, accepted):
    def fault(_, body):
        return None if body.get("thinking", {}).get("type") == accepted else error(400)

    service.fault = fault
    for _ in range(2):
        ask("anthropic:m", "--effort", effort).ok()
    request = record(RUN)["model"]["request"]
    assert request.get("thinking") == (accepted and {"type": accepted})
    assert (effort in json.dumps(request)) == (effort != "none") and service.sold.total() == 72


def test_a_model_that_always_thinks_refuses_no_effort_and_names_the_least(ask, service):
    service.fault = lambda *_: error(400, message="thinking.type.disabled is not supported")
    ask("anthropic:m", "--effort", "none").refused("not supported", "--effort low", code=1)


def test_top_k_is_refused_where_it_would_be_ignored(ask, service):
    flags = "--readout", "votes", "--top-k", 5
    ask("openai:m", *flags, out="honoured").ok()
    service.edit = lambda reply, _: reply | {"system_fingerprint": "fp_ollama"}
    ask("openai:m", *flags).refused("Ollama ignores top_k", "Modelfile")
    assert not (RUN / "run.json").exists()
