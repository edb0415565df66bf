"""The fields of a CSV, with the line that each row came from, so that a bad one can be named."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.errors import InputError, brief, some

MAX_TABLE_MB = 400


@dataclass(frozen=True)
class Fields:
    path: Path
    text: pd.DataFrame  # Strings, indexed by line number.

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

    def refuse(self, bad: np.ndarray, problem: str, column: str | None = None) -> None:
        """Raise if any row is `bad`, quoting the first one's cell in `column`."""
        if not bad.any():
            return
        first, *others = self.text.index[bad]
        cell = f"{column} {brief(repr(self.text.at[first, column]), 40)} " if column else ""
        more = f" (also line {some(others, 3)})" if others else ""
        raise InputError(
            f"{self.path}, line {first}: {cell}{problem}{more}; correct or delete the row"
        )

    def numbers(self, column: str, low: float = -1e30, high: float = 1e30) -> np.ndarray:
        values = np.fromiter(map(_number, self.text[column].tolist()), float, len(self.text))
        self.refuse(np.isnan(values), "is not a number", column)
        self.refuse((values < low) | (values > high), f"is outside {low:g} to {high:g}", column)
        return values


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
