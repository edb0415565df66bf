"""Gather what the HTML report shows, and write it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from landwater.base.files import write_text
from landwater.errors import InputError
from landwater.figures import report
from landwater.scoring import leaderboard
from landwater.scoring.case import Case
from landwater.workflows.judge import score_case

MAX_POINTS = 1_500_000  # About 50 MB of page.
_STRIDES = (1, 2, 3, 4, 5, 6, 8, 10)


def write_report(cases: Sequence[Case], out: Path) -> None:
    if (points := sum(len(case.answers) for case in cases)) > MAX_POINTS:
        raise InputError(
            f"{points:,} points are too many for one page; report on {MAX_POINTS:,} at most"
        )
    runs = [report.Run(case, score_case(case), _thinnings(case)) for case in cases]
    write_text(out, report.render(runs, leaderboard.leaderboards(cases)))


def _thinnings(case: Case) -> dict[int, np.ndarray]:
    """For each stride, every point's place in `report.PLACES`. The coast moves with the stride."""
    answers = case.answers
    found = {}
    for stride in _STRIDES if answers.lattice else (1,):
        kept = answers.on_stride(stride) if answers.lattice else np.ones(len(answers), bool)
        if kept.any():
            found[stride] = kept.astype(np.uint8)
            if answers.lattice and case.key:
                where = answers.keeping(kept).where
                coast = case.key.coast(
                    answers.lattice.thinned(stride), **where, lakes=case.rules.lakes
                )
                found[stride][kept] += coast
    return found
