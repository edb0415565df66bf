"""The llama.cpp back end on the workers of a Dask cluster. The client alone writes."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from landwater.backends.base import Batch, Cache, Preview
from landwater.backends.llama.asker import Asker, with_checks
from landwater.backends.llama.backend import LlamaBackend, load_asker
from landwater.backends.llama.resources import usable_cores
from landwater.base.settings import Compute
from landwater.errors import InputError, LandwaterError, brief
from landwater.geo.grid import Point
from landwater.geo.points import Points
from landwater.models.weights import Source, hashes
from landwater.store.arithmetic import Origin
from landwater.store.record import Record

try:
    import distributed
except ImportError as error:
    raise InputError("--scheduler needs Dask; install landwater with its [dask] extra") from error

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 5
BLOCK_ROWS = 8  # A lost worker costs one block, and a late one still finds work.

T = TypeVar("T")

# A worker's state. Its tasks come on any of its threads, and each thread that called llama.cpp
# would keep a team of OpenMP threads. So one thread makes all calls, one at a time.
_cache, _caller = Cache(), ThreadPoolExecutor(1, "llama")


@dataclass(frozen=True)
class Job:
    """What a worker needs in order to answer."""

    source: Source
    record: Record
    compute: Compute

    def on_worker(self, work: Callable[[Asker], T]) -> T:
        worker = distributed.get_worker()
        threads = self.compute.threads or min(worker.state.nthreads, usable_cores())
        try:
            return _caller.submit(lambda: work(self._asker(threads))).result()
        except OSError as error:
            raise LandwaterError(
                f"worker {worker.address} cannot read the weights: {brief(error)}; "
                "put them at the same path on every worker"
            ) from error
        except LandwaterError as error:
            raise LandwaterError(f"worker {worker.address}: {error}") from error

    def _asker(self, threads: int) -> Asker:
        paths = self.source.fetch()
        if hashes(paths) != self.record.model.identity["weights"]:
            raise InputError(
                f"its {paths[0].name} has another sha256 than the client's; "
                "copy the client's file there"
            )
        compute = self.compute.model_copy(update={"threads": threads})
        return load_asker(_cache, paths[0], compute, self.record)


def _origin(job: Job) -> Origin:
    return job.on_worker(lambda asker: asker.runner.arithmetic.origin)


def _preview(job: Job, points: Sequence[Point]) -> list[Preview]:
    return job.on_worker(lambda asker: asker.preview(points))


def _answer(job: Job, index: np.ndarray, points: np.ndarray, checks: int) -> Batch:
    asked = [Point(*point) for point in points.tolist()]
    batches = job.on_worker(lambda asker: list(asker.block(index, asked, checks)))
    return replace(
        batches[-1],
        index=np.concatenate([batch.index for batch in batches]),
        rows=[row for batch in batches for row in batch.rows],
        thoughts=[thought for batch in batches for thought in batch.thoughts],
        prompt_tokens=sum(batch.prompt_tokens for batch in batches),
        decoded_tokens=sum(batch.decoded_tokens for batch in batches),
        address=distributed.get_worker().address,
    )


class DaskBackend(LlamaBackend):
    def __enter__(self) -> Self:
        address = self.options.scheduler
        try:
            self.client = distributed.Client(
                address, timeout=CONNECT_TIMEOUT_S, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {address} ({brief(error, 100)}); "
                "start `dask scheduler`, and give the address that it prints"
            ) from error
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def _job(self, record: Record) -> Job:
        # A fresh copy leaves behind the coordinates that the grid has cached.
        return Job(self.source, Record.of(record.model_dump()), self.compute)

    def origin(self, record: Record) -> Origin:
        [origin] = self._share_out(_origin, self._job(record), [()])
        return origin

    def preview(self, record: Record, points: Sequence[Point]) -> list[Preview]:
        [previews] = self._share_out(_preview, self._job(record), [(points,)])
        return previews

    def answer(self, record: Record, points: Points, missing: np.ndarray) -> Iterator[Batch]:
        rows = len(np.unique(points.cell_lat[missing])) // (2 * max(1, len(self.client.nthreads())))
        rows = min(rows, BLOCK_ROWS // (record.samples or 1))
        calls = [
            (index, np.column_stack([points.lat[index], points.lon[index]]), checks)
            for index, checks in with_checks(points.blocks(missing, rows=rows))
        ]
        since = time.perf_counter()
        for batch in self._share_out(_answer, self._job(record), calls):
            now = time.perf_counter()
            yield replace(batch, seconds=now - since)
            since = now

    def _share_out(
        self, task: Callable[..., Any], job: Job, calls: list[tuple[Any, ...]]
    ) -> Iterator[Any]:
        """One call a worker at a time. Dask moves a lost worker's call to another worker."""
        queue, waiting = deque(calls), False
        running: dict[distributed.Future, str] = {}
        try:
            while queue or running:
                workers = list(self.client.nthreads())
                if not workers and not waiting:
                    log.info("The cluster has no worker; waiting for one")
                waiting = not workers
                for worker in [w for w in workers if w not in running.values()][: len(queue)]:
                    place = {"workers": [worker], "allow_other_workers": True, "pure": False}
                    future = self.client.submit(task, job, *queue.popleft(), **place)
                    running[future] = worker
                if not running:
                    time.sleep(1)
                    continue
                with self.client.as_current(), suppress(TimeoutError):
                    distributed.wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
                for future in [future for future in running if future.done()]:
                    del running[future]
                    yield future.result()
        except LandwaterError:
            raise
        except (Exception, CancelledError) as error:  # Whatever a worker or the network raised.
            raise LandwaterError(
                f"the cluster failed: {type(error).__name__}: {brief(error, 160)}; check that its "
                "workers have this landwater and enough memory, then repeat the command to resume"
            ) from error
