"""How many requests are in flight, and when a failed one is sent again."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from landwater.backends.hosted.failures import Cause, ServiceError
from landwater.backends.hosted.protocol import Protocol
from landwater.errors import LandwaterError

log = logging.getLogger(__name__)

FIRST_WAIT_S, LONGEST_WAIT_S = 0.5, 60.0
ATTEMPTS = 10  # About three minutes of waits.
_ATTEMPTS_AT_FIRST = 4  # At a server that has not replied yet, whose address may be wrong.
_LONGEST_ASKED_WAIT_S = 600
_LOG_EVERY_S = 15

T = TypeVar("T")


class StoppedError(Exception):
    """The run is ending for some other reason, so nothing more is sent."""


class Limit:
    """Falls by a fifth at a rate limit, and grows back by a tenth for each round of replies."""

    def __init__(self, most: int) -> None:
        self._most, self._value = most, float(most)
        self.cuts = 0

    def __int__(self) -> int:
        return int(self._value)

    def cut(self, cuts_when_sent: int) -> None:
        """Requests that were in flight together fail together, and count once."""
        if cuts_when_sent == self.cuts:
            self._value, self.cuts = max(1, self._value * 0.8), self.cuts + 1

    def grow(self) -> None:
        self._value = min(self._most, self._value + max(0.1, 1 / self._value))


class Retrier:
    """The one retry loop. Once `stopping` is set, a wait ends in StoppedError."""

    def __init__(self, api: Protocol) -> None:
        self._api, self.stopping = api, asyncio.Event()
        self._successes, self._heard, self._logged_at = 0, False, -float("inf")

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stopping.wait(), seconds)
        if self.stopping.is_set():
            raise StoppedError

    async def call(self, request: Callable[[], Awaitable[T]]) -> T:
        """`request` calls the SDK, and does nothing else."""

        async def attempt() -> T:
            with self._api.failures():
                return await request()

        return await self.retry(attempt)

    async def retry(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """A rate limit does not count against a request while others get through."""
        failures, successes = 0, self._successes
        while True:
            try:
                found = await attempt()
            except ServiceError as error:
                self._heard |= error.cause is not Cause.SILENT
                if not error.may_pass:
                    raise
                excused = error.cause is Cause.BUSY and self._successes > successes
                failures = min(failures + 1, 2) if excused else failures + 1
                successes = self._successes
                await self._after(error, failures)
            else:
                self._successes, self._heard = self._successes + 1, True
                return found

    async def _after(self, error: ServiceError, failures: int) -> None:
        url = self._api.endpoint.url
        if not self._heard and failures >= _ATTEMPTS_AT_FIRST:
            raise LandwaterError(
                f"no reply from {url} ({error}); check --base-url, --timeout and that it is running"
            )
        if failures >= ATTEMPTS:
            raise LandwaterError(
                f"a request to {url} failed {failures} times ({error}); the answers are kept, "
                "so repeat the command later, or with a lower --concurrency"
            )
        if time.monotonic() - self._logged_at > _LOG_EVERY_S:
            self._logged_at = time.monotonic()
            log.info("A request failed, and will be sent again (%s)", error)
        wait_s = min(FIRST_WAIT_S * 2 ** (failures - 1), LONGEST_WAIT_S) * random.uniform(0.5, 1.5)
        await self.wait(min(error.wait_s, _LONGEST_ASKED_WAIT_S) + wait_s)
