"""Tables of numbers and text as lines of CSV, one row a line, and back."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.errors import InputError
from landwater.geo.grid import Point, format_deg
from landwater.readouts.base import Kind, Row
from landwater.store.fields import Fields

_LONGEST_FIELD = 2**24  # Thousands of replies can share one.


def header_line(columns: Iterable[str]) -> str:
    return ",".join(["lat", "lon", *columns]) + "\n"


def format_lines(columns: Iterable[str], points: Sequence[Point], rows: Sequence[Row]) -> list[str]:
    """One line a point, each with its line end."""

    def field(value: float | str) -> str:
        return value if isinstance(value, str) else "" if math.isnan(value) else f"{value:.9g}"

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [*map(format_deg, point), *(field(row[name]) for name in columns)]
        for point, row in zip(points, rows, strict=True)
    )
    return [line + "\n" for line in text.getvalue().split("\n")[:-1]]


def parse_lines(
    path: Path, columns: Mapping[str, Kind], lines: Sequence[str], numbers: Sequence[int]
) -> tuple[Fields, pd.DataFrame]:
    """The fields as text, by which to name a bad row, and their values."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_FIELD))
    try:
        texts = [next(csv.reader([line])) for line in lines]
    except csv.Error as error:
        raise InputError(f"{path} is damaged: {error}; restore it") from error
    fields = Fields.of(path, ["lat", "lon", *columns], texts, numbers)

    def values(name: str, kind: Kind) -> np.ndarray:
        cells = fields.text[name].to_numpy()
        if kind == "text":
            return cells
        parsed = fields.numbers(name, gaps=kind != "number")
        fields.refuse(np.isnan(parsed) & (cells != ""), "is not a number", name)
        return parsed

    table = {"lat": fields.numbers("lat", -90, 90), "lon": fields.numbers("lon", -180, 180)}
    return fields, pd.DataFrame(table | {name: values(name, k) for name, k in columns.items()})
