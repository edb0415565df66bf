"""Rank runs on the points that they share, with paired intervals for their differences."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from landwater.errors import Caveat, InputError, some
from landwater.scoring.bootstrap import number, summarise
from landwater.scoring.metrics import Scores
from landwater.scoring.scored import ScoredRun
from landwater.scoring.task import Task, baseline_values

log = logging.getLogger("landwater")


@dataclass(frozen=True)
class Leaderboard:
    task: Task
    scores: Scores  # What `compare --json` prints.


def groups(runs: Sequence[ScoredRun]) -> list[list[ScoredRun]]:
    """Only runs of one task against one truth can be ranked together."""
    found: dict[tuple[Task, str | None], list[ScoredRun]] = {}
    for run in runs:
        found.setdefault((run.task, run.truth.used.sha256), []).append(run)
    return list(found.values())


def on_shared_points(runs: Sequence[ScoredRun]) -> list[ScoredRun]:
    """In one order. A jittered point is paired by its cell."""
    shared = reduce(np.intersect1d, (run.answers.ids for run in runs))
    names = some(run.name for run in runs)
    if not len(shared):
        raise InputError(f"{names} share no point; compare runs whose grids overlap")
    kept = [
        run.keeping(np.intersect1d(run.answers.ids, shared, return_indices=True)[1]) for run in runs
    ]
    if (
        kept[0].truth.used.source == "column"
        and np.ptp([run.layers["truth"].values for run in kept], axis=0).max() > 1
    ):
        raise InputError(f"the truth columns of {names} differ; give one --truth for all")
    return kept


def leaderboard(group: Sequence[ScoredRun]) -> Leaderboard:
    """Best first. `versus_best` is each run minus the best one."""
    runs, task = on_shared_points(group), group[0].task
    first = task.metrics[0]
    sign = 1 if first.lower_is_better else -1
    order = np.argsort([sign * run.statistics[first.key][0] for run in runs], kind="stable")
    ranked = [runs[i] for i in order]
    rows = [
        {"run": run.name, "readout": run.answers.readout}
        | summarise(run.statistics)
        | {"versus_best": None if run is ranked[0] else _versus(run, ranked[0])}
        for run in ranked
    ]
    notes = [
        f"{run.name}: {note}" for run in group for note in run.notes() if isinstance(note, Caveat)
    ]
    if rows[0][first.key] is None:
        notes.append(
            f"The runs are not ranked: {first.key} is undefined, as the truth never varies."
        )
    if len(_builds(runs)) > 1:
        notes.append(
            "These answers come from unlike builds of llama.cpp. That alone moves log-odds by "
            "tenths, and with them the scores of a model whose answers barely vary."
        )
    baselines = baseline_values(runs[0]).items()
    scores = {
        "task": task.name,
        "truth": runs[0].truth.used.model_dump(),
        "points": len(runs[0]),
        "weights": runs[0].weighting,
        "ranked_by": first.key,
        "runs": rows,
        "baselines": {name: found for name, found in baselines if not task.baselines[name].ceiling},
        "notes": notes + task.ranking_notes(runs),
    }
    return Leaderboard(task, scores)


def _versus(run: ScoredRun, best: ScoredRun) -> Scores:
    task = run.task
    gaps = {m.key: run.statistics[m.key] - best.statistics[m.key] for m in task.metrics[:2]}
    return summarise(gaps) | {task.change.key: number(task.differences(run, best).mean())}


def leaderboards(runs: Sequence[ScoredRun], *, required: bool = False) -> list[Leaderboard]:
    """One for each group that can be ranked, and a warning for each that cannot.

    With `required`, getting none is an error.
    """
    boards, errors = [], []
    for group in groups(runs):
        try:
            boards.append(leaderboard(group))
        except InputError as error:
            errors.append(error)
    if required and not boards:
        raise errors[0]
    for reason in errors:
        log.warning("No leaderboard: %s.", reason)
    return boards


def _builds(runs: Sequence[ScoredRun]) -> set[tuple[str, str | None]]:
    records = (run.answers.record for run in runs if run.answers.record)
    return {machine.build for record in records for machine in record.machines}


def flat_rows(board: dict[str, Any]) -> list[dict[str, Any]]:
    """One row a run, with `_low` and `_high` columns for the intervals."""

    def flat(found: dict[str, Any], suffix: str = "") -> dict[str, Any]:
        row = {}
        for key, value in found.items():
            if key not in ("intervals", "versus_best"):
                row[key + suffix] = value
                if ends := found["intervals"].get(key):
                    row |= {f"{key}{suffix}_low": ends[0], f"{key}{suffix}_high": ends[1]}
        return row

    table = {"task": board["task"], "truth": board["truth"]["name"], "points": board["points"]}
    return [
        table | flat(run) | flat(run["versus_best"] or {}, "_versus_best") for run in board["runs"]
    ]
