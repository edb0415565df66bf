"""A number that the model writes: one greedy answer, or the mean of several samples."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from statistics import mode

import numpy as np
import pandas as pd

from landwater.errors import InputError
from landwater.questions.question import Question
from landwater.readouts.base import (
    Distance,
    Fault,
    Readout,
    Reply,
    RequestKind,
    Row,
    as_stored,
    check_derived_column,
    logp_distance,
    too_probable,
)
from landwater.readouts.choice import average

_NUMBER = re.compile(r" ?([-+−]?)(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?")


def parse_number(text: str) -> float:
    """The number that a generated text begins with: `1,250.` is 1250. NaN if there is none."""
    if not (match := _NUMBER.match(text)):
        return math.nan
    value = float(match[2].replace(",", "") + (match[3] or ""))
    return -value if match[1] in ("-", "−") else value


def split_texts(cell: str) -> list[str]:
    """The texts in an `answers` cell."""
    return cell.strip("'").replace("\\u2212", "−").split("|")


def echo_share(
    numbers: Sequence[Sequence[float]], *, lat: np.ndarray, lon: np.ndarray
) -> np.ndarray:
    """The share of each point's numbers that repeat its latitude or longitude.

    The sign is ignored, and the coordinate may be cut to fewer decimals.
    """
    point = np.repeat(np.arange(len(numbers)), [len(each) for each in numbers])
    degrees = np.abs([lat[point], lon[point]])
    forms = np.concatenate(
        [np.floor(degrees * 10**places + 1e-6) / 10**places for places in range(4)]
    )
    said = np.abs([number for each in numbers for number in each])
    return np.bincount(point, (np.abs(forms - said) < 1e-6).any(axis=0)) / np.bincount(point)


class Number(Readout):
    """`logp_number` is the probability that the model itself put on starting a number."""

    request: RequestKind = "number"
    sampled = True
    label = "number"

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        if question.candidates:
            raise InputError("this question has answers to choose from; drop --readout number")
        self.columns = {question.quantity: "number", "answers": "text"}
        self.columns |= {"logp_number": "number", "top_token": "text"}

    def rows(self, replies: Sequence[Sequence[Reply]]) -> list[Row]:
        return list(map(self._row, replies))

    def _row(self, replies: Sequence[Reply]) -> Row:
        texts, logp = [reply.text for reply in replies], np.array([r.logp for r in replies])
        return {
            self.question.quantity: self._estimate(list(map(parse_number, texts))),
            "answers": ascii("|".join(texts)),
            "logp_number": as_stored(average(logp)[0] if np.ptp(logp) else logp[0, 0]),
            "top_token": ascii(mode(reply.top for reply in replies)),
        }

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        if self.has_logits:
            yield too_probable(table[["logp_number"]].to_numpy())
        means = np.array([self._estimate(self._numbers(cell)) for cell in table["answers"]])
        slack = 0 if self.question.number else 2e-3
        yield check_derived_column(table, self.question.quantity, means, slack)

    def _numbers(self, cell: str) -> list[float]:
        return list(map(parse_number, split_texts(cell)))

    def _estimate(self, numbers: Sequence[float]) -> float | str:
        """The mean, as it is stored. Heights are rounded to the millimetre."""
        mean = math.fsum(numbers) / len(numbers) if numbers else math.nan
        return as_stored(mean if self.question.number else round(mean, 3))

    def readings(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        readings = {self.question.quantity: table[self.question.quantity].to_numpy()}
        if self.has_logits:
            readings["mass"] = np.exp(table["logp_number"].to_numpy())
        said = [self._numbers(cell) or [math.nan] for cell in table["answers"]]
        echo = echo_share(said, lat=table["lat"].to_numpy(), lon=table["lon"].to_numpy())
        return readings | {"echo": echo}

    def distance(self, one: pd.DataFrame, other: pd.DataFrame) -> Distance:
        other_texts = [
            np.mean([x != y for x, y in zip_longest(split_texts(a), split_texts(b))])
            for a, b in zip(one["answers"], other["answers"], strict=True)
        ]
        logp = (table[["logp_number"]].to_numpy() for table in (one, other))
        return Distance(logp_distance(*logp), np.array(other_texts))
