import asyncio
import signal
from pathlib import Path

import pytest
from aiohttp import web

from landwater.asking.served.templates import is_same_model
from landwater.backends.hosted.pacing import ConcurrencyLimit
from landwater.store.json_lines import JsonLines
from landwater.store.replies import Completion
from tests.support.running import answers, finish, record, start, wait_for_rows
from tests.support.service import cut, error, place, standing_in

RUN = Path("run")
FAULTS = [
    lambda _: error(429, "rate_limit_error", **{"retry-after-ms": "5"}),
    lambda _: error(500),
    lambda _: error(529, "overloaded_error"),
    lambda _: web.Response(status=502, text="<html>Bad gateway</html>"),
    lambda _: web.Response(text='{"choices": [{"mess'),
    lambda _: web.json_response({}),
    lambda _: error(200, 502),
    lambda _: web.json_response({"choices": [{"finish_reason": "error", "message": {}}]}),
    lambda _: asyncio.sleep(60),
    cut,
]


def test_passing_faults_lose_nothing_and_buy_nothing_twice(ask, service, model):
    ask(model, out="clean").ok()
    service.sold.clear()
    service.seen.clear()

    def fault(request, body):
        lat, lon = place(body)
        if service.seen[lat, lon] <= {75: 1, -75: 2}.get(lat, 0) and lon < 120:
            return FAULTS[int(lon + 165) // 30](request)

    service.fault = fault
    scores = ask(model, "--timeout", 1).json
    assert answers(RUN) == answers(Path("clean"))
    assert service.seen.total() >= 102 and scores["usage"]["replies"] == 72
    # On a very slow machine, a reply that was sold may time out too.
    assert service.sold.total() - 72 == service.seen.total() - 102


def test_a_rate_limit_lowers_the_requests_in_flight_and_they_recover(ask, service, monkeypatch):
    limits, grow, service.delay_s = [], ConcurrencyLimit.grow, 0.005
    monkeypatch.setattr(
        ConcurrencyLimit, "grow", lambda limit: (limits.append(int(limit)), grow(limit))
    )
    service.fault = lambda *_: error(429) if 4 < service.seen.total() <= 24 else None
    ask("openai:m", "--samples", 2, "--concurrency", 8).ok()
    assert set(service.sold.values()) == {2} and service.most_in_flight <= 8
    assert min(limits) <= 5 and limits[-1] == 8


def test_the_limit_falls_by_a_fifth_once_a_round():
    limit = ConcurrencyLimit(256)
    for _ in range(256):
        limit.cut(0)
    assert int(limit) == 204
    limit.cut(1)
    assert int(limit) == 163
    for _ in range(1000):
        limit.grow()
    assert int(limit) == 256


@pytest.mark.parametrize(
    ("model", "fault", "words"),
    [
        ("openai:m", lambda: error(401), "needs a key"),
        ("xai:m", lambda: error(400, "bad", "Incorrect API key provided"), "needs a key"),
        ("openai:m", lambda: error(429, "insufficient_quota"), "out of credit"),
        ("openai:m", lambda: error(200, 402), "out of credit"),
        ("anthropic:m", lambda: error(429, "enforced_spend_limit_reached"), "out of credit"),
        ("anthropic:m", lambda: error(400, "x", "Your credit balance is too low"), "out of credit"),
        ("anthropic:m", lambda: error(404, "not_found_error", "model: m"), "check --model"),
        ("anthropic:m", lambda: error(400, "x", "No such effort"), "No such effort"),
    ],
)
def test_a_lasting_fault_stops_the_run_at_once(ask, service, model, fault, words):
    service.delay_s = 0.002
    service.fault = lambda *_: fault() if service.sold.total() >= 20 else None
    ask(model, "--concurrency", 4).refused(words, code=1)
    assert service.seen.total() <= 24 and answers(RUN).count(b"\n") == 21
    assert record(RUN)["usage"]["replies"] == 20


def test_another_model_answering_stops_the_run(ask, service, model):
    service.edit = lambda reply, _: reply | {"model": "m-mini" if service.sold.total() > 9 else "m"}
    ask(model, "--concurrency", 1).refused("asked for m, but m-mini answered", code=1)
    assert service.sold.total() == 10 and answers(RUN).count(b"\n") == 10


def test_a_dated_snapshot_is_the_same_model():
    assert is_same_model("gpt-4o", "gpt-4o-2024-08-06") and is_same_model("grok-4", "grok-4-0709")
    assert is_same_model("claude-3-5-haiku-latest", "claude-3-5-haiku-20241022")
    assert not is_same_model("gpt-4o", "gpt-4o-mini-2024-07-18")
    assert not is_same_model("gpt-4o-2024-08-06", "gpt-4o-2024-11-20")
    assert not is_same_model("claude-opus-4", "claude-opus-4-1-20250805")


def test_a_server_that_keeps_failing_is_given_up(ask, service):
    service.fault = lambda request, _: cut(request)
    ask("openai:m").refused("no reply from", "--base-url", code=1)
    assert not RUN.exists()
    service.fault = lambda *_: error(500, message="Out of memory")
    ask("openai:m").refused("failed 10 times", "Out of memory", code=1)


def test_a_run_resumes_only_as_it_began(ask, service):
    service.fault = lambda *_: error(402) if service.sold.total() >= 20 else None
    ask("openai:m").refused("credit", code=1)
    ask("openai:m", "--effort", "high").refused("differs in", "effort")
    ask("openai:other").refused("differs in")
    with standing_in() as moved:
        ask("openai:m", "--base-url", moved.url).refused(service.url, "--force")
        ask("openai:m", "--base-url", moved.url, "--force").ok()
    assert moved.sold.total() == 52


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes(ask, service, how):
    """An interrupt waits for what is in flight. A kill loses only that."""
    flags = "--samples", 2, "--concurrency", 4
    ask("openai:m", *flags, out="clean").ok()
    service.sold.clear()
    service.delay_s = 0.2
    process = start(
        *("run", "--model", "openai:m", "--base-url", service.url, "--step", 30, "--out", RUN),
        *flags,
    )
    wait_for_rows(RUN, process, 6)
    process.send_signal(how)
    assert finish(process).code == (130 if how == signal.SIGINT else -how)
    with (RUN / "replies.jsonl").open("a") as file:
        file.write('{"model": "m", "te')
    service.delay_s = 0
    assert ask("openai:m", *flags).json["usage"]["replies"] == 144
    assert answers(RUN) == answers(Path("clean"))
    assert service.sold.total() <= 144 + 4 * (how == signal.SIGKILL)


@pytest.mark.parametrize(
    "content",
    [
        b'{"prompt": "a", "reply": "b"}',
        b'{"prompt": "a"}\n{"prompt": "b"}',
        b'{"model":"m","reply":"b"}',
        b"my notes",
        b"\xff\xfe",
    ],
)
@pytest.mark.parametrize("name", ["replies.jsonl", "batches.jsonl"])
def test_a_foreign_log_is_refused_and_left_alone(ask, service, name, content):
    RUN.mkdir()
    (RUN / name).write_bytes(content)
    ask("openai:m").refused(name, "line 1", "--out")
    assert [path.read_bytes() for path in RUN.iterdir()] == [content] and not service.headers


def test_a_log_cut_at_any_byte_keeps_its_whole_lines():
    path, lines = Path("log.jsonl"), [Completion(model="m", text=text) for text in ("é", "b")]
    whole = "".join(line.model_dump_json(exclude_defaults=True) + "\n" for line in lines).encode()
    for size in range(len(b'{"model":"'), len(whole) + 1):
        path.write_bytes(whole[:size])
        log = JsonLines(path, Completion)
        kept = log.read()
        assert kept == lines[: whole[:size].count(b"}")] and path.stat().st_size == size
        log.append(lines[0])
        assert JsonLines(path, Completion).read() == [*kept, lines[0]]
