"""Gather what the HTML report shows, and write it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from landwater.base.files import write_text
from landwater.base.options import ScoreOptions
from landwater.base.outputs import staging
from landwater.errors import InputError
from landwater.figures import report
from landwater.questions.land_water import LAND_WATER
from landwater.scoring.leaderboard import leaderboards
from landwater.scoring.scored import ScoredRun
from landwater.scoring.task import Task
from landwater.store.answers import Answers
from landwater.workflows.score import Scorer, open_answers

MAX_POINTS = 1_500_000
_STRIDES = (2, 3, 4, 5, 6, 8, 10)
_FEWEST_POINTS = 8  # At a stride.


def write_report(
    paths: Sequence[Path], options: ScoreOptions, out: Path, *, overwrite: bool = False
) -> None:
    opened, scorer = open_answers(paths, options), Scorer()
    wholes = [scorer.score(task, answers, options) for task, answers in opened]
    if (points := sum(map(len, wholes))) > MAX_POINTS:
        raise InputError(
            f"{points:,} points are too many for one page; report on {MAX_POINTS:,} at most"
        )
    runs = [
        [whole, *_thinned(scorer, *source, options)]
        for whole, source in zip(wholes, opened, strict=True)
    ]
    boards = leaderboards(wholes, nested=False)  # So that a run's rank and card show one score.
    boards.sort(key=lambda b: (b.task.name != LAND_WATER, b.scores["uneven"], -b.scores["points"]))
    with staging(out.parent, overwrite=overwrite, redraw=True) as staged:
        write_text(staged / out.name, report.render(runs, boards))


def _thinned(
    scorer: Scorer, task: Task, answers: Answers, options: ScoreOptions
) -> Iterator[ScoredRun]:
    """The run at each stride that `score --stride` would accept."""
    for stride in _STRIDES:
        with suppress(InputError):
            run = scorer.score(task, answers, replace(options, stride=stride))
            if len(run) >= _FEWEST_POINTS:
                yield run
