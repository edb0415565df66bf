"""Ask many requests at once, within the rate limit and the cap."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from landwater.backends.hosted.budget import Budget
from landwater.backends.hosted.failures import Cause, ServiceError
from landwater.backends.hosted.forms import Form
from landwater.backends.hosted.ledger import OTHER_MODEL, Completion, Job, Ledger
from landwater.backends.hosted.pacing import Limit, Retrier, StoppedError
from landwater.backends.hosted.protocol import Protocol
from landwater.errors import LandwaterError, brief

GRACE_S = 30  # When a run stops, the replies that are paid for have this long to arrive.


class Asker:
    """`on_final` hears of each job that needs no more asking."""

    def __init__(self, api: Protocol, ledger: Ledger, budget: Budget, concurrency: int) -> None:
        self.api, self.ledger, self.budget = api, ledger, budget
        self.retrier, self.limit = Retrier(api), Limit(concurrency)
        self.on_final: Callable[[Job], None] = lambda job: None
        self._workers, self._in_flight = concurrency, 0
        self._line, self._landed = asyncio.Lock(), asyncio.Event()

    async def ask(self, form: Form, jobs: Iterable[Job]) -> None:
        """Until every job is final. Raises the first error, once what was in flight has come."""
        left, errors = iter(jobs), list[Exception]()
        self.retrier.stopping.clear()
        workers = asyncio.gather(*(self._work(form, left, errors) for _ in range(self._workers)))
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

    def keep(self, form: Form, job: Job, completion: Completion, batch: str | None = None) -> None:
        if (text := self.api.endpoint.redacted(completion.text)) != completion.text:
            completion = completion.model_copy(update={"text": text})
        entry = form.entry(job, completion, batch)
        was_final = self.ledger.final(job)
        self.ledger.add(entry)
        if entry.problem == OTHER_MODEL:
            other = brief(ascii(entry.model)[1:-1], 120)
            raise LandwaterError(
                f"asked for {form.model.name}, but {other} answered; "
                f"if that is the model you want, use --model {form.model.service}:{other}"
            )
        if not was_final and self.ledger.final(job):
            self.on_final(job)

    async def _work(self, form: Form, jobs: Iterator[Job], errors: list[Exception]) -> None:
        try:
            for job in jobs:
                while not self.ledger.final(job):
                    await self.retrier.retry(partial(self._send, form, job))
        except Exception as error:
            errors += [] if isinstance(error, StoppedError) and errors else [error]
            self.retrier.stopping.set()

    async def _send(self, form: Form, job: Job) -> None:
        await self._take_turn(form)
        cuts = self.limit.cuts
        try:
            with self.api.failures():
                completion = await self.api.send(form.request(job))
            self.limit.grow()
            self.keep(form, job, completion)
        except ServiceError as error:
            if error.cause is Cause.BUSY:
                self.limit.cut(cuts)
            if error.cause is not Cause.FILTERED:
                raise
            self.keep(form, job, filtered(form))
        finally:
            self._in_flight -= 1
            self._landed.set()

    async def _take_turn(self, form: Form) -> None:
        async with self._line:
            # One start for each turn of the loop. Otherwise all requests are built before any is
            # written, and the server and this process take turns to be idle.
            await asyncio.sleep(0)
            while not self.retrier.stopping.is_set():
                if self._in_flight < min(int(self.limit), self.budget.room(form)):
                    self._in_flight += 1
                    return
                if not self._in_flight:
                    raise self.budget.exhausted()
                self._landed.clear()
                await self._landed.wait()
        raise StoppedError


def filtered(form: Form) -> Completion:
    """A request that the service's filter turned down, which is not charged."""
    return Completion(model=form.model.name, problem="refused", input_tokens=0)
