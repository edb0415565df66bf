"""replies.jsonl: every reply that was paid for, written as it arrives, and their totals."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from landwater.backends.hosted.prices import BATCH, Price
from landwater.store.json_lines import JsonLines
from landwater.store.replies import OTHER_MODEL, LoggedReply, RequestId
from landwater.store.served import Usage

MAX_ASKS = 3  # A sample with this many unusable replies is left unanswered.


class Ledger:
    """A run's replies and their cost. A `fixed` price overrides the charge that a reply reports."""

    def __init__(self, path: Path | None, price: Price | None, *, fixed: bool = False) -> None:
        self._file, self.price, self.fixed = JsonLines(path, LoggedReply), price, fixed
        self._replies: dict[RequestId, list[LoggedReply]] = {}
        # What each reply would cost outside a batch, by template.
        self.costs_usd: dict[str, list[float]] = defaultdict(list)
        self.highest_usd: dict[str, float] = {}
        self.spent_usd, self.unpriced = 0.0, 0
        self._totals = Counter(replies=0, unusable_replies=0, input_tokens=0, output_tokens=0)
        self._answered_by: set[str] = set()
        for reply in self._file.read():
            self._count(self._priced(reply))

    @property
    def usage(self) -> Usage:
        cost_usd = None if self.unpriced else round(self.spent_usd, 8)
        return Usage(**self._totals, cost_usd=cost_usd, answered_by=(*sorted(self._answered_by),))

    def add(self, reply: LoggedReply) -> None:
        reply = self._priced(reply)
        self._file.append(reply)
        self._count(reply)

    def replies(self, request: RequestId) -> list[LoggedReply]:
        return self._replies.get(request, [])

    def final(self, request: RequestId) -> LoggedReply | None:
        """The usable reply, or else the last of `MAX_ASKS`. None if it is still to be asked."""
        replies = [reply for reply in self.replies(request) if reply.problem != OTHER_MODEL]
        usable = next((reply for reply in replies if not reply.problem), None)
        return usable or (replies[-1] if len(replies) >= MAX_ASKS else None)

    def unanswered(self, requests: Iterable[RequestId]) -> list[RequestId]:
        return [request for request in requests if not self.final(request)]

    def _priced(self, reply: LoggedReply) -> LoggedReply:
        known = reply.cost_usd is not None and not self.fixed
        if known or not self.price or reply.input_tokens is None:
            return reply
        tokens = reply.input_tokens, reply.cached_tokens, reply.output_tokens
        cost_usd = self.price(*tokens, BATCH if reply.batch else reply.service_tier)
        return reply.model_copy(update={"cost_usd": cost_usd})

    def _count(self, reply: LoggedReply) -> None:
        self._replies.setdefault(reply.request_id, []).append(reply)
        if reply.cost_usd is None:
            self.unpriced += 1
        elif reply.input_tokens != 0 or reply.cost_usd:  # A filtered request is no guide to others.
            self.spent_usd += reply.cost_usd
            full_usd = reply.cost_usd * (2 if reply.batch else 1)
            self.costs_usd[reply.form].append(full_usd)
            self.highest_usd[reply.form] = max(full_usd, self.highest_usd.get(reply.form, 0))
        self._totals.update(replies=1, unusable_replies=bool(reply.problem))
        self._totals.update(input_tokens=reply.input_tokens or 0, output_tokens=reply.output_tokens)
        if not reply.problem:
            self._answered_by.add(" via ".join(filter(None, (reply.model, reply.provider))))
