"""Rank runs on the points that they share, with paired intervals for their differences."""

import logging
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from landwater.errors import InputError, some
from landwater.scoring import elevation, land
from landwater.scoring.bootstrap import number, summarise
from landwater.scoring.case import Case

log = logging.getLogger("landwater")


def groups(cases: Sequence[Case]) -> list[list[Case]]:
    """Only runs of one task against one truth can be ranked together."""
    found: dict[tuple[str, str | None], list[Case]] = {}
    for case in cases:
        found.setdefault((case.answers.task, case.truth.sha256), []).append(case)
    return list(found.values())


def on_shared_points(cases: Sequence[Case]) -> list[Case]:
    shared = reduce(np.intersect1d, (case.answers.ids for case in cases))
    names = some(case.answers.name for case in cases)
    if not len(shared):
        raise InputError(f"{names} share no point; compare runs whose grids overlap")
    kept = [case.keeping(np.isin(case.answers.ids, shared)) for case in cases]
    if (
        "truth_m" in kept[0].answers
        and np.ptp([case["truth_m"] for case in kept], axis=0).max() > 1
    ):
        raise InputError(f"the truth_m columns of {names} differ; give one --truth for all")
    return kept


def leaderboard(group: Sequence[Case]) -> dict[str, Any]:
    """Best first. `versus_best` is each run minus the best one."""
    cases = on_shared_points(group)
    is_land = cases[0].answers.is_land_water
    scorer = land if is_land else elevation
    ranked_by, also = ("auc_weighted", "accuracy_weighted") if is_land else ("skill", "mae_m")
    measured = [scorer.statistics(case) for case in cases]
    order = np.argsort([-found[ranked_by][0] for found in measured], kind="stable")
    best = order[0]
    rows = []
    for i in order:
        differences = {name: measured[i][name] - measured[best][name] for name in (ranked_by, also)}
        row = {"run": cases[i].answers.name, "readout": cases[i].answers.readout}
        versus = summarise(differences) | _disagreement(cases[i], cases[best])
        rows.append(row | summarise(measured[i]) | {"versus_best": None if i == best else versus})
    notes = [
        f"{case.answers.name}: {note}"
        for case in group
        for note in case.notes()
        if note.startswith(("WARNING", "Partial"))
    ]
    if rows[0][ranked_by] is None:
        notes.append(
            f"The runs are not ranked: {ranked_by} is undefined, as the truth never varies."
        )
    if any(row["readout"] == "votes" for row in rows):
        notes.append("Runs marked votes are at a disadvantage: votes tie, which lowers AUC.")
    if len(_builds(cases)) > 1:
        notes.append(
            "These answers come from unlike builds of llama.cpp. That alone moves log-odds by "
            "tenths, and with them the scores of a model whose answers barely vary."
        )
    if not is_land:
        notes.append("Only the number readout compares with MoonMapBench.")
    # A cell's size and the right band belong to one run, not to the table.
    shown = {
        k: v
        for k, v in scorer.baselines(cases[0]).items()
        if k not in ("cell_average", "right_band")
    }
    return {
        "task": cases[0].answers.task,
        "truth": cases[0].truth.model_dump(),
        "points": len(cases[0].answers),
        "ranked_by": ranked_by,
        "runs": rows,
        "baselines": shown,
        "notes": notes,
    }


def leaderboards(cases: Sequence[Case], *, required: bool = False) -> list[dict[str, Any]]:
    """One for each group that can be ranked, and a warning for each that cannot.

    With `required`, getting none is an error.
    """
    boards, errors = [], []
    for group in groups(cases):
        try:
            boards.append(leaderboard(group))
        except InputError as error:
            errors.append(error)
    if required and not boards:
        raise errors[0]
    for reason in errors:
        log.warning("No leaderboard: %s.", reason)
    return boards


def _builds(cases: Sequence[Case]) -> set[tuple[str, str | None]]:
    stints = (stint for case in cases for stint in (case.answers.record or {}).get("stints", ()))
    machines = (stint["machine"] for stint in stints)
    return {(m["cpu_features"], m["versions"].get("llama-cpp-python")) for m in machines}


def _disagreement(one: Case, other: Case) -> dict[str, float | None]:
    if one.answers.is_land_water:
        return {"flips": number(np.abs(one.says_land - other.says_land).mean())}
    return {"mean_change_m": number(np.abs(one["elevation_m"] - other["elevation_m"]).mean())}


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
