import json
import resource
from pathlib import Path

import pytest
from genai_prices import Usage, calc_price

from landwater.workflows import run as workflow
from tests.support.running import finish, record, start

RUN, PRICE, EACH_USD = Path("run"), ("--price", "50,500"), 0.01


@pytest.mark.parametrize(("model", "flags"), [("openai:m", []), ("anthropic:m", ["--batch"])])
def test_the_cap_counts_requests_in_flight_and_earlier_stints(ask, service, model, flags):
    service.delay_s = 0.01
    for cap in (0.1, 0.1, 0.2):
        result = ask(model, *PRICE, *flags, "--max-cost", cap)
        result.refused("--max-cost", "higher cap", code=1)
        assert "will stop the run before its end" in result.err
        spent = (service.sold.total() + service.seen.total()) / 2 * EACH_USD
        assert cap - 1.2 * EACH_USD < spent <= cap
        assert record(RUN)["usage"]["cost_usd"] == pytest.approx(spent)
    assert ask(model, *PRICE, *flags, "--max-cost", 0.73).json["points"] == service.sold.total()


def test_an_estimate_comes_before_any_request_and_again_from_the_first_replies(ask, service):
    result = ask("anthropic:m", *PRICE, "--max-cost", 0)
    assert "for 72 requests" in result.err and result.code == 1 and not service.headers
    assert "Estimate: $0.68 for 68 requests" in ask("anthropic:m", *PRICE).ok().err


def test_a_cap_needs_a_price_and_token_counts(ask, service):
    ask("openai:m", "--max-cost", 1).refused("--price")
    assert not service.headers
    assert ask("openai:m", "--points", 5).json["usage"]["cost_usd"] is None
    service.edit = lambda reply, _: reply | {"usage": None}
    ask("openai:m", *PRICE, "--max-cost", 1, out="other").refused("reports no tokens")


@pytest.mark.parametrize("model", ["openai:gpt-4o-mini", "anthropic:claude-haiku-4-5"])
def test_list_prices_and_the_batch_discount(ask, model):
    provider, name = model.split(":")
    each = calc_price(Usage(input_tokens=100, output_tokens=10), name, provider_id=provider)
    usage = ask(model, "--batch", "--points", 10).json["usage"]
    assert usage["cost_usd"] == pytest.approx(float(each.total_price) * (4 + 6 / 2))


@pytest.mark.parametrize("charged", [{"cost_in_usd_ticks": 30_000_000}, {"cost": 0.003}])
def test_a_services_own_charge_and_reasoning_tokens_count(ask, service, charged):
    def edit(reply, _):
        provider = "AB"[service.sold.total() % 2]
        return reply | {
            "usage": reply["usage"] | charged | {"total_tokens": 610},
            "provider": provider,
        }

    service.edit = edit
    scores = ask("xai:m", "--points", 10).json
    assert (scores["usage"]["output_tokens"], scores["usage"]["cost_usd"]) == (5100, 0.03)
    assert "The answers mix those of m via A, m via B." in scores["notes"]


def test_a_sweep_ranks_served_models_beside_a_local_one_under_one_cap(
    cli, service, tiny, monkeypatch
):
    monkeypatch.setattr(workflow, "_score_and_draw", lambda *_: None)
    served = f"base_url = '{service.url}', price = '{PRICE[1]}'"
    Path("sweep.toml").write_text(f"""
        step = 90
        threads = 1
        models = [
            '{tiny()}',
            {{ model = 'openai:m', {served} }},
            {{ model = 'anthropic:m', effort = 'low', {served} }},
        ]""")
    forecast = cli("sweep", "sweep.toml", "--dry-run", "--json").json
    assert [run["estimated"] for run in forecast] == [False, True, True] and not service.headers
    cli("sweep", "sweep.toml", "--max-cost", 0.125).refused("1 of 3 runs failed", code=1)
    assert service.sold.total() == 12
    [board] = cli("sweep", "sweep.toml", "--json").json
    assert service.sold.total() == 16 and len(board["runs"]) == 3
    names = {run["run"]: run["readout"] for run in board["runs"]}
    assert names["openai-m-land-water-hemisphere-90deg"] == "logits"
    assert names["anthropic-m-low-land-water-votes-hemisphere-90deg"] == "votes"


def test_a_costly_run_needs_a_cap_before_its_first_request(ask, service, model):
    dear = "--price", "2000,2000"  # $0.22 a reply.
    ask(model, *dear).refused("default cap of $5", "--max-cost")
    assert not service.headers
    assert ask(model, *dear, "--max-cost", 17).json["usage"]["cost_usd"] == pytest.approx(15.84)


