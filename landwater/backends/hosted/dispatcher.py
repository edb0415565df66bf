"""Send many requests at once, within the rate limit and the budget."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from landwater.backends.hosted.budget import Budget
from landwater.backends.hosted.client import ApiClient, RequestTemplate
from landwater.backends.hosted.failures import Cause, ServiceError
from landwater.backends.hosted.pacing import ConcurrencyLimit, Retrier, StoppedError
from landwater.errors import LandwaterError, brief
from landwater.store.replies import OTHER_MODEL, REFUSED, Completion, RequestId

GRACE_S = 30  # When a run stops, the replies that are paid for have this long to arrive.


class Dispatcher:
    """Sends requests and logs their replies. `on_final` is called for each that is settled."""

    def __init__(self, api: ApiClient, budget: Budget, concurrency: int) -> None:
        self.api, self.ledger, self.budget = api, budget.ledger, budget
        self.retrier, self.limit = Retrier(api), ConcurrencyLimit(concurrency)
        self.on_final: Callable[[RequestId], None] = lambda request: None
        self._workers, self._in_flight = concurrency, 0
        self._queue, self._slot_freed = asyncio.Lock(), asyncio.Event()

    async def ask(self, template: RequestTemplate, requests: Iterable[RequestId]) -> None:
        """Ask until each has a final reply. An error is raised once those in flight have come."""
        left, errors = iter(requests), list[Exception]()
        self.retrier.stopping.clear()
        workers = asyncio.gather(
            *(self._work(template, left, errors) for _ in range(self._workers))
        )
        stopping: asyncio.Future = asyncio.ensure_future(self.retrier.stopping.wait())
        try:
            await asyncio.wait([workers, stopping], return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait([workers], timeout=GRACE_S)
        finally:
            stopping.cancel()
            workers.cancel()
            await asyncio.gather(workers, return_exceptions=True)
        if errors:
            raise errors[0]

    def keep(
        self,
        template: RequestTemplate,
        request: RequestId,
        completion: Completion,
        batch: str | None = None,
    ) -> None:
        """Log a reply, and stop the run if it came from another model."""
        if (text := self.api.endpoint.redacted(completion.text)) != completion.text:
            completion = completion.model_copy(update={"text": text})
        logged = template.logged(request, completion, batch)
        was_final = self.ledger.final(request)
        self.ledger.add(logged)
        if logged.problem == OTHER_MODEL:
            other = brief(ascii(logged.model)[1:-1], 120)
            raise LandwaterError(
                f"asked for {template.model.name}, but {other} answered; "
                f"if that is the model you want, use --model {template.model.service}:{other}"
            )
        if not was_final and self.ledger.final(request):
            self.on_final(request)

    async def _work(
        self, template: RequestTemplate, requests: Iterator[RequestId], errors: list[Exception]
    ) -> None:
        try:
            for request in requests:
                while not self.ledger.final(request):
                    await self.retrier.retry(partial(self._send, template, request))
        except Exception as error:
            errors += [] if isinstance(error, StoppedError) and errors else [error]
            self.retrier.stopping.set()

    async def _send(self, template: RequestTemplate, request: RequestId) -> None:
        await self._acquire_slot(template)
        cuts = self.limit.cuts
        try:
            with self.api.failures():
                completion = await self.api.send(template.body(request))
            self.limit.grow()
            self.keep(template, request, completion)
        except ServiceError as error:
            if error.cause is Cause.RATE_LIMITED:
                self.limit.cut(cuts)
            if error.cause is not Cause.FILTERED:
                raise
            self.keep(template, request, filtered(template))
        finally:
            self._in_flight -= 1
            self._slot_freed.set()

    async def _acquire_slot(self, template: RequestTemplate) -> None:
        async with self._queue:
            # One start for each turn of the loop. Otherwise all requests are built before any is
            # written, and the server and this process take turns to be idle.
            await asyncio.sleep(0)
            while not self.retrier.stopping.is_set():
                if self._in_flight < min(int(self.limit), self.budget.room(template)):
                    self._in_flight += 1
                    return
                if not self._in_flight:
                    raise self.budget.exhausted()
                self._slot_freed.clear()
                await self._slot_freed.wait()
        raise StoppedError


def filtered(template: RequestTemplate) -> Completion:
    """The reply to log for a request that the service's filter refused, which is not charged."""
    return Completion(model=template.model.name, problem=REFUSED, input_tokens=0, cost_usd=0)
