"""Loaded weights, their arithmetic, and contexts sized for the prompts that come."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from landwater.backends import resources
from landwater.backends.base import Cache, Request
from landwater.backends.llama import native
from landwater.backends.llama.activations import ActivationContext
from landwater.backends.llama.context import Context, Work, cells_for
from landwater.backends.llama.kernels.choice import KernelChoice, choose
from landwater.backends.llama.loading import load_safely
from landwater.backends.llama.scheduler import LaneScheduler, run_plain
from landwater.backends.threads import ThreadPool
from landwater.base.settings import Compute
from landwater.errors import InputError
from landwater.store.arithmetic import MIXED, PORTABLE, STOCK, Machine, Origin


class Runner:
    """`arithmetic` is as in run.json. `notice` is one line for the user, if it is not as asked."""

    def __init__(self, path: Path, compute: Compute) -> None:
        self.threads = compute.threads or resources.usable_cores()
        self.work, self.pool = Work(), ThreadPool(self.threads)
        self._memory_bytes = resources.usable_memory()
        self._wanted_lanes = compute.lanes
        self.model = load_safely(path, numa=compute.numa)
        self._contexts = Cache()
        choice = KernelChoice() if compute.kernels == "stock" else choose()
        self._kernels, self.notice = choice.kernels, choice.notice
        self.arithmetic = PORTABLE if self._kernels else STOCK
        self._fixed_bytes, self._token_bytes = self._try_model()
        if self._kernels and (operation := self._kernels.undefined_operation()):
            self.arithmetic = MIXED
            self.notice = (
                f"These results are not portable between CPUs: {self.model.name} needs "
                f"{operation}, which the portable arithmetic leaves to llama.cpp."
            )

    def _try_model(self) -> tuple[int, int]:
        """Decode a few tokens, and return the bytes of an empty sequence and of each token.

        llama.cpp reports those, where a formula would need a case for each architecture.
        """
        trial = Context(self.model, lanes=1, length=4, threads=self.threads, kernels=self._kernels)
        sizes = []
        for _ in range(2):
            trial.feed(0, (0, 0))
            sizes.append(trial.state_bytes(0))
        token_bytes = (sizes[1] - sizes[0]) // 2
        return sizes[0] - 2 * token_bytes, token_bytes

    @property
    def origin(self) -> Origin:
        machine = Machine.of(native.describe_machine())
        kernels = f"own ({self._kernels.name})" if self._kernels else "stock"
        versions = machine.versions | {"kernels": kernels}
        return Origin(self.arithmetic, [machine.model_copy(update={"versions": versions})])

    def lanes(self, length: int) -> int:
        """The number of lanes for prompts of up to `length` tokens."""
        sequence = (
            self._fixed_bytes + self._token_bytes * cells_for(length) + 8 * self.model.n_vocab
        )
        lane_bytes = sequence * (1 if self.model.rewinds else 2)
        fit = resources.lanes_that_fit(
            lane_bytes=lane_bytes,
            weight_bytes=self.model.weight_bytes,
            memory_bytes=self._memory_bytes,
        )
        if (needed := (self._wanted_lanes or 0) * lane_bytes) > self._memory_bytes:
            raise InputError(
                f"{self._wanted_lanes} lanes need {needed / 1e9:.1f} GB, and "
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
                kernels=self._kernels,
                portable=self.arithmetic == PORTABLE,
            )

        # One context at a time, so that the peak of memory is the lanes'.
        context = self._contexts.get("context", (kind, engine, cells_for(length)), make_context)
        if engine == "plain":
            return run_plain(context, requests)
        return LaneScheduler(context, requests, self.pool).run()
