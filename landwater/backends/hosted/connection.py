"""The SDK's client on an event loop in a thread of its own, so that it also runs in a notebook."""

import logging
import queue
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack

from anyio.from_thread import start_blocking_portal

from landwater.backends.hosted.dispatcher import GRACE_S, Dispatcher
from landwater.backends.hosted.ledger import RequestId

log = logging.getLogger(__name__)

_TURN_S = 0.1


class Connection:
    def __init__(self, make_dispatcher: Callable[[], Dispatcher]) -> None:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self.dispatcher = self._portal.call(make_dispatcher)
            self._stack = stack.pop_all()
        self._task = self._portal.start_task_soon(lambda: None)

    def run(self, work: Callable[[], Awaitable[None]]) -> Iterator[list[RequestId]]:
        """Run `work`, yielding requests as they are settled. Its error comes after them all."""
        final: queue.SimpleQueue[RequestId] = queue.SimpleQueue()
        self.dispatcher.on_final = final.put
        self._task, ended = self._portal.start_task_soon(work), False
        while not ended:
            ended = bool(wait([self._task], _TURN_S).done)
            if ended or final.qsize():
                yield [final.get() for _ in range(final.qsize())]
        self._task.result()

    def close(self) -> None:
        """Stop sending, and wait for the replies in flight, which are paid for."""
        with self._stack:
            self._portal.call(self.dispatcher.retrier.stopping.set)
            if not wait([self._task], 1).done:
                log.info("Waiting for the replies in flight. Interrupt again to drop them.")
                wait([self._task], GRACE_S)
            self._task.cancel()
            self._portal.call(self.dispatcher.api.client.close)
