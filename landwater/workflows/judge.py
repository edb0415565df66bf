"""Open runs and CSVs, join them to their truth, and score them. No model is involved."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from landwater.errors import InputError, require_choice
from landwater.geo.grid import BODIES, FINEST_STEP_DEG, LAND_WATER, Grid
from landwater.geo.lattice import Lattice
from landwater.scoring import elevation, land
from landwater.scoring.case import Case, Rules
from landwater.store.answers import UNKNOWN_BODY, Answers
from landwater.store.bare import read_bare_csv
from landwater.store.read import read_run
from landwater.store.record import RECORD, TruthUsed, read_record
from landwater.truth.choose import Truth, open_truth, reopen_truth
from landwater.truth.earth import LAKE, EarthKey
from landwater.truth.surface import Surface

PathLike = str | os.PathLike[str]
_BASELINE_GRID = Grid(step_deg=2)  # Fitted on a run's own few points, a baseline would leak.
_OWN_COLUMN = TruthUsed(source="column", name="the file's own truth_m")


def open_answers(paths: Sequence[Path], task: str | None = None) -> list[Answers]:
    """`task` names the body of any CSV of heights."""
    found = []
    paths = list({path.resolve(): path for path in paths}.values())
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist; give a run folder or a CSV of answers")
        found.append(read_run(path) if path.is_dir() else read_bare_csv(path))
    if task is not None:
        require_choice("task", task, [LAND_WATER, *BODIES])
        if task in BODIES:
            found = [replace(a, task=task) if a.task == UNKNOWN_BODY else a for a in found]
        if all(answers.task != task for answers in found):
            raise InputError(f"{paths[0]} holds {found[0].task} answers, not {task}; drop --task")
    times = Counter(answers.name for answers in found)
    return [
        replace(answers, name="/".join(path.resolve().parts[-_depth(path, paths) :]))
        if times[answers.name] > 1
        else answers
        for answers, path in zip(found, paths, strict=True)
    ]


def _depth(path: Path, paths: Sequence[Path]) -> int:
    """How many of its last parts tell `path` from the others."""
    own, all_parts = path.resolve().parts, [other.resolve().parts for other in paths]
    return next(
        (n for n in range(2, len(own)) if [p[-n:] for p in all_parts].count(own[-n:]) == 1),
        len(own),
    )


def stored_land_runs(folder: Path) -> list[Path]:
    found = [path.parent for path in sorted(folder.rglob(RECORD))]
    if runs := [run for run in found if read_record(run).question.task == LAND_WATER]:
        return runs
    raise InputError(f"there is no land and water run under {folder}/; name a run or a CSV")


def open_cases(paths: Sequence[Path], rules: Rules) -> list[Case]:
    judge = Judge()
    return [judge.case(answers, rules) for answers in open_answers(paths, rules.task)]


class Judge:
    """Joins answers to their truth, opening each truth once."""

    def __init__(self) -> None:
        self._open, self._reopen = cache(open_truth), cache(reopen_truth)
        self._backdrop = cache(_backdrop)

    def _truth(self, answers: Answers, spec: str | None) -> Truth | None:
        if spec is None and answers.record:
            return self._reopen(answers.task, TruthUsed(**answers.record["truth"]))
        if spec is None and "truth_m" in answers:
            return None
        return self._open(answers.task, spec)

    def case(self, answers: Answers, rules: Rules) -> Case:
        if answers.lattice is None and rules.weights is None:
            raise InputError(
                f"{answers.name} is on no grid of {FINEST_STEP_DEG}° or coarser, "
                "so say how to weight "
                "its points: --weights equal if they are spread evenly over the sphere, "
                "--weights cos-lat if evenly in latitude and longitude"
            )
        answers = answers.thinned(rules.stride)
        if (truth := self._truth(answers, rules.truth)) is None:
            return Case(answers, _OWN_COLUMN, rules, None)
        if isinstance(truth.reader, EarthKey):
            columns = _land_columns(truth.reader, answers, rules.lakes)
        else:
            columns = _height_columns(truth.reader, answers)
        answers = replace(answers, table=answers.table.assign(**columns))
        key = truth.reader if isinstance(truth.reader, EarthKey) else None
        return Case(answers, truth.used, rules, self._backdrop(truth.reader, rules.lakes), key)


def _land_columns(key: EarthKey, answers: Answers, lakes: str) -> dict[str, np.ndarray]:
    whole = {"lat": _BASELINE_GRID.lat, "lon": _BASELINE_GRID.lon}
    columns = {
        "land": key.land(**answers.where, lakes=lakes),
        "lake": key.classes(**answers.where) == LAKE,
        **land.fit_baselines(key.land(**whole, lakes=lakes), whole, **answers.where),
    }
    if answers.lattice:
        columns["coast"] = key.coast(answers.lattice, **answers.where, lakes=lakes)
    return columns


def _height_columns(surface: Surface, answers: Answers) -> dict[str, np.ndarray]:
    whole = Lattice.of_grid(_BASELINE_GRID)
    columns = {"truth_m": surface.heights_m(**answers.where)}
    rows = np.ma.masked_invalid(surface.image_m(lat=whole.lat, lon=whole.lon)).mean(axis=1)
    columns["by_latitude"] = land.by_row(rows.filled(np.nan), answers["lat"])
    if answers.lattice:
        means = surface.raster.cell_means(answers.lattice)
        columns["cell_mean_m"] = means[answers.lattice.cells(**answers.where)]
    return columns


def _backdrop(reader: EarthKey | Surface, lakes: str) -> Callable[[], np.ndarray]:
    @cache
    def image() -> np.ndarray:
        if isinstance(reader, EarthKey):
            fine = Lattice.of_grid(Grid(step_deg=0.25))
            return reader.land(lat=fine.lat[:, None], lon=fine.lon[None, :], lakes=lakes)
        fine = Lattice.of_grid(Grid(step_deg=0.5))
        return reader.image_m(lat=fine.lat, lon=fine.lon)

    return image


def score_case(case: Case) -> dict[str, Any]:
    return (land if case.answers.is_land_water else elevation).score(case)


def score(
    run: PathLike,
    *,
    task: str | None = None,
    truth: PathLike | None = None,
    threshold: float = 0.5,
    lakes: str = "land",
    stride: int = 1,
    weights: str | None = None,
) -> dict[str, Any]:
    """Score a run folder or a bare CSV, and return what `landwater score --json` prints.

    The arguments are that command's options. No file is changed.
    """
    truth = None if truth is None else os.fspath(truth)
    rules = Rules.of(
        {"task": task, "truth": truth, "threshold": threshold, "lakes": lakes}
        | {"stride": stride, "weights": weights}
    )
    return score_case(open_cases([Path(run)], rules)[0])
