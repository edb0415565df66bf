"""What a reply costs, in US dollars."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from genai_prices import Usage, calc_price

from landwater.backends.hosted.endpoint import Endpoint
from landwater.errors import InputError

BATCH = "batch"
_SPECIAL_TIERS = ("flex", "priority", "fast", "ultrafast")  # Any other has the standard price.

# From the tokens in, those of them that were cached, the tokens out, and the service tier or BATCH.
# None where that tier's price is not known.
Price = Callable[[int, int, int, str | None], float | None]


def given_price(text: str) -> Price:
    """Parse --price."""
    try:
        usd_in, usd_out = (float(part.strip().removeprefix("$")) for part in text.split(","))
    except ValueError:
        usd_in = usd_out = math.nan
    if not (0 <= usd_in < math.inf and 0 <= usd_out < math.inf):
        raise InputError(
            "--price takes the dollars for a million tokens in and out; write it as 1.25,10"
        )

    def price(tokens_in: int, cached: int, tokens_out: int, tier: str | None) -> float:
        return (tokens_in * usd_in + tokens_out * usd_out) / (2e6 if tier == BATCH else 1e6)

    return price


def list_price(endpoint: Endpoint) -> Price | None:
    """The price in genai-prices: at this address if it is known, or else at the model's service."""
    for where in ({"provider_api_url": endpoint.url}, {"provider_id": endpoint.service.price_id}):
        with suppress(LookupError):
            return _list_price_at(endpoint.model, where)
    return None


def _list_price_at(model: str, where: dict) -> Price:
    variants = calc_price(Usage(input_tokens=1), model, **where).model.price_variants or []
    conditions = {tier: variant.when for variant in variants for tier in variant.when.values()}

    @lru_cache(maxsize=4096)
    def price(tokens_in: int, cached: int, tokens_out: int, tier: str | None) -> float | None:
        if tier in _SPECIAL_TIERS and tier not in conditions:
            return None
        usage = Usage(
            input_tokens=tokens_in,
            cache_read_tokens=min(cached, tokens_in),
            output_tokens=tokens_out,
        )
        context = conditions.get(tier or "")
        return float(calc_price(usage, model, price_context=context, **where).total_price)

    return price
