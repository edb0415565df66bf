from collections import Counter
from pathlib import Path

import pytest

from landwater.backends.hosted.batches import Batches
from landwater.backends.hosted.ledger import Ledger
from tests.support.running import answers
from tests.support.service import cut, error, place

RUN = Path("run")


def bought_once(service):
    return len(service.sold) == 72 and set(service.sold.values()) == {1}


def test_shuffled_missing_expired_and_failed_results(ask, service, model):
    ask(model, out="direct").ok()
    service.sold.clear()
    service.seen.clear()
    times = Counter()

    def fate(body):
        times[point := place(body)] += 1
        fates = {-165: "missing", -135: "expired", -105: "overloaded_error"}
        return fates.get(point[1]) if times[point] == 1 else None

    service.fate = fate
    usage = ask(model, "--batch", "--price", "2,20").json["usage"]
    assert answers(RUN) == answers(Path("direct")) and bought_once(service)
    assert service.seen.total() == 4 and len(service.batches) == 2
    assert usage["cost_usd"] == pytest.approx(0.0004 * (4 + 68 / 2))


@pytest.mark.parametrize(("created", "fault"), [(True, cut), (False, lambda _: error(500))])
def test_an_unconfirmed_submission_is_looked_for(ask, service, model, created, fault):
    """Meanwhile someone else submits a batch of the same size."""
    faults = [fault]

    def batch_fault(request, now_created):
        if now_created == created and faults:
            other = {"model": "x", "messages": [{"content": "Land 1° N, 1° E"}]}
            service.add_batch({f"x-{i}": other for i in range(68)}, "anthropic" in model)
            del service.sold[1, 1]
            return faults.pop()(request)

    service.batch_fault = batch_fault
    assert ask(model, "--batch").json["points"] == 72
    assert bought_once(service) and len(service.batches) == 2


@pytest.mark.parametrize(
    ("model", "moment"),
    [
        ("openai:m", "submitting"),
        ("openai:m", "submitted"),
        ("anthropic:m", "submitted"),
        ("anthropic:m", "collecting"),
        ("openai:m", "closed"),
    ],
)
def test_a_restart_at_any_step_pays_once(ask, service, model, monkeypatch, moment):
    append, add = Batches._record, Ledger.add

    def append_or_die(batches, event):
        if event.event != moment or moment == "submitting":
            append(batches, event)
        if event.event == moment:
            raise OSError(28, "No space left on device")

    def add_or_die(ledger, entry):
        if moment == "collecting" and ledger.usage.replies == 30:
            raise OSError(28, "No space left on device")
        add(ledger, entry)

    with monkeypatch.context() as patch:
        patch.setattr(Batches, "_record", append_or_die)
        patch.setattr(Ledger, "add", add_or_die)
        ask(model, "--batch").refused("No space", code=1)
    # Also without --batch, what was submitted is collected.
    scores = ask(model, *["--batch"] * (moment != "submitted")).json
    assert scores["points"] == scores["usage"]["replies"] == 72
    assert bought_once(service) and len(service.batches) == 1


def test_a_batch_is_waited_for(ask, service, model):
    state, service.batches_end = service._state, False

    def ends_later(name):
        service.batches_end = len(service.headers) > 10
        return state(name)

    service._state = ends_later
    assert "0 of 68 done" in ask(model, "--batch").ok().err and bought_once(service)


def test_refusals_go_into_further_batches_and_end_unanswered(ask, service):
    service.say = lambda body: "No idea" if place(body) == (75, -165) else "Land"
    assert ask("anthropic:m", "--batch").json["unanswered"] == 1
    assert service.sold[75, -165] == 3 and service.sold.total() == 74


def test_what_stops_a_batch_run_loses_no_reply(ask, service, model):
    service.batch_fault = lambda *_: error(402)
    ask(model, "--batch").refused("out of credit", code=1)
    service.batch_fault = lambda *_: None
    service.fate = lambda body: "billing_error" if place(body) == (75, -165) else None
    ask(model, "--batch").refused("out of credit", code=1)
    assert answers(RUN).count(b"\n") == 72
    service.fate = lambda body: "missing"
    ask(model, "--batch").refused("no reply to 1 requests", "without --batch", code=1)
    ask(model).ok()
    assert bought_once(service)


def test_large_runs_are_split(ask, service, monkeypatch):
    monkeypatch.setattr("landwater.backends.hosted.openai_api.Api.batch_requests", 30)
    ask("openai:m", "--batch").ok()
    assert [batch["size"] for batch in service.batches.values()] == [30, 30, 8]


def test_a_cancelled_batch_is_not_bought_again_until_the_command_is_repeated(ask, service, model):
    service.fate = lambda body: "canceled" if place(body)[0] < 0 else None
    ask(model, "--batch").refused("was cancelled", "repeat the command", code=1)
    assert len(service.batches) == 1 and answers(RUN).count(b"\n") == service.sold.total() + 1
    service.fate = lambda body: None
    ask(model, "--batch").ok()
    assert bought_once(service)


@pytest.mark.parametrize("at_creation", [False, True])
def test_batches_shrink_to_the_accounts_queue(ask, service, at_creation):
    code, message = "token_limit_exceeded", "Enqueued token limit reached. Limit: 2,000."
    most = 0

    def batch_fault(request, created):
        uploads = [text for name, text in service.files.items() if name.startswith("file")]
        return error(400, code, message) if uploads[-1].count("\n") > most else None

    if at_creation:
        service.batch_fault = batch_fault
    else:
        service.batch_error = lambda size: size > most and {"code": code, "message": message}
    ask("openai:m", "--batch").refused("queue is full", "later", code=1)
    most = 20
    service.batches.clear()
    ask("openai:m", "--batch").ok()
    accepted = [batch["size"] for batch in service.batches.values() if "errors" not in batch]
    assert accepted == [17] * 4 and bought_once(service)


def test_a_batch_that_is_turned_down_stops_the_run(ask, service):
    service.batch_error = lambda size: {"code": "invalid_request", "message": "No such model"}
    ask("openai:m", "--batch").refused("turned down", "No such model", code=1)
    assert len(service.batches) == 1
