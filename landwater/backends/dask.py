"""The llama.cpp back end on the workers of a Dask cluster. The client only tokenizes."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import TypeVar

from landwater.backends.base import Backend, Cache, Request
from landwater.backends.llama.backend import LlamaBackend
from landwater.backends.resources import usable_cores
from landwater.base.settings import Compute
from landwater.errors import InputError, LandwaterError, brief
from landwater.models.weights import Source, hashes
from landwater.store.arithmetic import Origin

try:
    import distributed
except ImportError as error:
    raise InputError("--scheduler needs Dask; install landwater with its [dask] extra") from error

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 5

T = TypeVar("T")
Task = Callable[[Backend], Iterable[T]]

# A worker's state. Its tasks come on any of its threads, and each thread that called llama.cpp
# would keep a team of OpenMP threads. So one thread makes all calls, one at a time.
_cache, _caller = Cache(), ThreadPoolExecutor(1, "llama")


class _WorkerBackend(LlamaBackend):
    def run(self, requests: Sequence[Request], engine: str) -> Iterator[list[int]]:
        """Finish them all at once, since a task's results travel together."""
        yield [index for finished in super().run(requests, engine) for index in finished]


def on_worker(source: Source, sha256: list[str], compute: Compute, task: Task[T]) -> list[T]:
    worker = distributed.get_worker()
    threads = compute.threads or min(worker.state.nthreads, usable_cores())
    backend = _WorkerBackend(source.name, compute, _cache).using(threads=threads)
    backend.source, backend.address = source, worker.address

    def work() -> list[T]:
        if hashes(backend.paths) != sha256:
            raise InputError(
                f"its {backend.paths[0].name} has another sha256 than the client's; "
                "copy the client's file there"
            )
        return list(task(backend))

    try:
        return _caller.submit(work).result()
    except OSError as error:
        raise LandwaterError(
            f"worker {worker.address} cannot read the weights: {brief(error)}; "
            "put them at the same path on every worker"
        ) from error
    except LandwaterError as error:
        raise LandwaterError(f"worker {worker.address}: {error}") from error


class DaskBackend(LlamaBackend):
    def __init__(self, model: str, compute: Compute, cache: Cache, scheduler: str) -> None:
        super().__init__(model, compute, cache)
        self._scheduler, self._stack = scheduler, ExitStack()

    def open(self) -> None:
        try:
            self.client = distributed.Client(
                self._scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {self._scheduler} ({brief(error, 100)}); "
                "start `dask scheduler`, and give the address that it prints"
            ) from error
        self._stack.callback(self.client.close)

    def close(self) -> None:
        self._stack.close()

    @property
    def origin(self) -> Origin:
        [origin] = self.execute([lambda backend: [backend.origin]])
        return origin

    def cluster_size(self) -> int:
        return max(1, len(self.client.nthreads()))

    def execute(self, tasks: Iterable[Task[T]]) -> Iterator[T]:
        """Give each worker one task at a time. Dask moves a lost worker's task to another."""
        call = partial(on_worker, self.source, hashes(self.paths), self.compute)
        queue = iter(tasks)
        task, waiting = next(queue, None), False
        running: dict[distributed.Future, str] = {}
        try:
            while task or running:
                workers = list(self.client.nthreads())
                if not workers and not waiting:
                    log.info("The cluster has no worker; waiting for one")
                waiting = not workers
                for worker in workers:
                    if task and worker not in running.values():
                        place = {"workers": [worker], "allow_other_workers": True, "pure": False}
                        running[self.client.submit(call, task, **place)] = worker
                        task = next(queue, None)
                if not running:
                    time.sleep(1)
                    continue
                with self.client.as_current(), suppress(TimeoutError):
                    distributed.wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
                for future in [future for future in running if future.done()]:
                    del running[future]
                    yield from future.result()
        except LandwaterError:
            raise
        except (Exception, CancelledError) as error:  # Whatever a worker or the network raised.
            raise LandwaterError(
                f"the cluster failed: {type(error).__name__}: {brief(error, 160)}; check that its "
                "workers have this landwater and enough memory, then repeat the command to resume"
            ) from error
