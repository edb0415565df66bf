"""Results on standard output: sheets as aligned text or Markdown, and CSV."""

import csv
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from landwater.figures.sheets import Sheet
from landwater.store.record import to_json


def print_json(found: Any) -> None:
    sys.stdout.write(to_json(found))


def inert(text: str) -> str:
    """Control characters in a name could otherwise redraw the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def as_text(sheet: Sheet, left: int = 1) -> str:
    """The first `left` columns are aligned left."""
    width = shutil.get_terminal_size((100, 24)).columns
    rows = [list(map(inert, row)) for row in sheet.rows]
    tables = _tables(rows, left, width)
    if len(tables) > 1:
        tables = _tables([line for row in rows for line in _brackets_below(row, left)], left, width)
    notes = [textwrap.fill(inert(note), width, subsequent_indent="  ") for note in sheet.notes]
    blocks = [list(map(inert, sheet.heading)), *tables, notes]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _brackets_below(row: list[str], left: int) -> list[list[str]]:
    parts = [cell.partition(" (") for cell in row[left:]]
    below = [""] * left + [f"({rest}" if rest else "" for _, _, rest in parts]
    return [row[:left] + [value for value, _, _ in parts], below]


def _tables(rows: list[list[str]], left: int, width: int) -> list[list[str]]:
    """Columns that do not fit go on in another table, which repeats the first column."""
    columns = []
    for i, cells in enumerate(zip(*rows, strict=True)):
        size = max(map(len, cells))
        columns.append([cell.ljust(size) if i < left else cell.rjust(size) for cell in cells])
    first, *others = columns
    tables = [first]
    for column in others:
        if len(tables[-1][0]) + 2 + len(column[0]) > width and tables[-1] is not first:
            tables.append(first)
        tables[-1] = [f"{line}  {cell}" for line, cell in zip(tables[-1], column, strict=True)]
    return [
        [header.rstrip(), "-" * len(header)]
        + [line.rstrip() for line in lines if line[len(first[0]) :].strip()]
        for header, *lines in tables
    ]


def as_markdown(sheet: Sheet) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", inert(text))

    header, *rows = [[plain(cell) for cell in row] for row in sheet.rows]
    table = [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]]
    title, *more = map(plain, sheet.heading)
    blocks = [f"### {title}", *more, "\n".join(table), " ".join(map(plain, sheet.notes))]
    return "\n\n".join(blocks)


def print_sheets(sheets: Iterable[Sheet], left: int = 1) -> None:
    print(*(as_text(sheet, left) for sheet in sheets), sep="\n\n")


def print_csv(rows: Sequence[dict[str, Any]]) -> None:
    def cell(value: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky else value

    header = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.DictWriter(sys.stdout, header, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: cell(value) for key, value in row.items()} for row in rows)
