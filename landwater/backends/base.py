"""What every back end gives the rest of the program."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from landwater.base.options import RunOptions
from landwater.base.settings import Compute
from landwater.geo.grid import Point
from landwater.geo.points import Points
from landwater.questions.question import Question
from landwater.readouts.base import Row
from landwater.store.arithmetic import Origin
from landwater.store.record import Prompt, Record, SelfCheck, Worker
from landwater.store.served import Usage
from landwater.store.thoughts import Thought

EXAMPLE = Point(41, -73)  # A record shows the prompt for this point.

T = TypeVar("T")


@dataclass(frozen=True)
class Preview:
    """What the model would say at one point. `mass` is the probability of an allowed answer."""

    point: Point
    prompt: Prompt
    pieces: list[str]  # The text of each token of the prompt.
    mass: float
    answers: list[tuple[str, float]]  # Each candidate as it is read, and its probability.
    likeliest: list[tuple[str, float]]
    advice: str = ""  # What to try if `mass` is low, where the tokens cannot tell.
    thought: Thought | None = None
    thought_as_read: str = ""  # With its closing: all between the prompt and the answer.
    reply: str | None = None  # What the model wrote, if it was asked to.


@dataclass(frozen=True)
class Batch:
    """Answered points, and what they cost. `address` tells a cluster's workers apart."""

    index: np.ndarray
    rows: list[Row]
    worker: Worker
    prompt_tokens: int
    decoded_tokens: int
    seconds: float
    check: SelfCheck | None = None
    address: str = ""
    arithmetic: str | None = None
    usage: Usage | None = None  # Of the whole run so far.
    thoughts: Sequence[Thought] = ()  # Those of all its points.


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
    """Making one checks its options, and fetches nothing. Ask only inside its `with` block.

    A `record` says all that decides the answer at a point.
    """

    kind: ClassVar[str] = "a local model"
    # Options that would change the answers, and that this back end cannot honour.
    lacks: ClassVar[tuple[str, ...]] = ("base_url", "effort", "params")
    # Options that it has no use for, and that a sweep may hold for the sake of its other models.
    unused: ClassVar[tuple[str, ...]] = tuple(Compute.model_fields)
    takes_seed: ClassVar[bool] = False  # Whether --seed decides its sampled replies.

    def __init__(self, options: RunOptions, cache: Cache) -> None:
        self.options, self.cache = options, cache
        options.refuse(self.lacks, f"does not apply to {self.kind}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027
        pass

    @property
    @abstractmethod
    def name(self) -> str:
        """The model's, for the run folder."""

    @property
    def download_bytes(self) -> int | None:
        """What `describe` would have to fetch: 0 if nothing, and None if the size is unknown."""
        return 0

    def use_plain_engine(self) -> None:  # noqa: B027
        """From now on. Called when a batch has failed its self-check."""

    @property
    def counts_exactly(self) -> bool:
        """Whether `count_tokens` has the model's tokenizer at hand."""
        return self.download_bytes == 0

    def forms(self, question: Question, in_text: Question) -> list[Question]:
        """The forms in which it may put `question`, best first; `describe` settles on one.

        `in_text` is the form that needs nothing but replies in text.
        """
        return [question]

    def attach(self, folder: Path, stored: Record | None, points: Points) -> None:  # noqa: B027
        """Called before `describe` with a run's claimed folder, and the record that it holds."""

    def would_repeat(self, question: Question, stored: Record) -> bool:
        """Whether it would ask as `stored` did, as far as can be told without a download."""
        return False

    @property
    def usage(self) -> Usage | None:
        """What the attached run has used so far, if that is metered."""
        return None

    @abstractmethod
    def describe(self, question: Question) -> dict[str, Any]:
        """The record's `model`, `prompt` and `question`, with the readout that can be had."""

    @abstractmethod
    def count_tokens(self, question: Question, points: Sequence[Point]) -> int:
        """In the prompts for these points."""

    def origin(self, record: Record) -> Origin:
        """What would compute the answers. A run in the stock arithmetic goes on in it."""
        return Origin()

    @abstractmethod
    def preview(self, record: Record, points: Sequence[Point]) -> list[Preview]: ...

    @abstractmethod
    def answer(self, record: Record, points: Points, missing: np.ndarray) -> Iterator[Batch]:
        """Rows for the points at the indices `missing`, in any order, as they come."""
