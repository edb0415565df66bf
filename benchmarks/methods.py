"""The ways of asking that the benchmark compares. Each is given the same prompts and threads."""

import json
import resource
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, cast

import numpy as np
import psutil

from landwater.base.options import RunOptions
from landwater.geo.points import Points
from landwater.store.record import TruthUsed
from landwater.store.rows import format_lines
from landwater.workflows.request import Request


@dataclass
class Lap:
    """One method's work on some points. `logits` has a row a point and a column a candidate."""

    logits: np.ndarray
    tokens: int
    decode_seconds: float | None
    seconds: float = 0.0


Asking = Iterator[int | Lap]  # Counts of points as they finish, and at last the Lap.


class Method:
    label = ""

    def __init__(self, options: RunOptions) -> None:
        self.request = request = Request(options)
        self.backend: Any = request.backend
        self.path, self.prompter = self.backend.paths[0], self.backend.prompter(request.question)
        self.record = request.record(TruthUsed(source="builtin", name="none"))
        self.prompt, self.points = self.record.prompt, Points.of_grid(request.grid)

    def prompts(self, index: np.ndarray) -> list[list[int]]:
        messages = map(self.request.question.message_at, self.points.at(index))
        return [list(self.prompter.tokens(message)) for message in messages]

    def ask(self, index: np.ndarray) -> Asking:
        raise NotImplementedError

    def begin(self, index: np.ndarray) -> None:
        self._asking, self._size, self._done, self._seconds = self.ask(index), len(index), 0, 0.0

    def turn(self, share: float) -> None:
        """Ask on until `share` of the points are done."""
        started = time.perf_counter()
        while self._done < share * self._size:
            self._done += cast(int, next(self._asking))
        self._seconds += time.perf_counter() - started

    def end(self) -> Lap:
        self.turn(1)
        return replace(cast(Lap, next(self._asking)), seconds=self._seconds)

    def finish(self) -> tuple[str, int]:
        """The method's name and its peak memory in bytes."""
        return self.label, peak_bytes(resource.RUSAGE_SELF)


def peak_bytes(who: int) -> int:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Engine(Method):
    """A run's own path, from templates to lines in a file."""

    def __init__(self, options: RunOptions, engine: str) -> None:
        super().__init__(replace(options, engine=engine))
        self.label, self.asker = engine, self.backend.asker(self.record)

    def ask(self, index: np.ndarray) -> Asking:
        asker, points, work = self.asker, self.points, self.asker.runner.work
        tokens, seconds, rows = work.tokens, work.seconds, {}
        with tempfile.TemporaryFile("w") as file:
            for block in points.blocks(index, rows=asker.lanes):
                for batch in asker.ask(block, points.at(block), self.label):
                    lines = format_lines(asker.readout.columns, points.at(batch.index), batch.rows)
                    print(*lines, sep="", end="", file=file, flush=True)
                    rows.update(zip(batch.index.tolist(), batch.rows, strict=True))
                    yield len(lines)
        names = self.request.question.candidates.logp_columns
        logits = [[rows[i][name] for name in names] for i in index]
        yield Lap(np.array(logits), work.tokens - tokens, work.seconds - seconds)


class LlamaClass(Method):
    """llama-cpp-python's `Llama`, which reuses the last prompt's prefix unless it is reset."""

    def __init__(self, options: RunOptions, reset: bool) -> None:
        super().__init__(options)
        from llama_cpp import Llama, llama_cpp

        self.label, self.reset = "Llama, reset" if reset else "Llama, prefix reuse", reset
        threads = options.threads
        self.llama = Llama(
            str(self.path),
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=True,
            verbose=False,
        )
        self.api, self.tokens, self.seconds = llama_cpp, 0, 0.0
        decode = llama_cpp.llama_decode

        def counted(context: Any, batch: Any) -> int:
            started = time.perf_counter()
            status = decode(context, batch)
            self.seconds += time.perf_counter() - started
            self.tokens += batch.n_tokens
            return status

        llama_cpp.llama_decode = counted

    def ask(self, index: np.ndarray) -> Asking:
        self.tokens, self.seconds, prompts = 0, 0.0, self.prompts(index)
        logits = np.empty((len(prompts), len(self.prompt.answer_tokens)))
        for i in sorted(range(len(prompts)), key=prompts.__getitem__):
            if self.reset:
                self.llama.reset()
            next(self.llama.generate(prompts[i], temp=0))
            last = self.api.llama_get_logits_ith(self.llama.ctx, -1)
            logits[i] = [last[token] for token in self.prompt.answer_tokens]
            yield 1
        yield Lap(logits, self.tokens, self.seconds)

    def finish(self) -> tuple[str, int]:
        self.llama.close()
        return super().finish()


