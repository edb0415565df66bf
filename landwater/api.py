"""The public functions. Each imports its workflow when called, so that importing is quick."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from landwater.base.keywords import takes
from landwater.base.options import (
    CompareOptions,
    PathLike,
    PlotOptions,
    ProbeOptions,
    RunOptions,
    ScoreOptions,
    VerifyOptions,
)
from landwater.errors import InputError

if TYPE_CHECKING:
    from xarray import Dataset
else:
    Dataset = Any  # `score` checks it, once xarray is loaded.


@dataclass(frozen=True)
class _Score(ScoreOptions):
    run: PathLike | Dataset


@dataclass(frozen=True)
class _Runs:
    runs: PathLike | Sequence[PathLike]

    @property
    def paths(self) -> list[Path]:
        if not (runs := self.runs):
            raise InputError("no run is given; give a run's path, or a list of them")
        return [Path(runs)] if isinstance(runs, str | os.PathLike) else list(map(Path, runs))


@dataclass(frozen=True)
class _Compare(_Runs, CompareOptions): ...


@dataclass(frozen=True)
class _Plot(_Runs, PlotOptions): ...


@dataclass(frozen=True)
class _Verify(_Runs, VerifyOptions): ...


@takes(RunOptions)
def run(options: RunOptions) -> Path:
    """Ask, store, score and draw, and return the run folder. The same call resumes.

    The arguments are the options of `landwater run`.
    """
    from landwater.workflows.run import run
    from landwater.workflows.spec import RunSpec

    return run(RunSpec(options))


@takes(_Score)
def score(options: _Score) -> dict[str, Any]:
    """Score a run folder, an answers file, or all or part of a Dataset from `open_run`.

    Takes the options of `landwater score`, and returns what `--json` prints. No file is changed.
    """
    from landwater.workflows.score import open_one

    if isinstance(options.run, str | os.PathLike):
        return open_one(Path(options.run), options.scoring).scores
    from landwater.workflows.dataset import open_scored_dataset

    return open_scored_dataset(options.run, options.scoring).scores


def open_run(
    run: PathLike,
    *,
    task: PathLike | None = None,
    truth: PathLike | None = None,
    answer_column: str | None = None,
) -> "Dataset":
    """Open a run folder or an answers file as an xarray Dataset on CF `lat` and `lon` coordinates.

    The answers are its variables, NaN where not asked. `truth`, `weight` and `top_token` are
    coordinates. The keywords are as for `score`.
    """
    from landwater.workflows.dataset import open_dataset

    return open_dataset(Path(run), task, truth, answer_column)


@takes(_Compare)
def compare(options: _Compare) -> list[dict[str, Any]]:
    """Rank runs. Takes the options of `landwater compare`, and returns what `--json` prints."""
    from landwater.workflows.compare import compare

    return [board.scores for board in compare(options.paths, options)]


@takes(_Plot)
def plot(options: _Plot) -> list[Path]:
    """Draw figures. Takes the options of `landwater plot`, and returns the files written."""
    from landwater.workflows.plot import plot

    return plot(options.paths, options)


@takes(_Verify)
def verify(options: _Verify) -> list[dict[str, Any]]:
    """Audit runs. Takes the options of `landwater verify`, and returns what `--json` prints.

    A run that fails raises nothing: its `passed` is False.
    """
    from landwater.audit.verify import verify

    return verify(options.paths, options)


@takes(ProbeOptions)
def probe(options: ProbeOptions) -> dict[str, Any]:
    """Fit a linear map from a model's activations to places' coordinates, or to a `task`'s truth.

    The arguments are the options of `landwater probe`. Returns what its `--json` prints, and
    `folder`. The same call resumes.
    """
    from landwater.workflows.probe import probe

    result = probe(options)
    return result.scores | {"folder": result.folder}
