from pathlib import Path

import pytest
from genai_prices import Usage, calc_price

from landwater.workflows import run as workflow
from tests.support.running import record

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
