"""Results on standard output: tables as aligned text or Markdown, and CSV."""

import csv
import io
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from landwater.base.files import to_json
from landwater.scoring.metrics import Table

if TYPE_CHECKING:
    from landwater.scoring.leaderboard import Leaderboard


def print_json(values: Any) -> None:
    print(to_json(values).rstrip())


def inert(text: str) -> str:
    """Control characters in a name could otherwise redraw the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def as_text(table: Table, left: int = 1) -> str:
    """The first `left` columns are aligned left. A narrow terminal wraps cells, and cuts none."""
    header, *rows = [[Text(inert(cell)) for cell in row] for row in table.rows]
    grid = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for i, title in enumerate(header):
        words = (word for row in (header, *rows) for word in row[i].plain.split())
        longest = max(map(cell_len, words), default=0)
        grid.add_column(title, justify="left" if i < left else "right", min_width=longest)
    for row in rows:
        grid.add_row(*row)
    width = shutil.get_terminal_size((100, 24)).columns
    console = Console(file=io.StringIO(), width=10_000, color_system=None)
    if sys.stdout.isatty():
        console.width = max(width, console.measure(grid).minimum)
    with console.capture() as drawn:
        console.print(grid, crop=False)
    notes = [textwrap.fill(inert(note), width, subsequent_indent="  ") for note in table.notes]
    blocks = [map(inert, table.heading), map(str.rstrip, drawn.get().splitlines()), notes]
    return "\n\n".join(filter(None, map("\n".join, blocks)))


def as_markdown(table: Table) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", inert(text))

    header, *rows = [[plain(cell) for cell in row] for row in table.rows]
    lines = [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]]
    title, *more = map(plain, table.heading)
    blocks = [f"### {title}", *more, "\n".join(lines), " ".join(map(plain, table.notes))]
    return "\n\n".join(filter(None, blocks))


def print_tables(tables: Iterable[Table], left: int = 1) -> None:
    print(*(as_text(table, left) for table in tables), sep="\n\n")


def print_boards(boards: Sequence["Leaderboard"], form: str) -> None:
    from landwater.figures import latex, ranking

    tables = (table for board in boards for table in ranking.tables(board))
    if form == "json":
        print_json([board.scores for board in boards])
    elif form == "csv":
        print_csv([row for board in boards for row in ranking.flat_rows(board)])
    elif form == "markdown":
        print(*map(as_markdown, tables), sep="\n\n")
    elif form == "latex":
        print(latex.tables(tables, left=2))
    else:
        print_tables(tables, left=2)


def print_csv(rows: Sequence[dict[str, Any]]) -> None:
    def cell(value: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky else value

    header = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.DictWriter(sys.stdout, header, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: cell(value) for key, value in row.items()} for row in rows)
