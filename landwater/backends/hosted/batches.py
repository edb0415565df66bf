"""Ask through a service's batches. batches.jsonl says what was submitted, before it is."""

import json
import logging
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from landwater.backends.hosted import pacing
from landwater.backends.hosted.asker import Asker, filtered
from landwater.backends.hosted.failures import Cause, ServiceError
from landwater.backends.hosted.forms import Form
from landwater.backends.hosted.ledger import Job, append_log, read_log
from landwater.backends.hosted.protocol import BatchState, Json
from landwater.base.settings import Settings
from landwater.errors import LandwaterError, brief

log = logging.getLogger(__name__)

_LOOKS = 4  # For a batch whose creation was never confirmed, with growing waits between.
_IDLE_ROUNDS = 3


class Event(Settings):
    """Only `submitting` has `jobs`, and `after`: the account's newest batch until then."""

    event: Literal["submitting", "submitted", "closed"]
    tag: str
    batch: str | None = None
    after: str | None = None
    jobs: tuple[Job, ...] = ()


class Batches:
    """A request's id is its submission's tag and its place in `jobs`."""

    def __init__(self, asker: Asker, form: Form, path: Path | None) -> None:
        self._asker, self._api, self._retrier = asker, asker.api, asker.retrier
        self._form, self._path = form, path
        self._open: dict[str, Event] = {}
        for event in read_log(path, Event):
            self._apply(event)

    def _apply(self, event: Event) -> None:
        if event.event == "submitting":
            self._open[event.tag] = event
        elif (intent := self._open.pop(event.tag, None)) and event.event == "submitted":
            self._open[event.tag] = intent.model_copy(update={"batch": event.batch})

    def _record(self, event: Event) -> None:
        append_log(self._path, event, sync=True)
        self._apply(event)

    async def ask(self, jobs: Sequence[Job]) -> None:
        """In rounds, until every job is final. Nothing may be pending."""
        ledger, idle = self._asker.ledger, 0
        while jobs := [job for job in jobs if not ledger.final(job)]:
            if idle == _IDLE_ROUNDS:
                raise LandwaterError(
                    f"{idle} batches in a row brought no reply to {len(jobs):,} requests; "
                    "repeat the command later, or without --batch"
                )
            if not (due := jobs[: self._asker.budget.room(self._form, batch=True)]):
                raise self._asker.budget.exhausted()
            each_bytes = len(json.dumps(self._form.request(due[0]))) + 200
            size = min(self._api.batch_requests, self._api.batch_bytes // each_bytes)
            for start in range(0, len(due), size):
                await self._submit(due[start : start + size])
            before = ledger.usage.replies
            await self.collect()
            idle = idle + 1 if ledger.usage.replies == before else 0

    async def _submit(self, jobs: Sequence[Job]) -> None:
        """Where the outcome is unknown, `collect` looks for the batch before any job is resent."""
        tag = secrets.token_hex(8)
        bodies = {f"{tag}-{i}": self._form.request(job) for i, job in enumerate(jobs)}
        after = await self._retrier.retry(self._newest)
        self._record(Event(event="submitting", tag=tag, after=after, jobs=tuple(jobs)))
        try:
            with self._api.failures():
                batch = await self._api.submit(tag, bodies)
        except ServiceError as error:
            if not error.may_pass:
                self._record(Event(event="closed", tag=tag))
                raise
            log.info("The submission was not confirmed (%s)", error)
            await self._retrier.wait(min(error.wait_s, pacing.LONGEST_WAIT_S))
        else:
            self._record(Event(event="submitted", tag=tag, batch=batch))
            log.info("Submitted %s requests as %s", f"{len(jobs):,}", batch)

    async def _newest(self) -> str | None:
        try:
            with self._api.failures():
                async for state in self._api.batches():
                    return state.id
        except ServiceError as error:
            if error.cause is Cause.ABSENT:
                url = self._api.endpoint.url
                raise LandwaterError(f"{url} takes no batches; drop --batch") from None
            raise
        return None

    async def collect(self) -> None:
        """Waits for every submission, and keeps its replies."""
        for intent in list(self._open.values()):
            problems = []
            for batch in [intent.batch] if intent.batch else await self._find(intent):
                problems += await self._take(intent, batch)
            self._record(Event(event="closed", tag=intent.tag))
            if problems:
                raise problems[0]

    async def _find(self, intent: Event) -> list[str]:
        """The batches that may be this submission. The ids in their results then tell."""

        async def look() -> list[str]:
            found = []
            async for state in self._api.batches():
                if state.id == intent.after:
                    break
                if state.size == len(intent.jobs) if state.tag is None else state.tag == intent.tag:
                    found.append(state.id)
            return found

        log.info("Looking for a batch whose submission was never confirmed")
        for turn in range(_LOOKS):
            await self._retrier.wait(pacing.FIRST_WAIT_S * 2**turn)
            if found := await self._retrier.call(look):
                return found
        return []

    async def _ended(self, batch: str) -> BatchState:
        wait_s, shown = pacing.FIRST_WAIT_S, None
        while not (state := await self._retrier.call(lambda: self._api.batch(batch))).ended:
            if state.done != shown:
                log.info("Waiting for %s: %s of %s done", batch, state.done, state.size)
            await self._retrier.wait(wait_s)
            wait_s, shown = min(wait_s * 1.5, pacing.LONGEST_WAIT_S), state.done
        return state

    async def _take(self, intent: Event, batch: str) -> list[LandwaterError]:
        """Keeps every reply before it gives the errors that must stop the run."""
        try:
            state = await self._ended(batch)
            results = await self._retrier.call(lambda: self._api.results(batch))
        except ServiceError as error:
            if error.cause is not Cause.ABSENT:
                raise
            raise LandwaterError(
                f"the service has no results of {batch}; use the key that submitted it, or delete "
                f"{self._path} to pay for its requests again"
            ) from None
        if state.problem:
            reason = brief(self._api.endpoint.redacted(state.problem))
            return [
                LandwaterError(f"{batch} was turned down ({reason}); mend that, or drop --batch")
            ]
        problems = []
        for i, job in enumerate(intent.jobs):
            kept = any(entry.batch == batch for entry in self._asker.ledger.entries(job))
            if not kept and (result := results.get(f"{intent.tag}-{i}")):
                try:
                    self._keep(job, result, batch)
                except LandwaterError as error:
                    problems.append(error)
        return problems

    def _keep(self, job: Job, result: Json, batch: str) -> None:
        """An expired or failed request is not charged, and goes into the next batch."""
        try:
            with self._api.failures():
                completion = self._api.read(result)
        except ServiceError as error:
            if error.may_pass:
                return
            if error.cause is not Cause.FILTERED:
                raise
            completion = filtered(self._form)
        self._asker.keep(self._form, job, completion, batch)
