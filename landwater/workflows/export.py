"""A run as an xarray Dataset, or as a georeferenced file."""

from pathlib import Path

import xarray as xr

from landwater.base.options import PathLike
from landwater.store import export as formats
from landwater.workflows.score import open_answers


def open_dataset(run: Path, task: PathLike | None) -> xr.Dataset:
    [(own, answers)] = open_answers([run], task)
    return formats.to_dataset(answers, own.variables(answers), own.world)


def export(run: Path, task: PathLike | None, out: Path | None) -> Path:
    [(own, answers)] = open_answers([run], task)
    out = out or Path(f"{answers.name}.nc")
    formats.export(answers, own.variables(answers), own.world, out)
    return out
