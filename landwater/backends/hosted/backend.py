"""The back end for a model behind OpenAI's or Anthropic's API.

The SDK's client runs on an event loop in its own thread, so that it also works in a notebook.
"""

import logging
import queue
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from pkgutil import resolve_name

from anyio.from_thread import BlockingPortal, start_blocking_portal

from landwater.backends.base import Cache
from landwater.backends.hosted.batches import Batches, BatchEvent
from landwater.backends.hosted.budget import Budget
from landwater.backends.hosted.client import ApiClient, RequestTemplate
from landwater.backends.hosted.dispatcher import GRACE_S, Dispatcher
from landwater.backends.hosted.endpoint import Endpoint
from landwater.backends.hosted.ledger import Ledger
from landwater.backends.hosted.pacing import ConcurrencyLimit, Retrier, within_open_file_limit
from landwater.backends.hosted.prices import given_price, list_price
from landwater.base.options import RunOptions
from landwater.errors import InputError
from landwater.store.json_lines import JsonLines
from landwater.store.replies import RequestId

log = logging.getLogger(__name__)

_POLL_S = 0.1


class HostedBackend:
    """Answers each request once: a reply is kept in the `ledger`, and never bought again."""

    def __init__(self, options: RunOptions, cache: Cache) -> None:
        self._options, self.endpoint = options, Endpoint(options)
        if options.batch and not self.endpoint.service.has_batches:
            raise InputError("--batch is for openai: and anthropic: models; drop it")
        self._price = given_price(options.price) if options.price else list_price(self.endpoint)
        self._stack = ExitStack()
        self._spent_usd: list[float] = cache.get("spent", None, list)  # By a sweep's earlier runs.

    @cached_property
    def api(self) -> type[ApiClient]:
        return resolve_name(f"{__package__}.{self.endpoint.service.maker}_api:Api")

    @cached_property
    def concurrency(self) -> int:
        return within_open_file_limit(self._options.concurrency)

    def open(self, replies: Path | None = None, batches: Path | None = None) -> None:
        """Read the logs of replies and of batches, and add to them from now on."""
        self.ledger = Ledger(replies, self._price, fixed=bool(self._options.price))
        self._stack.callback(lambda: self._spent_usd.append(self.ledger.spent_usd))
        self._batches = batches
        JsonLines(batches, BatchEvent).read()  # Refuse a foreign one before paying.

    def close(self) -> None:
        self._stack.close()

    def budget(self, templates: Sequence[RequestTemplate]) -> Budget:
        others_usd, sends_key = sum(self._spent_usd), bool(self.endpoint.key_variable)
        return Budget(templates, self.ledger, self._options.max_cost, others_usd, sends_key)

    @cached_property
    def _connection(self) -> tuple[BlockingPortal, Retrier, ConcurrencyLimit]:
        retrier = Retrier(self.api(self.endpoint, self._options.timeout))
        portal = self._stack.enter_context(start_blocking_portal())
        self._stack.callback(self._disconnect, portal, retrier)
        self._task = portal.start_task_soon(lambda: None)
        return portal, retrier, ConcurrencyLimit(self.concurrency)

    def _disconnect(self, portal: BlockingPortal, retrier: Retrier) -> None:
        """Stop sending, and wait for the replies in flight, which are paid for."""
        portal.call(retrier.stopping.set)
        if not wait([self._task], 1).done:
            log.info("Waiting for the replies in flight. Interrupt again to drop them.")
            wait([self._task], GRACE_S)
        self._task.cancel()
        portal.call(retrier.api.client.close)

    def run(
        self,
        templates: Sequence[RequestTemplate],
        requests: Sequence[RequestId],
        *,
        trial: bool = False,
    ) -> Iterator[list[RequestId]]:
        """Yield requests as they get their final replies. An error comes after them all.

        A `trial` is a few requests, which are sent directly and need no estimate of their cost.
        """
        if not self.ledger.unanswered(requests):
            return
        portal, retrier, limit = self._connection
        final: queue.SimpleQueue[RequestId] = queue.SimpleQueue()
        dispatcher = Dispatcher(retrier, limit, self.budget(templates), final.put)
        ask = dispatcher.ask if trial else partial(self._ask_all, dispatcher)
        self._task, ended = portal.start_task_soon(ask, requests), False
        while not ended:
            ended = bool(wait([self._task], _POLL_S).done)
            if ended or final.qsize():
                yield [final.get() for _ in range(final.qsize())]
        self._task.result()

    async def _ask_all(self, dispatcher: Dispatcher, requests: Sequence[RequestId]) -> None:
        """Collect the batches that were submitted, with or without --batch, then ask the rest."""
        batches, in_batches = Batches(dispatcher, self._batches), self._options.batch
        await batches.collect()
        if requests := self.ledger.unanswered(requests):
            dispatcher.budget.approve(len(requests), batch=in_batches)
            await (batches if in_batches else dispatcher).ask(requests)
