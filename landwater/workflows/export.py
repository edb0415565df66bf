"""A run as an xarray Dataset."""

from pathlib import Path

import xarray as xr

from landwater.store.export import to_dataset
from landwater.workflows.judge import PathLike, open_answers


def open_run(run: PathLike, *, task: str | None = None) -> xr.Dataset:
    """Open a run folder or a bare CSV on CF `lat` and `lon` coordinates.

    Points that were not asked are NaN. `task` names the body of a CSV of heights.
    """
    return to_dataset(open_answers([Path(run)], task)[0])
