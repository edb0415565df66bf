"""A run as an xarray Dataset, or as a georeferenced file."""

import re
from pathlib import Path

import xarray as xr

from landwater.base.options import PathLike
from landwater.scoring.task import Task
from landwater.store import export as formats
from landwater.store.answers import Answers
from landwater.workflows.score import open_answers, require_one


def _open(run: Path, task: PathLike | None) -> tuple[Task, Answers]:
    found = open_answers([run], task)
    require_one(run, [answers.name for _, answers in found])
    return found[0]


def open_dataset(run: Path, task: PathLike | None) -> xr.Dataset:
    own, answers = _open(run, task)
    return formats.to_dataset(answers, own.variables(answers), own.world)


def export(run: Path, task: PathLike | None, out: Path | None) -> Path:
    own, answers = _open(run, task)
    out = out or Path(re.sub(r"[/\\:]", "-", answers.name) + ".nc")
    formats.export(answers, own.variables(answers), own.world, out)
    return out
