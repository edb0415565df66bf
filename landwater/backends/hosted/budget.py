"""The estimate of a run's cost, and its cap."""

import logging
import sys
from statistics import fmean

from landwater.backends.hosted.forms import Form
from landwater.backends.hosted.ledger import Ledger
from landwater.errors import InputError, LandwaterError
from landwater.store.served import format_usd

log = logging.getLogger(__name__)

_MARGIN = 1.1  # A request in flight counts as this much of the dearest reply so far.
_ANSWER_TOKENS = 5


class Budget:
    """`others_usd` is what the earlier runs of a sweep have spent of the same cap."""

    def __init__(self, ledger: Ledger, cap_usd: float | None, others_usd: float = 0) -> None:
        self._ledger, self._cap_usd, self._others_usd = ledger, cap_usd, others_usd

    def _guess_usd(self, form: Form) -> float | None:
        price = self._ledger.price
        return price(form.guessed_tokens, 0, _ANSWER_TOKENS, False) if price else None

    def room(self, form: Form, *, batch: bool = False) -> int:
        """How many requests may be in flight. Until a reply shows their cost, at most one."""
        if self._cap_usd is None:
            return sys.maxsize
        if self._ledger.unpriced:
            raise InputError(
                "the server reports no tokens, so the cost is unknown; drop --max-cost"
            )
        left_usd = self._cap_usd - self._others_usd - self._ledger.spent_usd
        if (dearest_usd := self._ledger.dearest_usd.get(form.key)) is None:
            return int((self._guess_usd(form) or 0) <= left_usd)
        each_usd = dearest_usd * _MARGIN / (2 if batch else 1)
        return max(0, int(left_usd / each_usd)) if each_usd else sys.maxsize

    def exhausted(self) -> LandwaterError:
        spent = format_usd(self._others_usd + self._ledger.spent_usd)
        return LandwaterError(
            f"stopped with {spent} spent, since another request could pass --max-cost "
            f"{self._cap_usd:g}; the answers are kept, so repeat the command with a higher cap"
        )

    def announce(self, form: Form, requests: int, *, batch: bool) -> None:
        """Logs what `requests` more would cost."""
        seen = self._ledger.costs_usd.get(form.key)
        each_usd = fmean(seen) if seen else self._guess_usd(form)
        if each_usd is None:
            if not self._ledger.usage.replies:
                log.info("No estimate: the price of %s is not known (--price)", form.model.name)
            return
        total_usd = each_usd * requests / (2 if batch else 1)
        basis = f"the mean of {len(seen):,} replies" if seen else "prompt length, with no reasoning"
        log.info("Estimate: %s for %s requests (%s)", format_usd(total_usd), f"{requests:,}", basis)
        total_usd += self._others_usd + self._ledger.spent_usd
        if seen and self._cap_usd is not None and total_usd > self._cap_usd:
            log.warning("Warning: --max-cost %g will stop the run before its end.", self._cap_usd)
