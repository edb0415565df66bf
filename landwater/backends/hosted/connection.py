"""The SDK's client on an event loop in a thread of its own, so that it also runs in a notebook."""

import gc
import logging
import queue
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack

from anyio.from_thread import start_blocking_portal

from landwater.backends.hosted.asker import GRACE_S, Asker
from landwater.backends.hosted.ledger import Job

log = logging.getLogger(__name__)

_TURN_S = 0.1
# At Python's usual 700, requests in flight set off collections that take a third of the CPU.
_ALLOCATIONS_A_COLLECTION = 50_000


class Connection:
    def __init__(self, make_asker: Callable[[], Asker]) -> None:
        with ExitStack() as stack:
            stack.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
            self._portal = stack.enter_context(start_blocking_portal())
            self.asker = self._portal.call(make_asker)
            self._stack = stack.pop_all()
        self._task = self._portal.start_task_soon(lambda: None)

    def run(self, work: Callable[[], Awaitable[None]]) -> Iterator[list[Job]]:
        """The jobs that become final, a few at a time. An error of `work` comes after them all."""
        final: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self.asker.on_final = final.put
        self._task, ended = self._portal.start_task_soon(work), False
        while not ended:
            ended = bool(wait([self._task], _TURN_S).done)
            if ended or final.qsize():
                yield [final.get() for _ in range(final.qsize())]
        self._task.result()

    def close(self) -> None:
        """After an interrupt, replies that are paid for still reach the ledger."""
        with self._stack:
            self._portal.call(self.asker.retrier.stopping.set)
            if not wait([self._task], 1).done:
                log.info("Waiting for the replies in flight. Interrupt again to drop them.")
                wait([self._task], GRACE_S)
            self._task.cancel()
            self._portal.call(self.asker.api.client.close)
