"""The public functions. Each imports its workflow when called, so that importing is quick."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from landwater.base.options import PathLike, ProbeOptions, RunOptions, ScoreOptions, takes

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True)
class _OneRun(ScoreOptions):
    run: PathLike


@takes(RunOptions)
def run(options: RunOptions) -> Path:
    """Ask, store, score and draw, and return the run folder. The same call resumes.

    The arguments are the options of `landwater run`.
    """
    from landwater.workflows.request import Request
    from landwater.workflows.run import run

    return run(Request(options))


@takes(_OneRun)
def score(options: _OneRun) -> dict[str, Any]:
    """Score a run folder or a bare file, and return what `landwater score --json` prints.

    The arguments are that command's options. No file is changed.
    """
    from landwater.workflows.score import open_one

    return open_one(Path(options.run), options).scores


def open_run(run: PathLike, *, task: PathLike | None = None) -> "xarray.Dataset":
    """Open a run folder or a bare file on CF `lat` and `lon` coordinates.

    Points that were not asked are NaN. `task` names the task of a bare file, such as `moon`.
    """
    from landwater.workflows.export import open_dataset

    return open_dataset(Path(run), task)


@takes(ProbeOptions)
def probe(options: ProbeOptions) -> dict[str, Any]:
    """Fit a linear map from a model's activations to places' coordinates. The same call resumes.

    The arguments are the options of `landwater probe`. Returns what its `--json` prints, and
    `folder`.
    """
    from landwater.workflows.probe import probe

    found = probe(options)
    return found.scores | {"folder": found.folder}
