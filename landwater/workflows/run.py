"""One run, from a request to a finished folder."""

import logging
from pathlib import Path

import numpy as np

from landwater.backends.base import Backend
from landwater.base.files import write_text
from landwater.base.hashing import text_sha256
from landwater.base.options import ScoreOptions
from landwater.errors import InputError
from landwater.geo.grid import Grid
from landwater.geo.points import Points
from landwater.readouts import readout_of
from landwater.scoring.task import Columns
from landwater.store.columns import format_columns, format_points
from landwater.store.fields import MAX_TABLE_MB
from landwater.store.folder import RunFolder, claim
from landwater.store.read import unread_answers
from landwater.store.record import ANSWERS, MAP, SCORES, TRUTH, Record, to_json
from landwater.truth.choose import Truth
from landwater.workflows import collect, preview
from landwater.workflows.points import choose_points, with_truths_points
from landwater.workflows.request import Request
from landwater.workflows.score import Scorer

log = logging.getLogger(__name__)

_BYTES_A_COLUMN = 13


def run(request: Request) -> Path:
    """Whatever is quick to refuse comes before whatever is slow to fetch or load."""
    path, options, scorer = request.folder, request.options, Scorer()
    with claim(path) as stored, request.backend as backend:
        if options.reuse and not Path(options.reuse).is_dir():
            raise InputError(f"--reuse {options.reuse} is not a folder; give a run folder")
        recorded = (
            stored.truth if stored and stored.question.task == request.question.task else None
        )
        truth = scorer.truth(request.task, request.truth, recorded)
        grid, points, true_columns = plan(request, truth)
        listed = grid.has_later_keys or not np.array_equal(points.ids, Points.of_grid(grid).ids)
        own = {
            "grid": grid,
            "points_sha256": text_sha256(format_points(points)) if listed else None,
        }
        backend.attach(path, stored, points)
        record = request.record(truth.used).model_copy(update=own)
        folder = RunFolder(path, _resumed(stored, record, path) if stored else record, points)
        if folder.inexact:
            _fall_back(folder, backend)

        if len(folder.missing) or not folder.record.finished:
            reused = (
                collect.reusable(Path(options.reuse), record, points) if options.reuse else None
            )
            previews = backend.preview(record, points.spread(preview.PREVIEW_POINTS))
            preview.require_answers(previews, force=options.force)
            while not _fill(folder, backend, reused):
                _fall_back(folder, backend)
        else:
            log.info("%s is finished; nothing to ask", path)

        done = all(
            name in folder.record.sha256 and (path / name).exists() for name in (SCORES, MAP)
        )
        if not done or (truth.used, record.question.truth) != _scored_against(folder.record):
            question = folder.record.question.model_copy(update={"truth": record.question.truth})
            kept = {k: v for k, v in folder.record.sha256.items() if k not in (SCORES, MAP, TRUTH)}
            folder.note(truth=truth.used, question=question, sha256=kept)
            _score_and_draw(folder, scorer, points.where | true_columns)
    return path


def plan(request: Request, truth: Truth) -> tuple[Grid, Points, Columns]:
    """The points to ask and the truth at them, which is refused now if it is bad anywhere."""
    task, grid = request.task, with_truths_points(request.grid, truth)
    for caution in task.cautions(request.question, truth):
        log.warning("Note: %s.", caution)
    points = choose_points(grid, task, truth, request.options.at)
    megabytes = len(points) * len(readout_of(request.question).columns) * _BYTES_A_COLUMN / 1e6
    if megabytes > MAX_TABLE_MB:
        raise InputError(
            f"{ANSWERS} would take {megabytes:,.0f} MB, past the limit of {MAX_TABLE_MB}; "
            "use a coarser --step or a --region"
        )
    return grid, points, task.join(truth, unread_answers(grid, points), ScoreOptions())


def _scored_against(record: Record) -> tuple[object, object]:
    return record.truth, record.question.truth


def _resumed(stored: Record, wanted: Record, path: Path) -> Record:
    differences = stored.differences(wanted)
    if stored.grid.label != wanted.grid.label:
        differences.append(f"grid ({stored.grid.label}, not {wanted.grid.label})")
    elif stored.points_sha256 != wanted.points_sha256:
        differences.append("points (those of --at, or those that the truth covers)")
    if differences:
        raise InputError(
            f"{path} holds a run that differs in {', '.join(differences)}; "
            "repeat its options to resume it, or choose another --out"
        )
    return stored


def _fall_back(folder: RunFolder, backend: Backend) -> None:
    """No row of an engine that failed its self-check may stay."""
    if (check := folder.record.self_check) and not check.passed:
        log.warning(
            "WARNING: the self-check failed. On this model and machine the shared engine differs "
            "from the plain one by up to %.2g in log-odds, so every point is asked again with "
            "--engine plain, which is slower.",
            check.largest_difference,
        )
        folder.discard_answers()
    else:
        log.info("Going on with --engine plain, since the shared engine failed its self-check")
    backend.use_plain_engine()


def _fill(folder: RunFolder, backend: Backend, reused: collect.Reusable | None) -> bool:
    """Whether the answers are now final, as they are unless a self-check fails."""
    try:
        with folder.appending():
            if reused:
                collect.take_over(folder, *reused)
            _ask(folder, backend)
    except collect.SelfCheckError:
        return False
    return True


def _ask(folder: RunFolder, backend: Backend) -> None:
    record, missing = folder.record, folder.missing
    held = folder.points.at(np.flatnonzero(folder.lines != ""))
    # Counted again, since a killed process leaves more rows than its record knows of.
    folder.note(prompt_tokens=backend.count_tokens(record.question, held), usage=backend.usage)
    if len(missing):
        kept = f" ({len(held):,} already answered)" if held else ""
        log.info("Asking %s at %s points%s", record.model.name, f"{len(missing):,}", kept)
        collect.store(folder, backend.answer(record, folder.points, missing))


def _score_and_draw(folder: RunFolder, scorer: Scorer, true_columns: Columns) -> None:
    from landwater.figures import maps, style

    folder.save()
    carried = [TRUTH] if folder.record.truth.source == "file" else []
    (folder.path / TRUTH).unlink(missing_ok=True)
    if carried:
        write_text(folder.path / TRUTH, format_columns(true_columns))
    [scored] = scorer.open([folder.path], ScoreOptions())
    write_text(folder.path / SCORES, to_json(scored.scores))
    save = style.save_small if scored.layers["map"].scale.kinds else style.save
    save(maps.beside_truth(scored), folder.path / MAP)
    folder.seal(SCORES, MAP, *carried)
