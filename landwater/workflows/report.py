"""Gather what the HTML report shows, and write it."""

from collections.abc import Sequence
from pathlib import Path

from landwater.base.files import write_text
from landwater.errors import InputError
from landwater.figures import report
from landwater.scoring import leaderboard
from landwater.scoring.scored import ScoredRun

MAX_POINTS = 1_500_000  # About 50 MB of page.


def write_report(runs: Sequence[ScoredRun], out: Path) -> None:
    if (points := sum(map(len, runs))) > MAX_POINTS:
        raise InputError(
            f"{points:,} points are too many for one page; report on {MAX_POINTS:,} at most"
        )
    write_text(out, report.render(runs, leaderboard.leaderboards(runs)))
