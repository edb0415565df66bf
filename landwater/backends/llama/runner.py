"""Loaded weights, with contexts sized for the prompts that come."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from landwater.backends import resources
from landwater.backends.base import Cache, Request
from landwater.backends.llama.activations import ActivationContext
from landwater.backends.llama.arithmetic import try_model
from landwater.backends.llama.context import Context, Work, cells_for
from landwater.backends.llama.loading import load_safely
from landwater.backends.llama.scheduler import LaneScheduler, run_plain
from landwater.backends.threads import ThreadPool
from landwater.base.settings import Compute
from landwater.errors import InputError


class Runner:
    def __init__(self, path: Path, compute: Compute) -> None:
        self.threads = compute.threads or resources.usable_cores()
        self.work, self.pool = Work(), ThreadPool(self.threads)
        self._memory_bytes = resources.usable_memory()
        self._wanted_lanes = compute.lanes
        self.model = load_safely(path, numa=compute.numa)
        self.arithmetic = try_model(
            self.model, threads=self.threads, stock=compute.kernels == "stock"
        )
        self._contexts = Cache()

    def lanes(self, length: int) -> int:
        """The number of lanes for prompts of up to `length` tokens."""
        fixed, per_token = self.arithmetic.fixed_bytes, self.arithmetic.token_bytes
        sequence = fixed + per_token * cells_for(length) + 8 * self.model.n_vocab
        lane_bytes = sequence * (1 if self.model.rewinds else 2)
        fit = resources.lanes_that_fit(
            lane_bytes=lane_bytes,
            weight_bytes=self.model.weight_bytes,
            memory_bytes=self._memory_bytes,
        )
        if self._wanted_lanes and self._wanted_lanes * lane_bytes > self._memory_bytes:
            raise InputError(
                f"{self._wanted_lanes} lanes need {self._wanted_lanes * lane_bytes / 1e9:.1f} "
                "GB, and "
                f"{self._memory_bytes / 1e9:.1f} GB is available; use --lanes {fit} or leave it out"
            )
        return self._wanted_lanes or fit

    def run(self, requests: Sequence[Request], engine: str) -> Iterator[list[int]]:
        """Answer the requests, yielding the indices of those that have just finished."""
        length = max(len(request.prompt) + request.room for request in requests)
        kind = ActivationContext if any(request.activations for request in requests) else Context

        def make_context() -> Context:
            lanes = 1 if engine == "plain" else self.lanes(length)
            spares = 0 if engine == "plain" or self.model.rewinds else lanes + 1
            return kind(
                self.model,
                lanes=lanes + spares,
                length=length,
                threads=self.threads,
                work=self.work,
                kernels=self.arithmetic.kernels,
                portable=self.arithmetic.is_portable,
            )

        # One context at a time, so that the peak of memory is the lanes'.
        context = self._contexts.get("context", (kind, engine, cells_for(length)), make_context)
        if engine == "plain":
            return run_plain(context, requests)
        return LaneScheduler(context, requests, self.pool).run()
