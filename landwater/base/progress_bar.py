"""A progress bar for a terminal or a log file."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


class _Lines(tqdm):
    """A progress bar for a log file: plain lines, with no carriage returns."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        print(self, file=sys.stderr)


def progress_bar(
    total: int, *, done: int = 0, unit: str = "points", items: Iterable[object] | None = None
) -> tqdm:
    """On stderr. A log file gets an update every 15 s."""
    kind, every_s, bar = (tqdm, 0.2, " {bar}") if sys.stderr.isatty() else (_Lines, 15, "")
    return kind(
        items,
        total=total,
        initial=done,
        unit=f" {unit}",
        smoothing=0,
        mininterval=every_s,
        maxinterval=60,
        bar_format="{percentage:3.0f}%"
        + bar
        + " {n:,}/{total:,}, {rate_noinv_fmt}, {remaining} left",
    )
