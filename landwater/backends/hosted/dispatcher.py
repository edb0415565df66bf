"""Send many requests at once, within the rate limit and the budget."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial

import anyio

from landwater.backends.hosted.budget import Budget
from landwater.backends.hosted.client import Json
from landwater.backends.hosted.failures import Cause, ServiceError
from landwater.backends.hosted.pacing import ConcurrencyLimit, Retrier, StoppedError
from landwater.errors import LandwaterError, brief
from landwater.store.replies import OTHER_MODEL, Completion, RequestId

GRACE_S = 30  # When a run stops, the replies that are paid for have this long to arrive.


class Dispatcher:
    """Sends requests from the budget's templates, and logs their replies.

    `on_final` is called for each request that needs no more asking.
    """

    def __init__(
        self,
        retrier: Retrier,
        limit: ConcurrencyLimit,
        budget: Budget,
        on_final: Callable[[RequestId], None],
    ) -> None:
        self.api, self.retrier, self._limit = retrier.api, retrier, limit
        self.ledger, self.budget, self._on_final = budget.ledger, budget, on_final
        self._templates = {template.key: template for template in budget.templates}
        self._in_flight, self._queue, self._slot_freed = 0, asyncio.Lock(), asyncio.Event()

    def body(self, request: RequestId) -> Json:
        return self._templates[request.form].body(request)

    async def ask(self, requests: Iterable[RequestId]) -> None:
        """Ask until each has a final reply. An error is raised once those in flight have come."""
        left, errors = iter(requests), list[Exception]()

        async def work() -> None:
            try:
                for request in left:
                    while not self.ledger.final(request):
                        await self.retrier.retry(partial(self._send, request))
            except Exception as error:
                if not errors:
                    workers.cancel_scope.deadline = anyio.current_time() + GRACE_S
                errors.append(error)
                self.retrier.stopping.set()

        self.retrier.stopping.clear()
        async with anyio.create_task_group() as workers:
            for _ in range(self._limit.most):
                workers.start_soon(work)
        if errors:
            raise errors[0]

    def keep(self, request: RequestId, completion: Completion, batch: str | None = None) -> None:
        """Log a reply, and stop the run if it came from another model."""
        template = self._templates[request.form]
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
            self._on_final(request)

    async def _send(self, request: RequestId) -> None:
        await self._acquire_slot()
        cuts = self._limit.cuts
        try:
            with self.api.failures():
                completion = await self.api.send(self.body(request))
            self._limit.grow()
            self.keep(request, completion)
        except ServiceError as error:
            if error.cause is Cause.RATE_LIMITED:
                self._limit.cut(cuts)
            if error.cause is not Cause.FILTERED:
                raise
            self.keep(request, self.api.filtered())
        finally:
            self._in_flight -= 1
            self._slot_freed.set()

    async def _acquire_slot(self) -> None:
        async with self._queue:
            # One start for each turn of the loop. Otherwise all requests are built before any is
            # written, and the server and this process take turns to be idle.
            await asyncio.sleep(0)
            while not self.retrier.stopping.is_set():
                if self._in_flight < min(int(self._limit), self.budget.room()):
                    self._in_flight += 1
                    return
                if not self._in_flight:
                    raise self.budget.exhausted()
                self._slot_freed.clear()
                await self._slot_freed.wait()
        raise StoppedError
