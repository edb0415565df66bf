"""Which runs can be compared, and on which points. A jittered point is paired by its cell."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from landwater.errors import InputError, some
from landwater.scoring.bootstrap import TILE_DEG, tile_of
from landwater.scoring.scored import ScoredRun
from landwater.scoring.task import Task


def groups(runs: Sequence[ScoredRun]) -> list[list[ScoredRun]]:
    """Group the runs by task and truth, since only those can be compared."""
    grouped: dict[tuple[Task, str | None], list[ScoredRun]] = {}
    for run in runs:
        grouped.setdefault((run.task, run.truth.used.sha256), []).append(run)
    return list(grouped.values())


def shared_ids(runs: Sequence[ScoredRun]) -> np.ndarray:
    return reduce(np.intersect1d, (run.answers.ids for run in runs), np.sort(runs[0].answers.ids))


def by_points(group: Sequence[ScoredRun], *, nested: bool = True) -> list[list[ScoredRun]]:
    """Split runs into sets that can be ranked together, largest first, each in the order given.

    A run stays out of a set if they share less than half of the smaller one's points, or if it
    would confine two runs or more to less than half of the tiles that they share without it.
    Without `nested`, they must also share nine tenths of the larger one's points.
    """
    alike: dict[bytes, list[ScoredRun]] = {}
    for run in group:
        alike.setdefault(shared_ids([run]).tobytes(), []).append(run)
    sets: list[list[ScoredRun]] = []
    for runs in sorted(alike.values(), key=lambda runs: (-len(runs), -len(runs[0]))):
        if joined := next((each for each in sets if _can_join(each, runs[0], nested)), None):
            joined += runs
        else:
            sets.append(runs)
    return [[run for run in group if run in each] for each in sorted(sets, key=len, reverse=True)]


def _can_join(members: Sequence[ScoredRun], run: ScoredRun, nested: bool) -> bool:
    before, after = shared_ids(members), shared_ids([*members, run])
    if 2 * len(after) < min(len(before), len(run)):
        return False
    if not nested and len(after) < 0.9 * max(map(len, [*members, run])):
        return False
    tiles, ids = tile_of(**members[0].answers.centres, size_deg=TILE_DEG), members[0].answers.ids
    covered, left = (len(np.unique(tiles[np.isin(ids, each)])) for each in (before, after))
    return len(members) == 1 or 2 * left >= covered


def on_shared_points(runs: Sequence[ScoredRun]) -> tuple[list[ScoredRun], ScoredRun]:
    """The runs with the same points, order, weights and tiles, so that their draws are paired.

    Also the one that sets those and the baselines: the most local, and if possible not jittered.
    """
    shared, names = shared_ids(runs), some(run.name for run in runs)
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
    order = [(not run.answers.region, run.answers.is_jittered, len(run)) for run in runs]
    base = kept[first := order.index(min(order))]
    paired = [replace(run, paired_with=base) for run in kept]
    return paired, paired[first]
