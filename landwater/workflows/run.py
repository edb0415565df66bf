"""One run, from a request to a finished folder."""

import datetime
import logging
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from landwater.backends.llama.prompts import Prompter
from landwater.base.files import write_text
from landwater.errors import InputError
from landwater.models.weights import hashes
from landwater.scoring.case import Rules
from landwater.store.folder import RunFolder, claim
from landwater.store.record import MAP, SCORES, Record, TruthUsed, WeightFile, Weights, to_json
from landwater.truth.choose import open_truth, reopen_truth
from landwater.truth.surface import Surface
from landwater.workflows import filling, preview
from landwater.workflows.asking import Asker, Backend, Job, Slot, describe_prompt
from landwater.workflows.judge import PathLike, open_cases, score_case
from landwater.workflows.request import Request

log = logging.getLogger(__name__)


def run(
    model: PathLike,
    *,
    task: PathLike = "land-water",
    phrasing: str | None = None,
    readout: str | None = None,
    samples: int | None = None,
    step: float = 2,
    stride: int = 1,
    points: int | None = None,
    seed: int = 0,
    truth: PathLike | None = None,
    out: PathLike | None = None,
    reuse: PathLike | None = None,
    force: bool = False,
    engine: str = "shared",
    threads: int | None = None,
    lanes: int | None = None,
    numa: str | None = None,
    scheduler: str | None = None,
    completion: bool = False,
    template: PathLike | None = None,
    template_vars: Mapping[str, Any] | None = None,
    system: str | None = None,
    prefill: str | None = None,
    date: datetime.date | str | None = None,
) -> Path:
    """Ask, store, score and draw, and return the run folder. The same call resumes.

    The arguments are the options of `landwater run`.
    """
    return carry_out(Request.of_options(locals()), Slot())


def carry_out(request: Request, slot: Slot) -> Path:
    """Whatever is quick to refuse comes before whatever is slow to fetch or load."""
    path = request.folder
    with claim(path) as stored, ExitStack() as stack:
        client = None
        if request.scheduler:
            from landwater.workflows import cluster

            client = stack.enter_context(cluster.connect(request.scheduler))
        if request.reuse and not request.reuse.is_dir():
            raise InputError(f"--reuse {request.reuse} is not a folder; give a run folder")
        truth = _truth(request, stored)
        paths = request.source.fetch()
        prompter = Prompter(slot.vocabulary(paths[0]), request.prompt_options)
        record = _record(request, paths, prompter, truth)
        folder = RunFolder(path, _resumed(stored, record, path) if stored else record)

        if len(folder.missing) or not folder.record.finished:
            job, sha256 = Job.of_record(record), hashes(paths)
            reused = filling.reusable(request.reuse, record) if request.reuse else None
            backend: Backend = (
                cluster.Cluster(client, cluster.Order(request.source, sha256, job, request.compute))
                if client
                else Asker(slot.runner(paths[0], request.compute), job, request.compute.engine)
            )
            looks = backend.look(record.grid.spread(preview.PROBE_POINTS))
            preview.require_answers(looks, force=request.force)
            with folder.filling():
                if reused:
                    filling.take_over(folder, *reused)
                _ask(folder, backend, prompter)
        else:
            log.info("%s is finished; nothing to ask", path)

        done = all(
            name in folder.record.sha256 and (path / name).exists() for name in (SCORES, MAP)
        )
        if not done or truth != folder.record.truth:
            _score_and_draw(folder, truth)
    return path


def _truth(request: Request, stored: Record | None) -> TruthUsed:
    task = request.question.task
    if stored and request.truth is None and stored.question.task == task:
        truth = reopen_truth(task, stored.truth)
    else:
        truth = open_truth(task, request.truth)
    if isinstance(truth.reader, Surface):  # A point on no-data is refused now.
        truth.reader.heights_m(lat=request.grid.lat, lon=request.grid.lon)
    return truth.used


def _record(
    request: Request, paths: tuple[Path, ...], prompter: Prompter, truth: TruthUsed
) -> Record:
    entry = request.source.entry
    files = [
        WeightFile(name=path.name, sha256=sha256, bytes=path.stat().st_size)
        for path, sha256 in zip(paths, hashes(paths), strict=True)
    ]
    return Record(
        model=Weights(
            name=request.source.name,
            architecture=prompter.model.architecture,
            files=tuple(files),
            repo=entry.repo if entry else None,
            revision=entry.revision if entry else None,
        ),
        question=request.question,
        samples=request.samples,
        grid=request.grid,
        prompt=describe_prompt(prompter, request.question),
        truth=truth,
    )


def _resumed(stored: Record, wanted: Record, path: Path) -> Record:
    differences = stored.differences(wanted)
    if stored.grid.label != wanted.grid.label:
        differences.append(f"grid ({stored.grid.label}, not {wanted.grid.label})")
    if differences:
        raise InputError(
            f"{path} holds a run that differs in {', '.join(differences)}; "
            "repeat its options to resume it, or choose another --out"
        )
    return stored


def _ask(folder: RunFolder, backend: Backend, prompter: Prompter) -> None:
    record, missing = folder.record, folder.missing
    held = record.grid.at(np.flatnonzero(folder.lines != ""))
    # Counted again, since a killed process leaves more rows than its record knows of.
    messages = map(record.question.message_at, held)
    folder.note(prompt_tokens=sum(len(prompter.tokens(message)) for message in messages))
    if len(missing):
        kept = f" ({len(held):,} already answered)" if held else ""
        log.info("Asking %s at %s points%s", record.model.name, f"{len(missing):,}", kept)
        filling.store(folder, backend.fill(record.grid, missing))


def _score_and_draw(folder: RunFolder, truth: TruthUsed) -> None:
    from landwater.figures import maps, style

    folder.note(truth=truth, sha256={"answers.csv": folder.record.sha256["answers.csv"]})
    folder.save()
    [case] = open_cases([folder.path], Rules())
    scores = score_case(case)
    write_text(folder.path / SCORES, to_json(scores))
    style.save(maps.beside_truth(case, scores), folder.path / MAP)
    folder.seal(SCORES, MAP)
