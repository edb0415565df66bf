"""Other ways to put the same prompts to llama.cpp, each with the settings that suit it best."""

import json
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any

import numpy as np
import psutil
from llama_cpp import Llama, llama_cpp

from benchmarks.methods import Asking, Lap, Method, use_defaults
from landwater.base.options import RunOptions
from landwater.errors import LandwaterError


class Rival(Method):
    """Runs under llama.cpp's defaults, with whichever of its `settings` is fastest in a trial."""

    settings: Sequence[tuple[Any, ...]]

    def __init__(self, options: RunOptions) -> None:
        use_defaults()
        super().__init__(options)

    def _start(self, *settings: Any) -> None:
        raise NotImplementedError

    def prepare(self, trial: np.ndarray) -> None:
        self.primer, rates = self.prompts(trial[:1])[0], {}  # Each starts with this in its cache.
        trial = trial[1:]
        for settings in self.settings:
            self._start(*settings)
            rates[settings] = self.rate(trial)
            print(f"  {self.label}: {rates[settings]:.2f} points/s", file=sys.stderr)
        if (best := max(rates, key=rates.__getitem__)) != self.settings[-1]:
            self._start(*best)


class LlamaClass(Rival):
    """llama-cpp-python's `Llama`, which reuses the last prompt's prefix unless it is reset."""

    settings = ((False,), (True,))  # Flash attention.

    def __init__(self, options: RunOptions, reset: bool) -> None:
        super().__init__(options)
        self.reset, self.sample = reset, 1 if reset else 48
        self.llama: Any = None
        self.tokens, self.seconds = 0, 0.0
        decode = llama_cpp.llama_decode

        def counted(context: Any, batch: Any) -> int:
            started = time.perf_counter()
            status = decode(context, batch)
            self.seconds += time.perf_counter() - started
            self.tokens += batch.n_tokens
            return status

        llama_cpp.llama_decode = counted

    def _start(self, flash: bool) -> None:
        if self.llama:
            self.llama.close()
        kind = "reset" if self.reset else "prefix reuse"
        self.label = f"Llama, {kind}, flash_attn={flash}"
        threads = {"n_threads": self.threads, "n_threads_batch": self.threads}
        self.llama = Llama(str(self.path), flash_attn=flash, verbose=False, **threads)
        self.llama.eval(self.primer)

    def prepare(self, trial: np.ndarray) -> None:
        super().prepare(trial[: 3 if self.reset else 13])

    def ask(self, index: np.ndarray) -> Asking:
        self.tokens, self.seconds, prompts = 0, 0.0, self.prompts(index)
        logits = np.empty((len(prompts), len(self.prompt.answer_tokens)))
        for i in sorted(range(len(prompts)), key=prompts.__getitem__):
            if self.reset:
                self.llama.reset()
            next(self.llama.generate(prompts[i], temp=0))
            last = llama_cpp.llama_get_logits_ith(self.llama.ctx, -1)
            logits[i] = [last[token] for token in self.prompt.answer_tokens]
            yield 1
        yield Lap(logits, self.tokens, self.seconds)

    def finish(self) -> tuple[str, int]:
        self.llama.close()
        return super().finish()


class Server(Rival):
    """A llama-server on loopback. A fork's may be older, so it gets only the flags it lists."""

    sample = 192

    def __init__(self, options: RunOptions, slots: Sequence[int], program: str) -> None:
        super().__init__(options)
        usage = subprocess.run([program, "--help"], capture_output=True, text=True, check=False)
        self.program, self.usage = program, usage.stdout + usage.stderr
        caches = self._listed("--no-kv-unified", "--kv-unified") or [""]
        repacking = ["", *self._listed("--run-time-repack")]  # ik_llama.cpp's.
        self.settings = [
            (n, " ".join(flags).strip()) for n, *flags in product(slots, caches, repacking)
        ]
        self.http = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.folder = tempfile.TemporaryDirectory()
        self.process: subprocess.Popen[bytes] | None = None

    def _listed(self, *options: str) -> list[str]:
        return [option for option in options if option.split()[0] in self.usage]

    def _start(self, slots: int, cache: str) -> None:
        self._stop()
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url, self.slots = f"http://127.0.0.1:{port}", slots
        self.label = f"{self.program} -np {slots} {cache}".strip()
        threads, cells = self.threads, 256 * (len(self.prompt.tokens) // 240 + 1)
        flags = f"--host 127.0.0.1 --port {port} -t {threads} -tb {threads} -np {slots} {cache} "
        flash = "-fa on" if re.search(r"--flash-attn.{0,24}\bon\b", self.usage) else "-fa"
        flags += f"-c {cells * slots} {flash} -ngl 0 "
        flags += " ".join(self._listed("--cache-ram 0", "--log-disable"))
        self.process = subprocess.Popen(
            [self.program, "-m", self.path, "--slot-save-path", self.folder.name, *flags.split()],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while not self._is_up():
            if self.process.poll() is not None:
                raise LandwaterError(
                    f"{self.program} {flags} exited with {self.process.returncode}"
                )
            time.sleep(0.2)
        self._walk(0, [self.primer])
        for slot in range(slots):
            self._post(f"slots/{slot}?action={'restore' if slot else 'save'}", {"filename": "0"})

    def _post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        with self.http.open(f"{self.url}/{path}", json.dumps(body).encode()) as reply:
            return json.load(reply)

    def cpu_seconds(self) -> float:
        """The server's alone, though its client works too."""
        assert self.process is not None
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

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
            replies.append(self._post("completion", body))
        return replies

    def _read(self, token: dict[str, Any]) -> list[float]:
        """Older servers name a token by its text alone."""
        listed = token.get("top_probs") or token["probs"]
        shares = {each.get("id", each.get("tok_str")): each["prob"] for each in listed}
        names = zip(self.prompt.answer_tokens, self.prompt.answer_pieces, strict=True)
        return [np.log(shares.get(number) or shares.get(text, np.nan)) for number, text in names]

    def ask(self, index: np.ndarray) -> Asking:
        prompts = self.prompts(index)
        order = sorted(range(len(prompts)), key=prompts.__getitem__)
        walks = [[prompts[i] for i in part] for part in np.array_split(order, self.slots)]
        with ThreadPoolExecutor(self.slots) as pool:
            replies = [r for walk in pool.map(self._walk, range(self.slots), walks) for r in walk]
        logits = np.empty((len(prompts), len(self.prompt.answer_tokens)))
        for i, reply in zip(order, replies, strict=True):
            logits[i] = self._read(reply["completion_probabilities"][0])
        yield len(index)  # In one go: a pause would leave its slots idle.
        yield Lap(logits, sum(reply["timings"]["prompt_n"] for reply in replies), None)

    def finish(self) -> tuple[str, int]:
        assert self.process is not None
        resident = psutil.Process(self.process.pid).memory_info().rss  # It frees nothing.
        self._stop()
        self.folder.cleanup()
        return self.label, resident
