"""The interface of a model that takes tokens and gives logits, and the requests that it answers."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from landwater.backends.tokenizer import Tokenizer, Tokens

if TYPE_CHECKING:  # The child process that tries a GGUF imports this module, and must start fast.
    from landwater.base.settings import Compute
    from landwater.models.weights import Source
    from landwater.store.arithmetic import Origin

T = TypeVar("T")
# Replaces float32 values by their exponentials, and returns their sum. It is part of an arithmetic.
Exponentiate = Callable[[np.ndarray], float]


def numpy_exponentiate(values: np.ndarray) -> float:
    """The stock arithmetic's, whose last bits depend on the CPU."""
    return float(np.exp(values, out=values).sum(dtype=np.float64))


class Step(NamedTuple):
    """A sequence to decode: `stem`, then `branch`. Later steps may try other branches."""

    stem: Tokens
    branch: Tokens = ()


class Output(NamedTuple):
    """The model's output at the last token of a step. `logits` is valid until the next step."""

    logits: np.ndarray
    exponentiate: Exponentiate = numpy_exponentiate
    # The rest are there if the request asks for activations, and the back end can give them.
    activations: np.ndarray | None = None  # (layer, width).
    # The final norm and output head: from activations to the logits of some tokens, or of all.
    head: Callable[[np.ndarray, Tokens | None], np.ndarray] | None = None
    experts: dict[int, np.ndarray] | None = None  # The chosen ones, best first, by layer from 1.


# Yields a step, is sent the model's output for it, and so on until it returns its result.
Steps = Generator[Step, Output, T]


class Request(Generic[T]):
    """A back end decodes `tokens` and calls `send` with the output, until `tokens` is empty.

    `room` is the most tokens that follow the prompt. `open_ended` says that their number varies.
    The `prompt` is the first step's tokens, unless that step stops within the prompt.
    """

    def __init__(
        self,
        steps: Steps[T],
        room: int = 0,
        *,
        open_ended: bool = False,
        activations: bool = False,
        prompt: Tokens = (),
    ) -> None:
        self._steps, self.room = steps, room
        self.open_ended, self.activations = open_ended, activations
        self.step = next(steps)
        self.tokens = self.step.stem + self.step.branch
        self.prompt = prompt or self.tokens

    def send(self, output: Output) -> None:
        try:
            self.step = self._steps.send(output)
        except StopIteration as end:
            self.step, self._result = Step(()), end.value
        self.tokens = self.step.stem + self.step.branch

    def take_result(self) -> T:
        """Return the result once, so that a finished request holds no memory."""
        return vars(self).pop("_result")


class Cache:
    """Holds the last thing loaded of each kind, so that a sweep or a worker loads a model once."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[Hashable, Any]] = {}

    def get(self, kind: str, key: Hashable, load: Callable[[], T]) -> T:
        if kind not in self._held or self._held[kind][0] != key:
            self._held.pop(kind, None)  # Free the old one first.
            self._held[kind] = key, load()
        return self._held[kind][1]


class Backend(ABC):
    """The model that `--model` names. Nothing is fetched or loaded until it is needed."""

    address = ""  # Tells a cluster's workers apart.

    def __init__(self, model: str, compute: "Compute", cache: Cache | None) -> None:
        self.model, self.compute, self.cache = model, compute, cache or Cache()

    @property
    @abstractmethod
    def tokenizer(self) -> Tokenizer: ...

    @property
    @abstractmethod
    def origin(self) -> "Origin":
        """The arithmetic and the machine that compute the outputs."""

    @abstractmethod
    def run(self, requests: Sequence[Request], engine: str) -> Iterator[list[int]]:
        """Answer the requests in any order, yielding the indices of those just finished.

        The `plain` engine must decode each request alone. The `shared` one may batch them.
        """

    @property
    def notice(self) -> str | None:
        """A line for the user, if the arithmetic is not the one asked for."""
        return None

    @property
    def decoded_tokens(self) -> int:
        """A running total."""
        return 0

    @property
    def threads(self) -> int:
        from landwater.backends.resources import usable_cores

        return self.compute.threads or usable_cores()

    def lanes(self, length: int) -> int:
        """How many requests of up to `length` tokens the shared engine decodes together."""
        return 1

    def cluster_size(self) -> int | None:
        """The number of workers, or None if tasks run in this process."""
        return None

    def execute(self, tasks: Iterable[Callable[["Backend"], Iterable[T]]]) -> Iterator[T]:
        """Call each task where the weights are loaded, and yield all that the tasks yield."""
        for task in tasks:
            yield from task(self)

    def open(self) -> None:  # noqa: B027
        """Connect to the workers, if there are any."""

    def close(self) -> None:  # noqa: B027
        """Release what `open` took, if it was called."""

    def using(self, **settings: Any) -> Self:
        """A copy with other `Compute` settings."""
        other = copy.copy(self)
        other.compute = self.compute.model_copy(update=settings)
        return other

    @cached_property
    def source(self) -> "Source":
        from landwater.models.weights import find_source

        return find_source(self.model)

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        """The weights' files, downloaded and converted if need be."""
        from landwater.backends.memory import require_memory

        if self.cluster_size() is None:  # A cluster's client only tokenizes.
            require_memory(self.source)
        return self.source.fetch()
