"""Split the text of a table into a header and rows, whatever its separator and quoting."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice, product
from pathlib import Path

import pandas as pd

from landwater.base.files import read_text
from landwater.errors import InputError, brief
from landwater.store.fields import MAX_TABLE_MB, Fields, too_many_rows

_HEADER_WITHIN_LINES = 50
_SEPARATORS = ",;\t|"

IsHeader = Callable[[list[str]], bool]


def read_delimited(path: Path, max_rows: int, is_header: IsHeader) -> pd.DataFrame:
    """The cells as text, indexed by line number. Lines above the header are left out."""
    text = read_text(path, limit_mb=MAX_TABLE_MB)
    if text.count("\n") > max_rows + _HEADER_WITHIN_LINES:
        raise too_many_rows(path, max_rows)
    start, separator = _find_header(path, text[:1_000_000], is_header)
    records = _records(path, text.split("\n")[start - 1 :], start, separator)
    (_, names), rows, lines = next(records), [], []
    for line, row in records:
        if "".join(row).strip() and row != names:  # Joined files repeat their header.
            rows.append(row if any(row[len(names) :]) else row[: len(names)])
            lines.append(line)
    while not names[-1].strip() and any(len(row) < len(names) for row in rows):
        names.pop()  # A separator at the end of the header alone.
    return Fields.of(path, names, rows, lines).text


def _find_header(path: Path, text: str, is_header: IsHeader) -> tuple[int, str]:
    """The header's line number and separator. Spaces come last, since a title has them too."""
    top = list(enumerate(islice(io.StringIO(text), _HEADER_WITHIN_LINES), 1))
    for (number, line), separator in (*product(top, _SEPARATORS), *product(top[::-1], " ")):
        if is_header(line[:10_000].split(separator)):
            return number, separator
    raise InputError(
        f"{path} has no header with latitude and longitude columns (it begins "
        f"{brief(repr(text.lstrip().partition(chr(10))[0]), 50)}); name them lat and lon"
    )


def _records(
    path: Path, lines: list[str], start: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number and cells. No row is lost inside a stray quote."""
    width = lines[0].count(separator)
    if separator != " " and all(line.count(separator) == width for line in lines if line.strip()):
        # Every line is a whole row, so a quote that does not enclose its cell is only text.
        for number, line in enumerate(lines, start):
            cells = line.split(separator)
            yield number, list(map(_unquoted, cells)) if '"' in line or " " in line else cells
        return
    ended = (line + "\n" for line in lines)
    reader, first, size = csv.reader(ended, delimiter=separator, skipinitialspace=True), 0, 0
    try:
        for cells in reader:
            size = size or len(cells)
            spanned = list(filter(str.strip, lines[first : reader.line_num]))
            if spanned[1:] and all(_is_row(line, separator, size) for line in spanned):
                raise csv.Error("a quote that opens here takes in the rows below it")
            yield start + first, cells
            first = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start + first}: {error}; close or remove the stray quote"
        ) from error


def _unquoted(cell: str) -> str:
    text = cell.strip(" ")
    is_quoted = len(text) > 1 and text[0] == text[-1] == '"'
    return text[1:-1].replace('""', '"') if is_quoted else cell.lstrip(" ")


def _is_row(line: str, separator: str, size: int) -> bool:
    """Whether a line has a whole row's cells, with two numbers for its point."""
    cells = [cell.strip(' "') for cell in line.split(separator)]
    numbers = sum(cell.lstrip("+-−").replace(".", "").replace(",", "").isdigit() for cell in cells)
    return len(cells) >= size and numbers >= 2
