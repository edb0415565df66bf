"""The interface by which a run asks a model, local or served, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from landwater.base.options import RunOptions
from landwater.geo.grid import Grid, Point
from landwater.geo.points import Points
from landwater.questions.question import Question
from landwater.readouts.base import Row
from landwater.store.arithmetic import Origin
from landwater.store.record import Prompt, Record, SelfCheck, TruthUsed, Worker
from landwater.store.served import Served, Usage
from landwater.store.thoughts import Thought

EXAMPLE = Point(41, -73)  # A record shows the prompt for this point.


@dataclass(frozen=True)
class Preview:
    """What the model would say at one point. `mass` is the probability of an allowed answer."""

    prompt: Prompt
    pieces: list[str]  # The text of each token of the prompt.
    mass: float
    answers: list[tuple[str, float]]  # Each candidate as it is read, and its probability.
    likeliest: Sequence[tuple[str, float]]
    advice: str = ""  # What to try if `mass` is low, where the tokens cannot tell.
    thought: Thought | None = None
    thought_as_read: str = ""  # With its closing: all between the prompt and the answer.
    reply: str | None = None  # What the model wrote, if it was asked to.
    wording: str = ""  # The name of the wording that was asked.


@dataclass(frozen=True)
class Batch:
    """Answered points, and what they cost. `address` tells a cluster's workers apart."""

    index: np.ndarray
    rows: list[Row]
    worker: Worker
    prompt_tokens: int
    decoded_tokens: int
    check: SelfCheck | None = None
    address: str = ""
    arithmetic: str | None = None
    usage: Usage | None = None  # The whole run's total so far.
    thoughts: Sequence[Thought] = ()
    has_overhead: bool = False  # Whether its time includes a block's start or self-check.


@dataclass(frozen=True)
class Destination:
    """The claimed folder of a run, the record that it already holds, and the run's points."""

    folder: Path
    stored: Record | None
    points: Points


def join_records(question: Question, records: Sequence[Record]) -> Record:
    """Make a run's record from those of its wordings. `Record.each_wording` undoes this."""
    if not question.wordings:
        return records[0]
    joined = {
        "question": question.with_wordings([record.question for record in records]),
        "prompts": tuple(record.prompt for record in records),
        "requests": tuple(r.model.request for r in records if isinstance(r.model, Served)),
    }
    return records[0].model_copy(update=joined)


class Asker(ABC):
    """Asks one model one question. Making it checks the options, and fetches nothing."""

    kind: ClassVar[str]
    # Options that do not apply to it. A sweep may still set them, for its other models.
    unused: ClassVar[tuple[str, ...]]
    takes_seed: ClassVar[bool] = False  # Whether --seed decides its sampled replies.

    options: RunOptions
    questions: list[Question]  # With each readout that it may use, best first.

    @property
    @abstractmethod
    def name(self) -> str:
        """The model's name, for the run folder."""

    @property
    def download_bytes(self) -> int:
        """How much `prepare` would have to fetch."""
        return 0

    @abstractmethod
    def prepare(self, grid: Grid, truth: TruthUsed, to: Destination | None = None) -> Record:
        """Fetch or try the model, choose the readout, and record all that decides an answer."""

    @abstractmethod
    def preview(self, record: Record, points: Sequence[Point]) -> list[Preview]:
        """Ask each wording at a few points."""

    @abstractmethod
    def answer(self, record: Record, points: Points, missing: np.ndarray) -> Iterator[Batch]:
        """Yield rows for the points at the indices `missing` as they come, coarse to fine."""

    @abstractmethod
    def count_tokens(self, points: Sequence[Point]) -> int:
        """Count the prompt tokens at these points."""

    @abstractmethod
    def close(self) -> None:
        """Release what `prepare` opened."""

    def use_plain_engine(self) -> None:  # noqa: B027
        """Stop batching, since a self-check has failed."""

    def origin(self, record: Record) -> Origin:
        """The arithmetic and the machine that would compute the answers."""
        return Origin()

    def usage(self) -> Usage | None:
        """What the run has used so far, if that is metered."""
        return None
