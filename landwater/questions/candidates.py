"""The answers that a model may choose from, and what follows from their log-probabilities."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, model_validator

from landwater.base.portable_math import exp, total
from landwater.base.settings import Settings
from landwater.questions import bands
from landwater.questions.words import words

Word = Annotated[str, Field(pattern=r"\S", max_length=100)]
Said = Word | Annotated[tuple[Word, ...], Field(max_length=100)]  # One text, or alternatives.
MAX_CLASSES = 1000
ESTIMATE = "estimate"  # The column that holds the answer to a task file's `[number]`.


class Candidates(Settings):
    """In the methods, `logp` is (points, candidates) and need not be normalised."""

    derived: ClassVar[str]  # The column of answers.csv that sums a row up.
    derived_first: ClassVar[bool] = True
    readout: ClassVar[str] = "first-token"  # Unless the question names another.
    read_as: ClassVar[str] = "logits"  # What the scores call that readout.
    slack: ClassVar[float] = 0  # How far a stored `derived` may be from a recomputed one.

    @property
    @abstractmethod
    def said(self) -> tuple[Said, ...]:
        """What the model says for each."""

    @property
    def alternatives(self) -> list[tuple[str, ...]]:
        """The texts of each, whose probabilities add."""
        return [(said,) if isinstance(said, str) else said for said in self.said]

    @property
    def texts(self) -> tuple[str, ...]:
        """The first text of each."""
        return tuple(texts[0] for texts in self.alternatives)

    @property
    def all_texts(self) -> tuple[str, ...]:
        return tuple(text for texts in self.alternatives for text in texts)

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """What each is called in a column's name."""

    @property
    def spellings(self) -> list[tuple[str, ...]]:
        """The ways in which a written reply may name each."""
        return self.alternatives

    @property
    def logp_columns(self) -> list[str]:
        return [f"logp_{label}" for label in self.labels]

    @abstractmethod
    def derive(self, logp: np.ndarray) -> np.ndarray:
        """The `derived` column."""

    def derive_or_blank(self, logp: np.ndarray) -> np.ndarray:
        """The `derived` column, which is blank where `logp` is NaN."""
        blank = np.isnan(logp).any(axis=1)
        derived = self.derive(np.where(blank[:, None], 0, logp))
        derived[blank] = "" if derived.dtype == object else np.nan
        return derived

    def readings(self, logp: np.ndarray) -> dict[str, np.ndarray]:
        """Further columns for scoring, or ones more exact than those stored."""
        return {}

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        if not all(self.alternatives):
            raise ValueError("an answer is an empty list; give it at least one text")
        twice = _repeated(text for texts in self.alternatives for text in {*map(str.strip, texts)})
        if twice := twice or _repeated(self.all_texts):
            raise ValueError(f"two answers are both {twice!r}; give each different words")
        return self


def _repeated(items: Iterable[str]) -> str | None:
    return next((item for item, count in Counter(items).items() if count > 1), None)


def two_way(logp_land: np.ndarray, logp_water: np.ndarray) -> dict[str, np.ndarray]:
    """The columns that follow from a pair of log-probabilities or logits."""
    log_odds = logp_land - logp_water
    return {"log_odds": log_odds, "p_land": 1 / (1 + exp(-log_odds))}


class Words(Candidates):
    land: Said
    water: Said

    derived = "p_land"
    derived_first = False
    slack = 1e-8

    @property
    def said(self) -> tuple[Said, ...]:
        return (self.land, self.water)

    @property
    def labels(self) -> list[str]:
        return ["land", "water"]

    def derive(self, logp: np.ndarray) -> np.ndarray:
        return self.readings(logp)["p_land"]

    def readings(self, logp: np.ndarray) -> dict[str, np.ndarray]:
        return two_way(*logp.T)


class Bands(Candidates):
    """`letters` name the bands from the lowest up. The estimate is the median."""

    edges: tuple[float, ...]
    letters: tuple[Word, ...] = Field(min_length=2, max_length=52)

    derived = ESTIMATE
    read_as = "bands"
    slack = 1e-9

    @staticmethod
    def check(edges: tuple[float, ...], letters: tuple[str, ...], key: str) -> None:
        """Raise ValueError unless these make bands. `key` is what the user calls the edges."""
        if len(edges) != len(letters) + 1:
            raise ValueError(f"{key} needs exactly one more entry than letters")
        if any(low >= high for low, high in pairwise(edges)):
            raise ValueError(f"{key} must rise; list the edges from the lowest")

    def band_of(self, values: ArrayLike) -> np.ndarray:
        """The index of each value's band. The outer bands take whatever lies beyond them."""
        return np.asarray(np.searchsorted(self.edges[1:-1], values, side="right"))

    @cached_property
    def listing(self) -> str:
        rows = zip(self.letters, bands.edge_texts(self.edges), strict=True)
        return "\n".join(f"{letter}: {low} to {high}" for letter, (low, high) in rows)

    @property
    def said(self) -> tuple[Said, ...]:
        return self.letters

    @property
    def labels(self) -> list[str]:
        return [name.removeprefix("logp_") for name in bands.column_names(self.edges)]

    def derive(self, logp: np.ndarray) -> np.ndarray:
        median = bands.quantile(bands.softmax(logp), np.array(self.edges, dtype=float), 0.5)
        return np.array(list(map(self._rounded, median.tolist())))

    @staticmethod
    def _rounded(value: float) -> float:
        return float(f"{value:.9g}")


class HeightBands(Bands):
    """The `[bands]` of an elevation question, in whole metres."""

    model_config = ConfigDict(serialize_by_alias=True)

    edges: tuple[int, ...] = Field(alias="edges_m")

    derived = "elevation_m"
    slack = 2e-3

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.check(self.edges, self.letters, "bands.edges_m")
        return self

    @staticmethod
    def _rounded(value: float) -> float:
        return round(value, 3)


class Rating(Candidates):
    """The whole numbers from `low` to `high`. The estimate is their expected value."""

    low: int
    high: int

    derived = ESTIMATE
    readout = "whole"
    read_as = "rating"
    slack = 1e-6

    @property
    def said(self) -> tuple[Said, ...]:
        return tuple(map(str, range(self.low, self.high + 1)))

    @property
    def labels(self) -> list[str]:
        return list(self.texts)

    def derive(self, logp: np.ndarray) -> np.ndarray:
        return total(bands.softmax(logp) * np.arange(self.low, self.high + 1))


class Classes(Candidates):
    """`answers` maps each class's name to what the model says for it."""

    answers: dict[Word, Said] = Field(min_length=2, max_length=MAX_CLASSES)

    derived = "answer"
    readout = "whole"

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in self.answers:
            # A name is written bare in answers.csv, where a spreadsheet would run a formula.
            if not name.isprintable() or name[0] in " =+-@" or not re.search(r"\w", name):
                raise ValueError(f"the class name {name!r} must begin with a letter or a digit")
        if twice := _repeated(self.labels):
            raise ValueError(f"two classes are both called {twice!r}; rename one")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.answers)

    @property
    def said(self) -> tuple[Said, ...]:
        return tuple(self.answers.values())

    @property
    def labels(self) -> list[str]:
        return ["_".join(words(name.lower(), also="_")) for name in self.answers]

    @property
    def spellings(self) -> list[tuple[str, ...]]:
        return [(name, *texts) for name, texts in zip(self.names, self.alternatives, strict=True)]

    def derive(self, logp: np.ndarray) -> np.ndarray:
        return np.array(self.names, dtype=object)[logp.argmax(axis=1)]
