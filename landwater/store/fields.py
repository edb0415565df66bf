"""The fields of a table, with the line that each row came from, so that a bad one can be named."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.errors import InputError, brief, some

MAX_TABLE_MB = 400
_FAILURE = re.compile(
    r"(?i)\W*((api\W|parse\W|\w*)(error|exception)\b|fail(ed|ure)?\b|timeout|timed out|refus[ea])"
)
_NO_VALUE = {"", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "unknown", "invalid"}


def is_gap(text: str) -> bool:
    """Whether a cell stands for an answer that never came."""
    return text.strip().lower() in _NO_VALUE or bool(_FAILURE.match(text))


def tidy(name: str) -> str:
    """A name without differences that cannot be seen: spacing, and how an accent is stored."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def too_many_rows(path: Path, limit: int) -> InputError:
    return InputError(f"{path} is over the limit of {limit:,} rows; split or thin it")


@dataclass(frozen=True)
class Fields:
    path: Path
    text: pd.DataFrame  # Strings, indexed by the number of their `unit` in the file.
    unit: str = "line"
    run: str = ""  # The name of these rows, if the file holds several runs.
    answer_column: str = ""  # The column that the user named as the model's.
    # Columns in which a mark may stand for thousands or for decimals, each with such a cell.
    thousands: Mapping[str, str] = field(default_factory=dict)

    @property
    def source(self) -> str:
        return f"{self.path}:{self.run}" if self.run else str(self.path)

    @classmethod
    def of(
        cls, path: Path, header: Sequence[str], rows: list[list[str]], lines: Sequence[int]
    ) -> "Fields":
        for row, line in zip(rows, lines, strict=True):
            if len(row) != len(header):
                raise InputError(
                    f"{path}, line {line}: {len(row)} fields where the header has {len(header)}; "
                    "correct or delete the row"
                )
        return cls(path, pd.DataFrame(rows, index=lines, columns=list(header), dtype=object))

    def refuse(
        self,
        bad: np.ndarray,
        problem: str,
        column: str | None = None,
        *,
        fix: str = "correct or delete the row",
    ) -> None:
        """Raise if any row is `bad`, quoting the first one's cell in `column`."""
        if not bad.any():
            return
        first, *others = self.text.index[bad]
        cell = f"{column} {brief(repr(self.text.at[first, column]), 40)} " if column else ""
        more = f" (also {self.unit} {some(others, 3)})" if others else ""
        raise InputError(f"{self.path}, {self.unit} {first}: {cell}{problem}{more}; {fix}")

    def filled(self) -> "Fields":
        """Without the columns that hold nothing."""
        empty = [name for name, cells in self.text.items() if all(map(is_gap, cells))]
        return replace(self, text=self.text.drop(columns=empty))

    def numbers(
        self, column: str, low: float = -1e30, high: float = 1e30, *, gaps: bool = False
    ) -> np.ndarray:
        """With `gaps`, a cell that `is_gap` is NaN."""
        cells = self.text[column].to_numpy()
        values = np.fromiter(map(to_number, cells.tolist()), float, len(cells))
        bad = np.isnan(values)
        if gaps:
            bad[bad] = [not is_gap(cell) for cell in cells[bad]]
        self.refuse(bad, "is not a number", column)
        self.refuse((values < low) | (values > high), f"is outside {low:g} to {high:g}", column)
        return values


def to_number(text: str) -> float:
    """NaN if the text is not a number."""
    try:
        return float(text)
    except ValueError:
        return np.nan
