"""A run as an xarray Dataset beside its truth, and the way back from one to a scored run."""

import ast
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from landwater.base.options import PathLike, ScoreOptions
from landwater.errors import InputError
from landwater.geo.grid import point_ids, wrap_lon
from landwater.scoring.scored import ScoredRun
from landwater.scoring.task import Task
from landwater.store.answers import Answers
from landwater.store.export import placed, to_dataset
from landwater.store.variables import Variable
from landwater.truth import official
from landwater.workflows.export import exported
from landwater.workflows.score import Scorer, open_single

log = logging.getLogger(__name__)

_OWN_VALUES = (
    "to score values of your own, save one variable and give the file, as in "
    "dataset[{!r}].to_series().dropna().to_csv('mine.csv')"
)


def open_dataset(
    run: Path, task: PathLike | None, truth: PathLike | None, answer_column: str | None = None
) -> xr.Dataset:
    """Open a run. Its truth and weights are coordinates, so arithmetic leaves them alone."""
    options = ScoreOptions(task=task, truth=truth, answer_column=answer_column)
    run_task, answers = open_single(run, options)
    dataset = to_dataset(answers, exported(run_task, answers), run_task.world)
    opened = {"opened_run": run.absolute(), "opened_task": task, "opened_truth": truth}
    dataset.attrs |= {key: _anywhere(value) for key, value in opened.items() if value}
    dataset.attrs |= {"opened_answer_column": answer_column} if answer_column else {}
    if "top_token" in answers:
        codes, literals = pd.factorize(answers["top_token"])
        tokens = np.array([*map(ast.literal_eval, literals), ""], dtype=object)
        top = placed(answers, Variable(codes, {"long_name": "the likeliest first token"}))
        dataset.coords["top_token"] = top.copy(data=tokens[top.fillna(-1).astype(int)])
    try:
        dataset.coords.update(_truth_and_weight(run_task, answers, task, truth))
    except InputError as error:
        if truth:
            raise
        log.warning("%s is opened without its truth: %s.", answers.name, error)
    return dataset


def _anywhere(spec: PathLike) -> str:
    """A name as it is, and a path that holds in any working folder."""
    return str(Path(spec).absolute() if Path(spec).is_file() else spec)


def _truth_and_weight(
    run_task: Task, answers: Answers, task: PathLike | None, truth: PathLike | None
) -> dict[str, xr.Variable]:
    source = answers.record.truth.source if answers.record else "official"
    is_official = source == "official" and not (truth or run_task.own_truth(answers))
    if is_official and official.is_absent(run_task.world):
        raise InputError("it is not downloaded; give truth='official' or truth='builtin'")
    weighable = answers.record or answers.lattice
    options = ScoreOptions(task=task, truth=truth, weights=None if weighable else "equal")
    run = Scorer().score(run_task, answers, options)
    layer = run.layers["truth"]
    attrs: dict[str, object] = {"long_name": f"the truth: {run.truth.used.name}"}
    if kinds := layer.words or layer.scale.kinds:
        attrs["flag_values"] = np.arange(len(kinds), dtype=float)
        attrs["flag_meanings"] = " ".join("_".join(kind.split()) for kind in kinds)
    at_points = {"truth": Variable(layer.values, attrs)}
    if weighable:
        at_points["weight"] = Variable.of(run.weights, f"the point's weight ({run.weighting})")
    place = pd.Index(run.answers.ids).get_indexer(answers.ids)  # -1 outside the truth.
    variables = {
        name: placed(answers, Variable(np.append(each.values, np.nan)[place], each.attrs))
        for name, each in at_points.items()
    }
    # xarray's `weighted` refuses NaN.
    return {name: each.fillna(0) if name == "weight" else each for name, each in variables.items()}


def open_scored_dataset(dataset: object, options: ScoreOptions) -> ScoredRun:
    """Score the run behind a Dataset at its remaining points. Changed values are refused."""
    if not isinstance(dataset, xr.Dataset) or "opened_run" not in dataset.attrs:
        raise InputError(
            f"run is neither a path nor a Dataset from open_run; {_OWN_VALUES.format('p_land')}"
        )
    opened = {key: dataset.attrs.get(f"opened_{key}") for key in ("task", "truth", "answer_column")}
    options = ScoreOptions.of(opened | options.given)
    task, answers = open_single(Path(dataset.attrs["opened_run"]), options)
    stored = {
        name: variable for name, variable in task.variables(answers).items() if name in dataset
    }
    advice = _OWN_VALUES.format(task.column)
    if not (first := next((name for name, variable in stored.items() if not variable.along), None)):
        raise InputError(f"this Dataset holds none of the answers of {answers.name}; {advice}")
    held = dataset[first].notnull()

    def at_points(name: str) -> np.ndarray:
        return dataset[name].broadcast_like(held).transpose(*held.dims, ...).values[held.values]

    ids = point_ids(lat=at_points("lat"), lon=wrap_lon(at_points("lon")))
    place = pd.Index(answers.ids).get_indexer(ids)
    if not len(place) or (place < 0).any() or len(set(place)) < len(place):
        raise InputError(
            f"this Dataset's points are none, repeated or not those of {answers.name}; {advice}"
        )
    for name, variable in stored.items():
        if not np.array_equal(at_points(name), variable.values[place], equal_nan=True):
            raise InputError(f"this Dataset's {name} is not that of {answers.name}; {advice}")
    lat, lon = (each.values.ravel() for each in xr.broadcast(dataset["lat"], dataset["lon"]))
    if len(failed := answers.failed) and answers.lattice:
        failed = failed[np.isin(replace(answers, table=failed).ids, point_ids(lat=lat, lon=lon))]
    return Scorer().score(task, replace(answers.keeping(np.sort(place)), failed=failed), options)
