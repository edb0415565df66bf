"""What every readout gives the rest of the program."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from landwater.errors import InputError
from landwater.questions.candidates import Candidates
from landwater.questions.question import Question

# A point's values as they are stored, by column. Model text is an ASCII Python literal, quotes
# included: so a row is one line, white space shows, and a spreadsheet takes no token for a formula.
# A point's entry in one of the run's arrays is under that file's name.
Row = dict[str, Any]
RequestKind = Literal["first tokens", "whole answers", "number", "text"]
Kind = Literal["number", "number or blank", "text"]


@dataclass(frozen=True)
class Reply:
    """One sample from a back end. `logp` is over the whole vocabulary; `top` is a token."""

    logp: Sequence[float] = ()
    top: str = ""
    text: str = ""
    bounded: Sequence[int] = ()  # The places in `logp` that hold only an upper bound.
    mass: float | None = None  # On the candidates, where it is not the sum of `logp`.
    likeliest: Sequence[tuple[str, float]] = ()  # First tokens with their probabilities.
    layers: Sequence[Sequence[float]] = ()  # `logp` as each layer would give it.
    experts: Sequence[np.ndarray] = ()  # (layer, rank), at the coordinate and at the answer.


class Fault(NamedTuple):
    """Stored rows whose columns contradict each other. `rows` is a mask."""

    rows: np.ndarray
    problem: str
    column: str | None = None


class Distance(NamedTuple):
    """How far apart two tables of rows are. Each field has one value for each point."""

    largest: np.ndarray  # In any log-probability, or in the log-odds of any two candidates.
    other_texts: np.ndarray  # The share of the generated texts that differ.


class Readout(ABC):
    """In the methods, `table` holds stored rows."""

    # What a back end is asked for: each candidate's first token or whole text, or a reply.
    request: RequestKind
    sampled: bool = False  # Whether asking again can give another reply.
    has_logits: bool = True

    label: str  # `readout` in the scores.
    columns: dict[str, Kind]  # The columns of answers.csv after lat and lon.

    def __init__(self, question: Question) -> None:
        self.question = question

    @property
    def numbers(self) -> list[str]:
        """The columns that hold numbers."""
        return [name for name, kind in self.columns.items() if kind != "text"]

    @abstractmethod
    def rows(self, replies: Sequence[Sequence[Reply]]) -> list[Row]:
        """One row for each point's samples."""

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        """Find rows whose columns contradict each other.

        `first_tokens` begin the candidates, where each row is known to be a single reply.
        """
        return iter(())

    @abstractmethod
    def readings(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """The columns that scoring starts from. A point with NaN in the first has no answer.

        With `has_logits` they include `mass`, the probability of an allowed answer.
        """

    @abstractmethod
    def distance(self, one: pd.DataFrame, other: pd.DataFrame) -> Distance: ...

    def is_answer(self, reply: Reply) -> bool:
        """Whether a reply can be scored, rightly or wrongly, and so need not be asked again."""
        return len(reply.logp) > 0


class CandidateReadout(Readout):
    """A readout that weighs the question's candidates."""

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        if question.candidates is None:
            raise InputError(
                f"the {question.readout_name} readout needs answers to choose from, and this "
                "question asks for a number; drop --readout, or add [answers] or [bands]"
            )
        self.candidates: Candidates = question.candidates

    def with_derived(self, raw: dict[str, Kind], number: Kind = "number") -> dict[str, Kind]:
        """Add the candidates' derived column to `raw` columns. `number` is its kind, if numeric."""
        is_text = self.candidates.derive(np.zeros((1, len(self.candidates.labels)))).dtype == object
        derived: dict[str, Kind] = {self.candidates.derived: "text" if is_text else number}
        return derived | raw if self.candidates.derived_first else raw | derived


def as_stored(value: float | str) -> float | str:
    """Round a number to nine digits, which tell any two float32 logits apart."""
    return value if isinstance(value, str) else float(f"{value + 0.0:.9g}")


def check_derived_column(
    table: pd.DataFrame, column: str, expected: np.ndarray, slack: float
) -> Fault:
    stored = table[column].to_numpy()
    if expected.dtype == object:
        follows = stored == expected
    else:
        follows = np.isclose(stored, expected, rtol=0, atol=slack, equal_nan=True)
    return Fault(~follows, "does not follow from the rest of its row", column)


def too_probable(logp: np.ndarray) -> Fault:
    return Fault(
        np.logaddexp.reduce(logp, axis=1) > 1e-5, "the probabilities add up to more than 1"
    )


def logp_distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`Distance.largest` of two (points, candidates) arrays."""
    return np.maximum(np.ptp(one - other, axis=1), np.abs(one - other).max(axis=1))