def test_a_run_that_its_first_replies_show_to_be_costly_needs_a_cap(ask, service):
    service.edit = lambda reply, _: reply | {"usage": reply["usage"] | {"cost": 0.1}}
    ask("openai:m").refused("about $7.20", "--max-cost 9")
    assert service.sold.total() == 4
    assert ask("openai:m", "--max-cost", 9).json["points"] == service.sold.total()


def test_the_default_cap_stops_a_run_whose_estimate_was_too_low(ask, service):
    def edit(reply, _):
        return reply | {
            "usage": reply["usage"] | {"cost": 0.5 if service.sold.total() > 4 else 0.01}
        }

    service.edit = edit
    ask("openai:m", "--concurrency", 1).refused("--max-cost 5 (the default)", code=1)
    assert record(RUN)["usage"]["cost_usd"] == pytest.approx(4.54)


def test_a_key_at_an_unknown_price_buys_only_a_trial(ask, service, model, monkeypatch):
    monkeypatch.setenv("MY_KEY", "key-of-this-test")
    ask(model, "--key-env", "MY_KEY").refused("not known", "--price IN,OUT", "0,0")
    assert service.sold.total() == 4
    ask(model, "--key-env", "MY_KEY", "--price", "0,0").ok()
    assert service.sold.total() == 72
    ask(model, "--key-env", "MY_KEY", "--points", 20, out="trial").ok()


@pytest.mark.parametrize(
    ("cost", "upstream", "more", "each_usd"),
    [
        (0, 0.01, {"is_byok": True}, 0.01),
        (0.0005, 0.01, {"is_byok": True}, 0.0105),
        (0, 0.01, {}, 0.01),
        (0.01, 0.01, {"is_byok": False}, 0.01),
        (0.01, 0.01, {}, 0.01),
        (0.01, None, {}, 0.01),
    ],
)
def test_openrouters_upstream_cost_counts_once(ask, service, cost, upstream, more, each_usd):
    charged = {"cost": cost, "cost_details": {"upstream_inference_cost": upstream}} | more
    service.edit = lambda reply, _: reply | {"usage": reply["usage"] | charged}
    ask("openai:gpt-4o-mini", "--max-cost", 0.1).refused("higher cap", code=1)
    assert service.sold.total() == 9
    assert record(RUN)["usage"]["cost_usd"] == pytest.approx(9 * each_usd)


@pytest.mark.parametrize(
    ("asked", "served", "factor"),
    [("priority", None, 2), (None, "priority", 2), ("flex", "flex", 0.5), ("fast", "default", 1)],
)
def test_a_reply_is_priced_at_the_tier_that_served_it(ask, service, asked, served, factor):
    standard = calc_price(Usage(input_tokens=100, output_tokens=10), "gpt-5", provider_id="openai")
    service.edit = lambda reply, _: reply | {"service_tier": served}
    flags = ["--param", f"service_tier={asked}"] * bool(asked)
    usage = ask("openai:gpt-5", "--points", 5, *flags).json["usage"]
    assert usage["cost_usd"] == pytest.approx(5 * factor * float(standard.total_price))


def test_anthropics_fast_mode_is_priced(ask):
    flags = "anthropic:claude-opus-4-8", "--points", 5
    standard = ask(*flags).json["usage"]["cost_usd"]
    assert ask(*flags, "--param", "speed=fast", out="fast").json["usage"]["cost_usd"] > standard


def test_a_tier_with_no_list_price_is_not_priced_as_standard(ask, service):
    flags = "--param", "service_tier=ultrafast", "--max-cost", 1
    ask("openai:gpt-4o-mini", *flags).refused("ultrafast tier", "--price")
    assert not service.headers


def test_a_charged_reply_in_an_unknown_form_is_counted_and_stops_the_run(ask, service, model):
    service.edit = lambda reply, _: reply | {"choices": [], "content": 7}
    ask(model, "--effort", "low", *PRICE).refused("malformed", code=1)
    replies = map(json.loads, (RUN / "replies.jsonl").read_text().splitlines())
    assert [reply["cost_usd"] for reply in replies] == [EACH_USD] * service.sold.total()
    assert service.sold.total() == 12


def test_a_low_limit_on_open_files_loses_no_reply(service):
    service.delay_s = 0.3
    process = start(
        *("run", "--model", "openai:m", "--base-url", service.url, "--step", 15, "--out", RUN),
        *("--truth", "builtin", "--json"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
    )
    assert finish(process).json["usage"]["replies"] == service.sold.total() == 288
    assert service.most_in_flight < 64
