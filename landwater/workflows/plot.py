"""Draw every figure that applies to some runs, into one folder."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from landwater.errors import InputError, require_choice
from landwater.figures import charts, maps, style
from landwater.scoring import leaderboard
from landwater.scoring.case import Case
from landwater.scoring.quadrants import quadrants
from landwater.workflows.judge import score_case

MAX_RUNS = 40


def plot(cases: Sequence[Case], out: Path, kind: str) -> Iterator[Path]:
    """Yields each file as it is written."""
    require_choice("format", kind, style.FORMATS)
    if len(cases) > MAX_RUNS:
        raise InputError(f"{len(cases)} runs do not fit one gallery; plot at most {MAX_RUNS}")
    taken: set[str] = set()
    for group in leaderboard.groups(cases):
        for name, figure in _figures(group):
            stem = re.sub(r"[^\w.]+", "-", name).strip("-.")
            while stem.lower() in taken:
                stem += "_"
            taken.add(stem.lower())
            style.save(figure, out / f"{stem}.{kind}")
            yield out / f"{stem}.{kind}"


def _figures(group: Sequence[Case]) -> Iterator[tuple[str, style.Figure]]:
    scores = list(map(score_case, group))
    for case, score in zip(group, scores, strict=True):
        name = case.answers.name
        yield f"{name}-map", maps.answers(case, score)
        yield f"{name}-errors", maps.errors(case, score)
        yield f"{name}-quadrants", charts.quadrant_bars(quadrants(case))
        if case.answers.readout == "bands":
            yield f"{name}-uncertainty", maps.uncertainty(case, score)
    task = group[0].answers.task
    yield f"{task}-gallery", maps.gallery(group, scores)
    if group[0].answers.is_land_water:
        yield f"{task}-roc-calibration", charts.curves(group, scores)
    for board in leaderboard.leaderboards(group):
        yield f"{task}-leaderboard", charts.leaderboard(board)
