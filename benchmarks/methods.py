"""A way of asking that the benchmark times, and landwater's own."""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from landwater.asking.local import LocalAsker
from landwater.asking.points import PointAsker
from landwater.backends.llama import model
from landwater.base.options import RunOptions
from landwater.geo.order import blocks
from landwater.geo.points import Points
from landwater.store.record import TruthUsed
from landwater.store.rows import format_lines
from landwater.workflows.spec import RunSpec


@dataclass
class Lap:
    """One method's work on some points. `logits` has a row a point and a column a candidate."""

    logits: np.ndarray
    tokens: int
    decode_seconds: float | None
    seconds: float = 0.0
    cpu_seconds: float = 0.0

    def cost(self, threads: int | None) -> float:
        """One thread is timed by its CPU time, which other work on the machine hardly changes."""
        return self.cpu_seconds if threads == 1 else self.seconds


Asking = Iterator[int | Lap]  # Counts of points as they finish, and at last the Lap.


def use_defaults() -> None:
    """Undo, for this process and its children, the settings by which landwater stays exact."""
    del os.environ["GGML_CPU_TILED_MM"], os.environ["GGML_CPU_TILED_MM_FORCE"]
    model.REPACK = True


class Method:
    """`sample` is about how many points it asks in a round, in whole rows; None means all."""

    label = ""
    sample: int | None = None

    def __init__(self, options: RunOptions) -> None:
        request = RunSpec(options)
        asker = cast(LocalAsker, request.asker)
        self.backend, self.threads, self.name = asker.backend, options.threads, asker.name
        self.record = asker.prepare(request.grid, TruthUsed(source="builtin", name="none"))
        self.points, self.prompt = Points.of_grid(request.grid), self.record.prompt
        self.path = self.backend.paths[0]
        self.prompter = asker.prompter()

    def prompts(self, index: np.ndarray) -> list[list[int]]:
        messages = map(self.record.question.message_at, self.points.at(index))
        return [list(self.prompter.tokens(message)) for message in messages]

    def prepare(self, trial: np.ndarray) -> None:
        """Untimed: settings are chosen on the `trial` points, and memory is touched."""
        self.rate(trial[:1])

    def rate(self, index: np.ndarray) -> float:
        self.begin(index[None])
        return len(index) / self.end().cost(self.threads)

    def cpu_seconds(self) -> float:
        return time.process_time()

    def ask(self, index: np.ndarray) -> Asking:
        raise NotImplementedError

    def begin(self, rows: np.ndarray) -> np.ndarray:
        """Start on the middle of these rows of points, and say which points those are."""
        count = min(len(rows), max(1, round((self.sample or rows.size) / rows.shape[1])))
        index = rows[len(rows) // 2 - count // 2 :][:count].ravel()
        self._asking, self._size, self._done = self.ask(index), len(index), 0
        self._seconds = self._cpu_seconds = 0.0
        return index

    def turn(self, share: float) -> None:
        """Ask on until `share` of the points are done."""
        started, used = time.perf_counter(), self.cpu_seconds()
        while self._done < share * self._size:
            self._done += cast(int, next(self._asking))
        self._seconds += time.perf_counter() - started
        self._cpu_seconds += self.cpu_seconds() - used

    def end(self) -> Lap:
        self.turn(1)
        return replace(
            cast(Lap, next(self._asking)), seconds=self._seconds, cpu_seconds=self._cpu_seconds
        )

    def finish(self) -> tuple[str, int]:
        """The method's name and its peak memory in bytes."""
        return self.label, peak_bytes(resource.RUSAGE_SELF)


def peak_bytes(who: int) -> int:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Engine(Method):
    """A run's own path, from templates to lines in a file."""

    def __init__(self, options: RunOptions, exact: bool = True) -> None:
        if not exact:
            use_defaults()
        super().__init__(options)
        self.asker, engine = PointAsker(self.backend, self.record), options.engine
        kernels = (
            self.backend.origin.machines[0].versions["kernels"] if exact else "llama.cpp's defaults"
        )
        self.label = engine if engine == "plain" else f"{engine}, {kernels}"
        self.sample = 1 if engine == "plain" else None

    def ask(self, index: np.ndarray) -> Asking:
        asker, work = self.asker, self.backend.runner.work
        tokens, seconds, rows = work.tokens, work.seconds, {}
        with tempfile.TemporaryFile("w") as file:
            for block in blocks(self.points, index, rows=asker.lanes):
                for batch in asker.ask(block, self.points.at(block), self.backend.compute.engine):
                    lines = format_lines(
                        asker.readout.columns, self.points.at(batch.index), batch.rows
                    )
                    print(*lines, sep="", end="", file=file, flush=True)
                    rows.update(zip(batch.index.tolist(), batch.rows, strict=True))
                    yield len(lines)
        columns = self.record.question.candidates.logp_columns
        logits = [[rows[i][name] for name in columns] for i in index]
        yield Lap(np.array(logits), work.tokens - tokens, work.seconds - seconds)
