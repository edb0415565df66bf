"""Many runs from one TOML file: every model, with every question, on every grid."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from landwater.backends.base import Cache
from landwater.base.options import RunOptions
from landwater.base.settings import Settings, read_toml
from landwater.errors import InputError, LandwaterError
from landwater.models.catalog import catalog
from landwater.questions.land_water import LAND_WATER
from landwater.store.read import read_rows
from landwater.store.record import MAP, RECORD, read_record
from landwater.tasks.choose import choose_task, is_task_file
from landwater.truth.choose import NAMED
from landwater.workflows.points import choose_points, with_truths_points
from landwater.workflows.request import Request
from landwater.workflows.run import run

log = logging.getLogger("landwater")

MAX_RUNS = 1000
_CHARACTERS_PER_TOKEN = 3  # For a model that is not here to tokenize with.


class _Grid(Settings):
    step: float = 2
    stride: int | None = None
    points: int | None = None
    seed: int | None = None


class _Config(Settings):
    models: list[str] = Field(min_length=1)
    tasks: list[str] = Field(default=[LAND_WATER], min_length=1)
    phrasings: list[str] = Field(default=["hemisphere"], min_length=1)
    readouts: list[str] = Field(default=["bands"], min_length=1)
    grids: list[_Grid] = Field(default=[_Grid()], min_length=1)
    truth: str | None = None


def read_sweep(path: Path, options: dict[str, Any]) -> list[Request]:
    """`options` are those of `landwater run` that hold for every run, and beat the file's.

    Files are found from the config's folder. Each model's runs are together, so it loads once.
    """
    config = _Config.of(read_toml(path), str(path))

    def located(name: str) -> str:
        return str(path.parent / Path(name).expanduser())

    models = [
        m if m.lower() in catalog() or m.startswith("hf:") else located(m) for m in config.models
    ]
    questions: list[dict[str, str]] = []
    for task in config.tasks:
        if is_task_file(task):
            questions.append({"task": located(task)})
            continue
        own = choose_task(task).task.readouts
        readouts = [{"readout": name} for name in config.readouts] if own else [{}]
        questions += [
            {"task": task, "phrasing": phrasing} | readout
            for phrasing, readout in product(config.phrasings, readouts)
        ]
    if (count := len(models) * len(questions) * len(config.grids)) > MAX_RUNS:
        raise InputError(f"{path} lists {count:,} runs; split it into sweeps of {MAX_RUNS:,}")
    truth = config.truth
    truth = truth if truth in NAMED else located(str(truth))
    shared = options | {"truth": options.get("truth") or truth}
    cache = Cache()
    requests = [
        Request(RunOptions.of({"model": model} | question | grid.model_dump() | shared), cache)
        for model, question, grid in product(models, questions, config.grids)
    ]
    runs = Counter(
        (
            str(r.options.model),
            r.question.task,
            r.question.readout_name,
            r.question.name,
            r.grid.label,
        )
        for r in requests
    )
    if (first := runs.most_common(1)[0])[1] > 1:
        raise InputError(f"{path} lists the run {' '.join(first[0])} twice; remove or rename one")
    return requests


def _place(request: Request, out: Path) -> None:
    request.options = replace(request.options, out=out / request.name)


def sweep(requests: Sequence[Request], out: Path) -> tuple[list[Path], list[str]]:
    """The folders of the runs that are finished, and why each of the others failed."""
    finished, failures = [], []
    for number, request in enumerate(requests, 1):
        name = request.options.model
        try:
            _place(request, out)
            name = request.name
            log.info("Run %d of %d: %s", number, len(requests), name)
            # Weights that are here are checked against the record; others aren't fetched for that.
            if request.backend.download_bytes == 0 or not _is_finished(request):
                run(request)
            finished.append(request.folder)
        except (LandwaterError, OSError) as error:
            failures.append(f"{name}: {error}")
            log.warning("Failed: %s", failures[-1])
    return finished, failures


def _is_finished(request: Request) -> bool:
    if not (request.folder / RECORD).exists():
        return False
    record = read_record(request.folder)
    return MAP in record.sha256 and record.question == request.question


def forecast(requests: Sequence[Request], out: Path) -> Iterator[dict[str, Any]]:
    """What each run would ask and download. Nothing is fetched or written."""
    counted = set()
    for request in requests:
        model = request.options.model
        try:
            _place(request, out)
            row = _work(request)
        except LandwaterError as error:
            yield {"run": model, "error": str(error)}
            continue
        if fetches := bool(row["points"]) and model not in counted:
            counted.add(model)
        size = request.backend.download_bytes if fetches else 0
        yield {"run": request.name, **row, "download_bytes": size}


def _work(request: Request) -> dict[str, Any]:
    truth = request.task.open_truth("builtin" if request.truth in NAMED else request.truth)
    grid = with_truths_points(request.grid, truth)
    points = choose_points(grid, request.task, truth, request.options.at)
    left = np.arange(len(points))
    if (request.folder / RECORD).exists():
        left = np.setdiff1d(left, read_rows(request.folder, read_record(request.folder)).index)
    if exact := request.backend.download_bytes == 0:
        tokens = request.backend.count_tokens(request.question, points.at(left))
    else:
        messages = map(request.question.message_at, points.at(left))
        tokens = sum(map(len, messages)) // _CHARACTERS_PER_TOKEN
    return {
        "points": len(left),
        "prompt_tokens": tokens,
        "estimated": bool(len(left)) and not exact,
    }
