"""The estimate of a run's cost, and its cap."""

import logging
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from landwater.backends.hosted.client import RequestTemplate
from landwater.backends.hosted.ledger import Ledger
from landwater.errors import InputError, LandwaterError
from landwater.store.served import format_usd

log = logging.getLogger(__name__)

DEFAULT_CAP_USD = 5
TRIAL_REQUESTS = 20  # The most that a run sends with a key at an unknown price.
_MARGIN = 1.1  # A request in flight counts as this much of the costliest reply so far.
_ANSWER_TOKENS = 5
_GIVE_PRICE = "give the dollars for a million tokens with --price IN,OUT"


@dataclass(frozen=True)
class Budget:
    """Keeps requests from `templates` within --max-cost, or else within `DEFAULT_CAP_USD`."""

    templates: Sequence[RequestTemplate]  # One for each wording, all of one model and tier.
    ledger: Ledger
    max_cost_usd: float | None
    others_usd: float  # What a sweep's other runs have spent of the same cap.
    sends_key: bool  # A server that gets no key has no account to charge.

    @property
    def _priced_name(self) -> str:
        first = self.templates[0]
        return first.model.name + f" at the {first.tier} tier" * bool(first.tier)

    @property
    def _cap_usd(self) -> float:
        return DEFAULT_CAP_USD if self.max_cost_usd is None else self.max_cost_usd

    @property
    def _spent_usd(self) -> float:
        return self.others_usd + self.ledger.spent_usd

    def _guess_usd(self) -> float | None:
        """The cost of one request, from the length of its prompt."""
        price, templates = self.ledger.price, self.templates
        tokens = sum(each.guessed_tokens for each in templates) // len(templates)
        return price(tokens, 0, _ANSWER_TOKENS, templates[0].tier) if price else None

    def room(self, *, batch: bool = False) -> int:
        """How many requests may be in flight. Until a reply shows their cost, at most one."""
        highest = self.ledger.highest_usd
        highest_usd = max(
            (highest[t.key] for t in self.templates if t.key in highest), default=None
        )
        each_usd = self._guess_usd() if highest_usd is None else highest_usd * _MARGIN
        if self.max_cost_usd is not None:
            if each_usd is None and not self.ledger.costs_usd:
                raise InputError(
                    f"the price of {self._priced_name} is not known; {_GIVE_PRICE}, "
                    "or drop --max-cost"
                )
            if self.ledger.unpriced:
                raise InputError(
                    "the server reports no tokens, or a service tier with no list price, so the "
                    "cost is unknown; drop --max-cost, or give that tier's --price"
                )
        left_usd = self._cap_usd - self._spent_usd
        if highest_usd is None and not self.ledger.unpriced:
            return int(not each_usd or each_usd <= left_usd)
        if highest_usd and each_usd:
            return max(0, int(left_usd / each_usd * (2 if batch else 1)))
        return sys.maxsize

    def exhausted(self) -> LandwaterError:
        """The error for a run that has no room left."""
        return LandwaterError(
            f"stopped with {format_usd(self._spent_usd)} spent, since another request could pass "
            f"--max-cost {self._cap_usd:g}{' (the default)' * (self.max_cost_usd is None)}; "
            "the answers are kept, so repeat the command with a higher cap"
        )

    def approve(self, requests: int, *, batch: bool) -> None:
        """Log what `requests` more would cost, and refuse a cost that the user has not allowed."""
        seen = [cost for t in self.templates for cost in self.ledger.costs_usd.get(t.key, ())]
        each_usd = fmean(seen) if seen else self._guess_usd()
        if each_usd is None or self.ledger.unpriced:
            self._approve_unpriced(requests)
        if each_usd is None:
            return
        more_usd = each_usd * requests / (2 if batch else 1)
        basis = f"the mean of {len(seen):,} replies" if seen else "prompt length, with no reasoning"
        log.info("Estimate: %s for %s requests (%s)", format_usd(more_usd), f"{requests:,}", basis)
        total_usd = self._spent_usd + more_usd
        if not more_usd or total_usd <= self._cap_usd:
            return
        if self.max_cost_usd is None:
            raise InputError(
                f"{requests:,} requests would bring the cost to about {format_usd(total_usd)}, "
                f"past the default cap of ${DEFAULT_CAP_USD}; allow that with --max-cost "
                f"{math.ceil(total_usd * 1.2)}, or ask fewer points"
            )
        if seen:
            log.warning("Warning: --max-cost %g will stop the run before its end.", self._cap_usd)

    def _approve_unpriced(self, requests: int) -> None:
        if not self.ledger.usage.replies:  # The first replies may report their cost.
            log.info("No estimate: the price of %s is not known (--price)", self._priced_name)
        elif self.sends_key and requests > TRIAL_REQUESTS and not self.ledger.fixed:
            raise InputError(
                f"the cost of {requests:,} more requests to {self._priced_name} is not known; "
                f"{_GIVE_PRICE}, which is 0,0 for a server of your own"
            )
