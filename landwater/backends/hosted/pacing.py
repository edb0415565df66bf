"""How many requests are in flight, and when a failed one is sent again."""

import asyncio
import logging
import os
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import psutil
import tenacity

from landwater.backends.hosted.client import ApiClient
from landwater.backends.hosted.failures import Cause, ServiceError
from landwater.errors import LandwaterError

log = logging.getLogger(__name__)

FIRST_WAIT_S, LONGEST_WAIT_S = 0.5, 60.0
ATTEMPTS = 10  # About two minutes of waits.
_ATTEMPTS_AT_FIRST = 4  # At a server that has not replied yet, whose address may be wrong.
_LONGEST_RETRY_AFTER_S = 600
_LOG_EVERY_S = 15
_SPARE_FILES = 32

T = TypeVar("T")


class StoppedError(Exception):
    """The run is ending for some other reason, so nothing more is sent."""


def within_open_file_limit(concurrency: int) -> int:
    """The most requests at once that leave this process enough files to store their replies.

    A connection holds two sockets while it tries IPv6 and IPv4. macOS allows 256 files by default.
    """
    if sys.platform == "win32" or (allowed := os.sysconf("SC_OPEN_MAX")) < 0:
        return concurrency
    most = max(1, (allowed - psutil.Process().num_fds() - _SPARE_FILES) // 2)
    if most < concurrency:
        log.info("At most %d requests at once, since `ulimit -n` is %d", most, allowed)
    return min(concurrency, most)


class ConcurrencyLimit:
    """Falls by a fifth at a rate limit, and grows back by a tenth for each round of replies."""

    def __init__(self, most: int) -> None:
        self.most, self._value = most, float(most)
        self.cuts = 0

    def __int__(self) -> int:
        return int(self._value)

    def cut(self, cuts_when_sent: int) -> None:
        """Lower the limit, once for all the requests that were in flight together."""
        if cuts_when_sent == self.cuts:
            self._value, self.cuts = max(1, self._value * 0.8), self.cuts + 1

    def grow(self) -> None:
        self._value = min(self.most, self._value + max(0.1, 1 / self._value))


class Retrier:
    """Repeats failed requests with backoff. Once `stopping` is set, a wait raises StoppedError."""

    def __init__(self, api: ApiClient) -> None:
        self.api, self.stopping = api, asyncio.Event()
        self._successes, self._has_responded, self._logged_at = 0, False, -float("inf")

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stopping.wait(), seconds)
        if self.stopping.is_set():
            raise StoppedError

    async def call(self, request: Callable[[], Awaitable[T]]) -> T:
        """Retry `request`, which calls the SDK and does nothing else."""

        async def attempt() -> T:
            with self.api.failures():
                return await request()

        return await self.retry(attempt)

    async def retry(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Call `attempt` until it succeeds, or fails for good."""
        try:  # Not yet through tenacity, which would add a quarter to each request's CPU time.
            result = await attempt()
        except ServiceError as error:
            result = await self._retry_after(error, attempt)
        self._successes, self._has_responded = self._successes + 1, True
        return result

    async def _retry_after(self, error: ServiceError, attempt: Callable[[], Awaitable[T]]) -> T:
        """Retry a failed attempt. A rate limit restarts its count while others get through."""
        first_error, successes = [error], self._successes

        async def next_attempt() -> T:
            if first_error:
                raise first_error.pop()
            return await attempt()

        def should_stop(state: tenacity.RetryCallState) -> bool:
            nonlocal successes
            if _error(state).cause is Cause.RATE_LIMITED and self._successes > successes:
                state.attempt_number = 1
            successes = self._successes
            return state.attempt_number >= (ATTEMPTS if self._has_responded else _ATTEMPTS_AT_FIRST)

        backoff = tenacity.wait_random_exponential(2 * FIRST_WAIT_S, LONGEST_WAIT_S)
        return await tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(self._is_retryable),
            stop=should_stop,
            wait=lambda state: min(_error(state).wait_s, _LONGEST_RETRY_AFTER_S) + backoff(state),
            sleep=self.wait,
            before_sleep=self._log_retry,
            retry_error_callback=self._give_up,
        )(next_attempt)

    def _is_retryable(self, error: BaseException) -> bool:
        if not isinstance(error, ServiceError):
            return False
        self._has_responded |= error.cause is not Cause.NO_RESPONSE
        return error.retryable

    def _log_retry(self, state: tenacity.RetryCallState) -> None:
        if time.monotonic() - self._logged_at > _LOG_EVERY_S:
            self._logged_at = time.monotonic()
            log.info("A request failed, and will be sent again (%s)", _error(state))

    def _give_up(self, state: tenacity.RetryCallState) -> None:
        url, error = self.api.endpoint.url, _error(state)
        if not self._has_responded:
            raise LandwaterError(
                f"no reply from {url} ({error}); check --base-url, --timeout and that it is running"
            )
        raise LandwaterError(
            f"a request to {url} failed {state.attempt_number} times ({error}); the answers are "
            "kept, so repeat the command later, or with a lower --concurrency"
        )


def _error(state: tenacity.RetryCallState) -> ServiceError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ServiceError)
    return error
