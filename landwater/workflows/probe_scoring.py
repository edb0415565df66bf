"""Open a task's probe, and join its spoken answers and predictions to the truth, with no model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.base.options import PathLike, ScoreOptions
from landwater.errors import InputError
from landwater.probes.task_probe import FITS, TaskProbe, prediction_columns
from landwater.scoring.scored import ScoredRun
from landwater.store.columns import read_columns, stored_points
from landwater.store.read import unread_answers
from landwater.store.record import ANSWERS, PREDICTIONS, SPOKEN, TaskProbeRecord, read_record_as
from landwater.workflows.score import Scorer, open_single


def open_spoken(
    folder: Path, record: TaskProbeRecord, truth: PathLike | None = None
) -> tuple[ScoredRun, ScoredRun]:
    """Return the spoken answers, and the same run with the truth at every point but no answers."""
    path, scorer, options = folder / SPOKEN, Scorer(), ScoreOptions(truth=truth)
    if not path.is_dir():
        raise InputError(f"{path} is missing; restore it, or repeat the probe with --model")
    task, answers = open_single(path, options)
    asked = answers.record
    assert asked
    if asked.sha256.get(ANSWERS) != record.answers_sha256 or asked.model != record.model:
        raise InputError(f"{path} is not the run that was probed; restore it")
    blank = unread_answers(asked.grid, stored_points(path, asked))
    blank = replace(blank, name=answers.name, record=asked, folder=path)
    return scorer.score(task, answers, options), scorer.score(task, blank, options)


def open_task_probe(folder: Path, truth_file: PathLike | None = None) -> TaskProbe:
    record, path = read_record_as(TaskProbeRecord, folder), folder / PREDICTIONS
    if not record.fitting:
        raise InputError(f"{folder} is not finished; repeat its `landwater probe` command")
    spoken, truth = open_spoken(folder, record, truth_file)
    if truth.truth.used.sha256 != record.fitting.truth:
        raise InputError(f"{folder} was not fitted to {truth.truth.used.name}; give its own truth")
    table, where = pd.DataFrame(read_columns(path)), truth.answers.where
    columns = [*where, "fold", *(name for fit in FITS for name in prediction_columns(truth, fit))]
    whole = list(table) == columns and np.isfinite(table.to_numpy(float)).all()
    if not (whole and all(np.array_equal(table[axis], where[axis]) for axis in where)):
        raise InputError(f"{path} does not hold a prediction for each point in turn; restore it")
    return TaskProbe(folder, record.fitting, table, spoken, truth)
