"""Make, or forecast, the runs of a sweep file."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from landwater.base.options import RunOptions, ScoreOptions
from landwater.errors import LandwaterError
from landwater.scoring.leaderboard import Leaderboard, leaderboards
from landwater.store.read import read_rows
from landwater.store.record import ANSWERS, RECORD, read_record
from landwater.truth.choose import NAMED
from landwater.workflows.points import choose_points
from landwater.workflows.request import Request
from landwater.workflows.run import rescore, run
from landwater.workflows.score import open_scored
from landwater.workflows.sweep_file import Planned

log = logging.getLogger("landwater")

_MOST_COUNTED = 1000  # Prompts of one run that a dry run tokenizes.
_CHARACTERS_PER_TOKEN = 3  # For a model that is not here to tokenize with.


def _placed(planned: Planned, out: Path) -> Request:
    request = planned.request
    request.options = RunOptions.of(request.options.given | {"out": out / planned.name})
    return request


def sweep(runs: Sequence[Planned], out: Path) -> tuple[list[Path], list[str]]:
    """The folders of the runs that are finished, and why each of the others failed."""
    finished, failures = [], []
    for number, planned in enumerate(runs, 1):
        name = planned.request.options.model
        try:
            request, name = _placed(planned, out), planned.name
            log.info("Run %d of %d: %s", number, len(runs), name)
            # Weights that are here are checked against the record; others aren't fetched for that.
            if request.backend.download_bytes != 0 and _is_finished(request):
                rescore(request)
            else:
                run(request)
            finished.append(request.folder)
        except (LandwaterError, OSError) as error:
            failures.append(f"{name}: {error}")
            log.warning("Failed: %s", failures[-1])
    return finished, failures


def _is_finished(request: Request) -> bool:
    """Whether the folder holds all of this run's answers, as far as can be told without weights."""
    if not all((request.folder / name).exists() for name in (RECORD, ANSWERS)):
        return False
    record = read_record(request.folder)
    exact = not record.self_check or record.self_check.passed
    return record.finished and exact and request.backend.would_repeat(request.question, record)


def ranked(folders: Sequence[Path]) -> list[Leaderboard]:
    """Each grid has its own tables, so that no run is scored on fewer points than it has."""
    runs = open_scored(folders, ScoreOptions())
    grids = dict.fromkeys(each.answers.lattice for each in runs)
    on_each = ([each for each in runs if each.answers.lattice == grid] for grid in grids)
    return [board for own in on_each for board in leaderboards(own)]


def forecast(runs: Sequence[Planned], out: Path) -> Iterator[dict[str, Any]]:
    """What each run would ask and download. Nothing is fetched or written."""
    counted = set()
    for planned in runs:
        model = planned.request.options.model
        try:
            row = _work(request := _placed(planned, out))
        except LandwaterError as error:
            yield {"run": model, "error": str(error)}
            continue
        if fetches := bool(row["points"]) and model not in counted:
            counted.add(model)
        size = request.backend.download_bytes if fetches else 0
        yield {"run": planned.name, **row, "download_bytes": size}


def _work(request: Request) -> dict[str, Any]:
    truth = request.task.open_truth("builtin" if request.truth in NAMED else request.truth)
    grid = request.grid_for(truth)
    points = choose_points(grid, request.task, truth, request.options.at)
    left = np.arange(len(points))
    if (request.folder / RECORD).exists():
        left = np.setdiff1d(left, read_rows(request.folder, read_record(request.folder)).index)
    sample = points.keeping(left).spread(_MOST_COUNTED)
    if exact := request.backend.counts_exactly:
        tokens = request.backend.count_tokens(request.question, sample)
    else:
        messages = map(request.question.message_at, sample)
        tokens = sum(map(len, messages)) // _CHARACTERS_PER_TOKEN
    return {
        "points": len(left),
        "prompt_tokens": round(tokens * len(left) / (len(sample) or 1)),
        "estimated": len(sample) < len(left) or (bool(sample) and not exact),
    }
