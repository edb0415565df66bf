"""Ask through a service's batches. batches.jsonl records each submission before it is sent."""

import json
import logging
import secrets
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from landwater.backends.hosted import pacing
from landwater.backends.hosted.client import BatchState, Json
from landwater.backends.hosted.dispatcher import Dispatcher
from landwater.backends.hosted.failures import Cause, ServiceError, failure
from landwater.base.settings import Settings
from landwater.errors import LandwaterError
from landwater.store.json_lines import JsonLines
from landwater.store.replies import RequestId

log = logging.getLogger(__name__)

_SEARCHES = 4  # For a batch whose creation was never confirmed, with growing waits between.
_IDLE_ROUNDS = 3


class BatchEvent(Settings):
    """A line of batches.jsonl.

    Only `submitting` has `jobs`, its requests, and `after`, the account's newest batch until then.
    """

    event: Literal["submitting", "submitted", "closed"]
    tag: str
    batch: str | None = None
    after: str | None = None
    jobs: tuple[RequestId, ...] = ()


class Batches:
    """A run's batches. A request's custom id is its submission's tag and its place in `jobs`."""

    def __init__(self, dispatcher: Dispatcher, path: Path | None) -> None:
        self._dispatcher, self._api, self._retrier = dispatcher, dispatcher.api, dispatcher.retrier
        self._file = JsonLines(path, BatchEvent)
        self._pending: dict[str, BatchEvent] = {}
        self._most_queued = sys.maxsize  # Requests. The service tells only when there are too many.
        for event in self._file.read():
            self._apply(event)

    def _apply(self, event: BatchEvent) -> None:
        if event.event == "submitting":
            self._pending[event.tag] = event
        elif (submission := self._pending.pop(event.tag, None)) and event.event == "submitted":
            self._pending[event.tag] = submission.model_copy(update={"batch": event.batch})

    def _record(self, event: BatchEvent) -> None:
        self._file.append(event, sync=True)
        self._apply(event)

    async def ask(self, requests: Sequence[RequestId]) -> None:
        """Submit and collect in rounds until each has a final reply. Call `collect` first."""
        ledger, budget, idle = self._dispatcher.ledger, self._dispatcher.budget, 0
        while requests := ledger.unanswered(requests):
            if idle == _IDLE_ROUNDS:
                raise LandwaterError(
                    f"{idle} batches in a row brought no reply to {len(requests):,} requests; "
                    "repeat the command later, or without --batch"
                )
            room = min(budget.room(batch=True), self._most_queued)
            if not (due := requests[:room]):
                raise budget.exhausted()
            each_bytes = len(json.dumps(self._dispatcher.body(due[0]))) + 200
            size = min(self._api.batch_requests, self._api.batch_bytes // each_bytes)
            before = ledger.usage.replies, self._most_queued
            for start in range(0, len(due), size):
                await self._submit(due[start : start + size])
            await self.collect()
            idle = idle + 1 if (ledger.usage.replies, self._most_queued) == before else 0

    def _halve_queue(self, submission: BatchEvent, error: ServiceError) -> None:
        """Send fewer requests in each later round, since this submission did not fit the queue."""
        if len(submission.jobs) == 1:
            raise error
        self._most_queued = min(self._most_queued, len(submission.jobs) // 2)
        log.info("The account's batch queue is full; sending %d at a time", self._most_queued)

    async def _submit(self, requests: Sequence[RequestId]) -> None:
        """Create a batch. If unconfirmed, `collect` searches for it before anything is resent."""
        tag = secrets.token_hex(8)
        bodies = {f"{tag}-{i}": self._dispatcher.body(each) for i, each in enumerate(requests)}
        after = await self._newest()
        submission = BatchEvent(event="submitting", tag=tag, after=after, jobs=tuple(requests))
        self._record(submission)
        try:
            with self._api.failures():
                batch = await self._api.submit(tag, bodies)
        except ServiceError as error:
            if error.retryable:
                log.info("The submission was not confirmed (%s)", error)
                await self._retrier.wait(min(error.wait_s, pacing.LONGEST_WAIT_S))
                return
            self._record(BatchEvent(event="closed", tag=tag))
            if error.cause is not Cause.QUEUE_FULL:
                raise
            self._halve_queue(submission, error)
        else:
            self._record(BatchEvent(event="submitted", tag=tag, batch=batch))
            log.info("Submitted %s requests as %s", f"{len(requests):,}", batch)

    async def _newest(self) -> str | None:
        try:
            state = await self._retrier.call(lambda: anext(self._api.batches(), None))
        except ServiceError as error:
            if error.cause is not Cause.NOT_FOUND:
                raise
            url = self._api.endpoint.url
            raise LandwaterError(f"{url} takes no batches; drop --batch") from None
        return state.id if state else None

    async def collect(self) -> None:
        """Wait for every pending submission, and keep its replies."""
        for submission in list(self._pending.values()):
            errors = []
            for batch in [submission.batch] if submission.batch else await self._search(submission):
                errors += await self._download(submission, batch)
            self._record(BatchEvent(event="closed", tag=submission.tag))
            for error in errors:
                if not (isinstance(error, ServiceError) and error.cause is Cause.QUEUE_FULL):
                    raise error
                self._halve_queue(submission, error)

    async def _search(self, submission: BatchEvent) -> list[str]:
        """The batches that may be this submission. The ids in their results then tell."""

        async def matches() -> list[str]:
            ids = []
            async for state in self._api.batches():
                if state.id == submission.after:
                    break
                same_size = state.size == len(submission.jobs)
                if same_size if state.tag is None else state.tag == submission.tag:
                    ids.append(state.id)
            return ids

        log.info("Looking for a batch whose submission was never confirmed")
        for turn in range(_SEARCHES):
            await self._retrier.wait(pacing.FIRST_WAIT_S * 2**turn)
            if ids := await self._retrier.call(matches):
                return ids
        return []

    async def _wait_for_end(self, batch: str) -> BatchState:
        wait_s, shown = pacing.FIRST_WAIT_S, None
        while not (state := await self._retrier.call(lambda: self._api.batch(batch))).ended:
            if state.done != shown:
                log.info("Waiting for %s: %s of %s done", batch, state.done, state.size)
            await self._retrier.wait(wait_s)
            wait_s, shown = min(wait_s * 1.5, pacing.LONGEST_WAIT_S), state.done
        return state

    async def _download(self, submission: BatchEvent, batch: str) -> list[LandwaterError]:
        """Keep every reply of a batch, and return the errors that it ended with."""
        try:
            state = await self._wait_for_end(batch)
            results = await self._retrier.call(lambda: self._api.results(batch))
        except ServiceError as error:
            if error.cause is not Cause.NOT_FOUND:
                raise
            raise LandwaterError(
                f"the service has no results of {batch}; use the key that submitted it, or delete "
                f"{self._file.path} to pay for its requests again"
            ) from None
        if state.error:
            refusal = failure(self._api.endpoint, state.error, 400)
            message = f"{batch} was turned down ({refusal.detail}); mend that, or drop --batch"
            return [LandwaterError(message) if refusal.cause is Cause.REJECTED else refusal]
        errors, ledger = [], self._dispatcher.ledger
        for i, request in enumerate(submission.jobs):
            kept = any(reply.batch == batch for reply in ledger.replies(request))
            if not kept and (result := results.get(f"{submission.tag}-{i}")):
                try:
                    self._keep(request, result, batch)
                except LandwaterError as error:
                    errors.append(error)
        if state.cancelled and (left := len(ledger.unanswered(submission.jobs))):
            message = f"{batch} was cancelled with {left:,} requests unanswered; its replies are "
            errors.append(LandwaterError(message + "kept, so repeat the command to buy the rest"))
        return errors

    def _keep(self, request: RequestId, result: Json, batch: str) -> None:
        """Log one result. An expired or failed request is not charged, and is left for later."""
        try:
            with self._api.failures():
                completion = self._api.read(result)
        except ServiceError as error:
            if error.retryable:
                return
            if error.cause is not Cause.FILTERED:
                raise
            completion = self._api.filtered()
        self._dispatcher.keep(request, completion, batch)
