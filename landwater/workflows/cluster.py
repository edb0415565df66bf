"""Ask on the workers of a Dask cluster. They return lines; the client alone writes."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from landwater.backends.llama.resources import usable_cores
from landwater.base.settings import Compute
from landwater.errors import InputError, LandwaterError, brief
from landwater.geo.grid import Grid, Point
from landwater.models.weights import Source, hashes
from landwater.workflows.asking import Asker, Batch, Job, Look, Slot, with_checks

try:
    import distributed
except ImportError as error:
    raise InputError("--scheduler needs Dask; install landwater with its [dask] extra") from error

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 5
BLOCK_ROWS = 8  # A lost worker costs one block, and a late one still finds work.

# A worker's state. A Dask worker has several threads, and a llama.cpp context takes one caller.
_slot, _turn = Slot(), threading.Lock()


@dataclass(frozen=True)
class Order:
    """What a worker needs in order to answer."""

    source: Source
    sha256: list[str]
    job: Job
    compute: Compute

    @contextmanager
    def asker(self) -> Iterator[Asker]:
        worker = distributed.get_worker()
        with _turn:
            try:
                paths = self.source.fetch()
                if hashes(paths) != self.sha256:
                    raise InputError(
                        f"its {paths[0].name} has another sha256 than the client's; "
                        "copy the client's file there"
                    )
                threads = self.compute.threads or min(worker.state.nthreads, usable_cores())
                compute = self.compute.model_copy(update={"threads": threads})
                yield Asker(_slot.runner(paths[0], compute), self.job, compute.engine)
            except OSError as error:
                raise LandwaterError(
                    f"worker {worker.address} cannot read the weights: {brief(error)}; "
                    "put them at the same path on every worker"
                ) from error
            except LandwaterError as error:
                raise LandwaterError(f"worker {worker.address}: {error}") from error


def _look(order: Order, points: Sequence[Point]) -> list[Look]:
    with order.asker() as asker:
        return asker.look(points)


def _answer(order: Order, index: np.ndarray, points: np.ndarray, checks: int) -> Batch:
    with order.asker() as asker:
        batches = list(asker.block(index, [Point(*point) for point in points.tolist()], checks))
    return replace(
        batches[-1],
        index=np.concatenate([batch.index for batch in batches]),
        lines=[line for batch in batches for line in batch.lines],
        prompt_tokens=sum(batch.prompt_tokens for batch in batches),
        decoded_tokens=sum(batch.decoded_tokens for batch in batches),
        worker=distributed.get_worker().address,
    )


@contextmanager
def connect(address: str) -> Iterator["distributed.Client"]:
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {address} ({brief(error, 100)}); "
            "start `dask scheduler`, and give the address that it prints"
        ) from error
    with client:
        yield client


class Cluster:
    def __init__(self, client: "distributed.Client", order: Order) -> None:
        self.client, self.order = client, order

    def look(self, points: Sequence[Point]) -> list[Look]:
        [looks] = self._share_out(_look, [(points,)])
        return looks

    def fill(self, grid: Grid, missing: np.ndarray) -> Iterator[Batch]:
        rows = len(np.unique(grid.lat[missing])) // (2 * max(1, len(self.client.nthreads())))
        rows = min(rows, BLOCK_ROWS // (self.order.job.samples or 1))
        calls = [
            (index, np.column_stack([grid.lat[index], grid.lon[index]]), checks)
            for index, checks in with_checks(grid.blocks(missing, rows=rows))
        ]
        since = time.perf_counter()
        for batch in self._share_out(_answer, calls):
            now = time.perf_counter()
            yield replace(batch, seconds=now - since)
            since = now

    def _share_out(self, task: Callable[..., Any], calls: list[tuple[Any, ...]]) -> Iterator[Any]:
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
                    future = self.client.submit(task, self.order, *queue.popleft(), **place)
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
