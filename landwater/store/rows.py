"""answers.csv: how a point's readout becomes one line, and what follows from what in it."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, zip_longest
from typing import NamedTuple

import numpy as np

from landwater.geo.grid import Point, format_deg
from landwater.questions import bands
from landwater.questions.question import Question
from landwater.store.answers import two_way

_NUMBER = re.compile(r" ?([-+−]?)(\d{1,3},\d{3}|\d+)(\.\d+)?")


def _digits(value: float) -> str:
    """Nine digits tell any two float32 logits apart."""
    return f"{value + 0.0:.9g}"


def _height(metres: float) -> str:
    return _digits(round(metres, 3))


def parse_number(text: str) -> float:
    """The number that a generated text begins with: `1,250.` is 1250. NaN if there is none."""
    if not (found := _NUMBER.match(text)):
        return math.nan
    value = float(found[2].replace(",", "") + (found[3] or ""))
    return -value if found[1] in ("-", "−") else value


def split_texts(cell: str) -> list[str]:
    """The texts in an `answers` cell."""
    return cell.strip("'").replace("\\u2212", "−").split("|")


@dataclass(frozen=True)
class Reading:
    """What the model gave at one point. `logp` is in the order of `Layout.logp_columns`."""

    logp: Sequence[float]
    top: str
    texts: Sequence[str] = ()


class Difference(NamedTuple):
    """Between two lines for one point."""

    largest: float  # In any log-probability, or in the log-odds of any two candidates.
    typical: float  # The mean over pairs of candidates, so it does not grow with their number.
    other_texts: float  # The share of the generated numbers that differ.


class Layout:
    """The columns of one question's answers.

    Model text is written as an ASCII Python string literal, quotes included. So a row is always
    one line, white space can be seen, and a spreadsheet takes no token for a formula.
    """

    def __init__(self, question: Question) -> None:
        self.readout = question.readout
        self.derived = "p_land" if question.answers else "elevation_m"
        if question.answers:
            self.logp_columns = ["logp_land", "logp_water"]
            middle = [*self.logp_columns, "p_land"]
        elif question.bands:
            self._edges_m = np.array(question.bands.edges_m, dtype=float)
            self.logp_columns = bands.column_names(question.bands.edges_m)
            middle = ["elevation_m", *self.logp_columns]
        else:
            self.logp_columns = ["logp_number"]
            middle = ["elevation_m", "answers", "logp_number"]
        self.header = ["lat", "lon", *middle, "top_token"]

    def derive(self, logp: np.ndarray, texts: Sequence[Sequence[str]]) -> np.ndarray:
        """The `derived` column, from the raw readout as it is stored."""
        if self.readout == "words":
            return two_way(logp[:, 0], logp[:, 1])["p_land"]
        if self.readout == "bands":
            return bands.quantile(bands.softmax(logp), self._edges_m, 0.5)
        return np.array([math.fsum(map(parse_number, each)) / len(each) for each in texts])

    def lines(self, points: Sequence[Point], readings: Sequence[Reading]) -> list[str]:
        """One line a point, each with its line end."""
        logp = [[_digits(value) for value in reading.logp] for reading in readings]
        derived = self.derive(np.array(logp, dtype=float), [reading.texts for reading in readings])
        write = _digits if self.readout == "words" else _height
        text = io.StringIO()
        writer = csv.DictWriter(text, self.header, extrasaction="ignore", lineterminator="\n")
        for point, reading, raw, value in zip(
            points, readings, logp, derived.tolist(), strict=True
        ):
            writer.writerow(
                {
                    "lat": format_deg(point.lat),
                    "lon": format_deg(point.lon),
                    **dict(zip(self.logp_columns, raw, strict=True)),
                    self.derived: write(value),
                    "answers": ascii("|".join(reading.texts)),
                    "top_token": ascii(reading.top),
                }
            )
        return text.getvalue().splitlines(keepends=True)

    def difference(self, one: str, other: str) -> Difference:
        a, b = csv.DictReader([one, other], self.header)
        change = np.array([float(a[name]) - float(b[name]) for name in self.logp_columns])
        pairs = [abs(x - y) for x, y in combinations(change, 2)] or [abs(change[0])]
        texts = zip_longest(*(split_texts(row.get("answers", "")) for row in (a, b)))
        return Difference(
            largest=float(max(*pairs, *np.abs(change))),
            typical=float(np.mean(pairs)),
            other_texts=float(np.mean([x != y for x, y in texts])),
        )
