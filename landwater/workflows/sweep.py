"""Make, or forecast, the runs of a sweep file."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from landwater.asking.local import LocalAsker
from landwater.base.options import ScoreOptions
from landwater.errors import LandwaterError
from landwater.scoring.leaderboard import Leaderboard, leaderboards
from landwater.store.read import missing_points
from landwater.store.record import ANSWERS, RECORD, read_record
from landwater.truth.choose import NAMED
from landwater.workflows.points import choose_points
from landwater.workflows.run import run
from landwater.workflows.score import open_scored
from landwater.workflows.spec import RunSpec
from landwater.workflows.sweep_file import Planned

log = logging.getLogger("landwater")

_MOST_COUNTED = 1000  # Prompts of one run that a dry run tokenizes.
_CHARACTERS_PER_TOKEN = 3  # For a model that is not here to tokenize with.


def sweep(runs: Sequence[Planned], out: Path) -> tuple[list[Path], list[str]]:
    """The folders of the runs that are finished, and why each of the others failed."""
    finished, failures = [], []
    for number, planned in enumerate(runs, 1):
        spec, name = planned.spec, planned.spec.options.model
        try:
            name = planned.name
            spec.folder = out / name
            log.info("Run %d of %d: %s", number, len(runs), name)
            run(spec, finished=_needs_no_download(spec))
            finished.append(spec.folder)
        except (LandwaterError, OSError) as error:
            failures.append(f"{name}: {error}")
            log.warning("Failed: %s", failures[-1])
    return finished, failures


def _needs_no_download(spec: RunSpec) -> bool:
    """Whether the weights are absent, and the folder seems to hold all of this run's answers.

    Weights that are here are checked against the record, but others are not fetched for that.
    """
    if not isinstance(asker := spec.asker, LocalAsker) or asker.download_bytes == 0:
        return False
    if not all((spec.folder / name).exists() for name in (RECORD, ANSWERS)):
        return False
    record = read_record(spec.folder)
    exact = not record.self_check or record.self_check.passed
    return record.finished and exact and asker.would_repeat(record)


def ranked(folders: Sequence[Path]) -> list[Leaderboard]:
    """Each grid has its own tables, so that no run is scored on fewer points than it has."""
    runs = open_scored(folders, ScoreOptions())
    grids = dict.fromkeys(each.answers.lattice for each in runs)
    on_each = ([each for each in runs if each.answers.lattice == grid] for grid in grids)
    return [board for some in on_each for board in leaderboards(some)]


def forecast(runs: Sequence[Planned], out: Path) -> Iterator[dict[str, Any]]:
    """What each run would ask and download. Nothing is fetched or written."""
    counted = set()
    for planned in runs:
        spec, model = planned.spec, planned.spec.options.model
        try:
            spec.folder = out / planned.name
            row = _work(spec)
        except LandwaterError as error:
            yield {"run": model, "error": str(error)}
            continue
        if fetches := bool(row["points"]) and model not in counted:
            counted.add(model)
        size = spec.asker.download_bytes if fetches else 0
        yield {"run": planned.name, **row, "download_bytes": size}


def _work(spec: RunSpec) -> dict[str, Any]:
    truth = spec.task.open_truth("builtin" if spec.truth in NAMED else spec.truth)
    grid = spec.grid_for(truth)
    points = choose_points(grid, spec.task, truth, spec.options.at)
    left = missing_points(spec.folder, points)
    sample, asker = points.keeping(left).spread(_MOST_COUNTED), spec.asker
    if exact := isinstance(asker, LocalAsker) and asker.download_bytes == 0:
        tokens = asker.count_tokens(sample)
    else:
        tokens = (
            sum(spec.question.characters_at(point) for point in sample) // _CHARACTERS_PER_TOKEN
        )
    return {
        "points": len(left),
        "prompt_tokens": round(tokens * len(left) / (len(sample) or 1)),
        "estimated": len(sample) < len(left) or (bool(sample) and not exact),
    }
