"""The back end for a GGUF on this machine."""

from collections.abc import Iterator, Sequence

from landwater.backends.base import Backend, Request
from landwater.backends.llama.loading import load_safely
from landwater.backends.llama.model import Model
from landwater.backends.llama.runner import Runner
from landwater.base.hashing import stamp
from landwater.store.arithmetic import Origin


class LlamaBackend(Backend):
    @property
    def tokenizer(self) -> Model:
        path = self.paths[0]
        return self.cache.get("vocabulary", stamp(path), lambda: load_safely(path, weights=False))

    @property
    def runner(self) -> Runner:
        path, compute = self.paths[0], self.compute
        return self.cache.get("weights", (stamp(path), compute), lambda: Runner(path, compute))

    @property
    def origin(self) -> Origin:
        return self.runner.origin

    @property
    def notice(self) -> str | None:
        return self.runner.notice

    @property
    def decoded_tokens(self) -> int:
        return self.runner.work.tokens

    def lanes(self, length: int) -> int:
        return self.runner.lanes(length)

    def run(self, requests: Sequence[Request], engine: str) -> Iterator[list[int]]:
        return self.runner.run(requests, engine)
