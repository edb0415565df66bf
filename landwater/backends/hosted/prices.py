"""What a reply costs, in US dollars."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from genai_prices import Usage, calc_price

from landwater.backends.hosted.endpoint import Endpoint
from landwater.errors import InputError

# Of tokens in, those of them that were cached, tokens out, and whether in a batch.
Price = Callable[[int, int, int, bool], float]


def given_price(text: str) -> Price:
    try:
        usd_in, usd_out = (float(part.strip().removeprefix("$")) for part in text.split(","))
    except ValueError:
        usd_in = usd_out = math.nan
    if not (0 <= usd_in < math.inf and 0 <= usd_out < math.inf):
        raise InputError(
            "--price takes the dollars for a million tokens in and out; write it as 1.25,10"
        )
    return lambda asked, _, out, batch: (asked * usd_in + out * usd_out) / (2e6 if batch else 1e6)


def list_price(endpoint: Endpoint) -> Price | None:
    """At the address if genai-prices knows it, and otherwise at the model's own service."""
    for where in ({"provider_api_url": endpoint.url}, {"provider_id": endpoint.service.price_id}):

        @lru_cache(maxsize=4096)
        def price(asked: int, cached: int, out: int, batch: bool, where: dict = where) -> float:
            usage = Usage(
                input_tokens=asked, cache_read_tokens=min(cached, asked), output_tokens=out
            )
            context = {"processing": "batch"} if batch else None
            return float(
                calc_price(usage, endpoint.model, price_context=context, **where).total_price
            )

        with suppress(LookupError):
            price(1, 0, 1, False)
            return price
    return None
