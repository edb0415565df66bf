"""Many runs from one TOML file: every model, with every question, on every grid."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from landwater.backends.llama.prompts import Prompter
from landwater.base.settings import Settings, read_toml
from landwater.errors import InputError, LandwaterError
from landwater.geo.grid import BODIES, LAND_WATER
from landwater.models.catalog import catalog
from landwater.questions.builtin import is_question_file
from landwater.store.read import read_rows
from landwater.store.record import MAP, RECORD, read_record
from landwater.workflows.asking import Slot
from landwater.workflows.request import Request
from landwater.workflows.run import carry_out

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

    models = [m if m in catalog() or m.startswith("hf:") else located(m) for m in config.models]
    questions: list[dict[str, str]] = []
    for task in config.tasks:
        if is_question_file(task):
            questions.append({"task": located(task)})
            continue
        readouts = [{"readout": name} for name in config.readouts] if task in BODIES else [{}]
        questions += [
            {"task": task, "phrasing": phrasing} | readout
            for phrasing, readout in product(config.phrasings, readouts)
        ]
    if (count := len(models) * len(questions) * len(config.grids)) > MAX_RUNS:
        raise InputError(f"{path} lists {count:,} runs; split it into sweeps of {MAX_RUNS:,}")
    truth = config.truth
    truth = truth if truth in (None, "builtin", "official") else located(str(truth))
    shared = options | {"truth": options.get("truth") or truth}
    requests = [
        Request.of_options({"model": model} | question | grid.model_dump() | shared)
        for model, question, grid in product(models, questions, config.grids)
    ]
    runs = Counter(
        (r.model, r.question.task, r.question.readout, r.question.name, r.grid.label)
        for r in requests
    )
    if (first := runs.most_common(1)[0])[1] > 1:
        raise InputError(f"{path} lists the run {' '.join(first[0])} twice; remove or rename one")
    return requests


def _placed(request: Request, out: Path) -> Request:
    return request.model_copy(update={"out": out / request.name})


def sweep(requests: Sequence[Request], out: Path) -> tuple[list[Path], list[str]]:
    """The folders of the runs that are finished, and why each of the others failed."""
    slot, finished, failures = Slot(), [], []
    for number, request in enumerate(requests, 1):
        name = request.model
        try:
            request = _placed(request, out)
            name = request.name
            log.info("Run %d of %d: %s", number, len(requests), name)
            # Weights that are here are checked against the record; others aren't fetched for that.
            if request.source.is_here or not _is_finished(request):
                carry_out(request, slot)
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
    slot, counted = Slot(), set()
    for request in requests:
        try:
            request = _placed(request, out)
            row = _work(request, slot)
        except LandwaterError as error:
            yield {"run": request.model, "error": str(error)}
            continue
        source = request.source
        fetches = bool(row["points"]) and not source.is_here and request.model not in counted
        if fetches:
            counted.add(request.model)
        size = (source.entry.size if source.entry else None) if fetches else 0
        yield {"run": request.name, **row, "download_bytes": size}


def _work(request: Request, slot: Slot) -> dict[str, Any]:
    left = set(range(request.grid.size))
    if (request.folder / RECORD).exists():
        left -= set(read_rows(request.folder, read_record(request.folder)).index.tolist())
    messages = map(request.question.message_at, request.grid.at(np.array(sorted(left), int)))
    if exact := request.source.is_here:
        prompter = Prompter(slot.vocabulary(request.source.fetch()[0]), request.prompt_options)
        tokens = sum(len(prompter.tokens(message)) for message in messages)
    else:
        tokens = sum(map(len, messages)) // _CHARACTERS_PER_TOKEN
    return {"points": len(left), "prompt_tokens": tokens, "estimated": bool(left) and not exact}