class Server(Method):
    """llama-server on loopback, with the settings that were fastest in a trial on one row."""

    _TRIALS = (
        (1, "--no-kv-unified"),
        *product((8, 16, 32, 64), ("--no-kv-unified", "--kv-unified")),
    )

    def __init__(self, options: RunOptions, trial: np.ndarray) -> None:
        super().__init__(options)
        self.http = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.process: subprocess.Popen[bytes] | None = None
        seconds = {}
        for settings in self._TRIALS:
            self._start(*settings)
            self.begin(trial)
            seconds[settings] = self.end().seconds
            print(f"  {self.label}: {len(trial) / seconds[settings]:.1f} points/s", file=sys.stderr)
        self._start(*min(seconds, key=seconds.__getitem__))

    def _start(self, slots: int, cache: str) -> None:
        self._stop()
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url, self.slots = f"http://127.0.0.1:{port}", slots
        self.label = f"llama-server -np {slots} {cache}"
        threads, cells = self.request.options.threads, 256 * (len(self.prompt.tokens) // 240 + 1)
        flags = f"--host 127.0.0.1 --port {port} -t {threads} -tb {threads} -np {slots} {cache} "
        flags += f"-c {cells * slots} -fa on -ngl 0 --cache-ram 0 --log-disable"
        self.process = subprocess.Popen(
            ["llama-server", "-m", str(self.path), *flags.split()],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while not self._is_up():
            if self.process.poll() is not None:
                raise RuntimeError(f"llama-server {flags} exited with {self.process.returncode}")
            time.sleep(0.2)
        for slot in range(slots):  # Every slot starts with the common prefix in its cache.
            self._walk(slot, [list(self.prompt.tokens)])

    def _is_up(self) -> bool:
        try:
            self.http.open(f"{self.url}/health").close()
        except OSError:
            return False
        return True

    def _stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def _walk(self, slot: int, prompts: Sequence[list[int]]) -> list[dict[str, Any]]:
        replies = []
        for prompt in prompts:
            body = {"prompt": prompt, "id_slot": slot, "cache_prompt": True, "n_predict": 1}
            # Lifted above all others, the candidates are read with no sort of the vocabulary.
            answers = self.prompt.answer_tokens
            body |= {"logit_bias": [[token, 50] for token in answers], "samplers": ["top_k"]}
            body |= {"top_k": len(answers), "n_probs": len(answers), "post_sampling_probs": True}
            with self.http.open(f"{self.url}/completion", json.dumps(body).encode()) as reply:
                replies.append(json.load(reply))
        return replies

    def ask(self, index: np.ndarray) -> Asking:
        prompts = self.prompts(index)
        order = sorted(range(len(prompts)), key=prompts.__getitem__)
        walks = [[prompts[i] for i in part] for part in np.array_split(order, self.slots)]
        with ThreadPoolExecutor(self.slots) as pool:
            replies = [r for walk in pool.map(self._walk, range(self.slots), walks) for r in walk]
        logits = np.empty((len(prompts), len(self.prompt.answer_tokens)))
        for i, reply in zip(order, replies, strict=True):
            top = {
                t["id"]: np.log(t["prob"])
                for t in reply["completion_probabilities"][0]["top_probs"]
            }
            logits[i] = [top[token] for token in self.prompt.answer_tokens]
        yield len(index)  # In one go: a pause would leave its slots idle.
        yield Lap(logits, sum(reply["timings"]["prompt_n"] for reply in replies), None)

    def finish(self) -> tuple[str, int]:
        assert self.process is not None
        resident = (
            psutil.Process(self.process.pid).memory_info().rss
        )  # It frees nothing as it runs.
        self._stop()
        return self.label, resident
