"""One run, from a spec to a finished folder."""

import logging
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from landwater.asking.base import Asker, Destination
from landwater.base.files import to_json, write_text
from landwater.base.hashing import text_sha256
from landwater.base.options import ScoreOptions
from landwater.errors import InputError
from landwater.figures import inside, maps, style
from landwater.geo.grid import Grid
from landwater.geo.points import Points
from landwater.readouts import readout_of
from landwater.scoring.scored import ScoredRun
from landwater.scoring.task import Columns, Task
from landwater.store.answers import Answers
from landwater.store.arithmetic import STOCK, Origin
from landwater.store.columns import format_points
from landwater.store.fields import MAX_TABLE_MB
from landwater.store.folder import RunFolder, claim
from landwater.store.read import answers_of, read_rows, unread_answers
from landwater.store.record import ANSWERS, MAP, SCORES, TRUTH, Record
from landwater.truth.choose import Truth
from landwater.workflows import collect, preview
from landwater.workflows.points import choose_points
from landwater.workflows.score import Scorer, joined
from landwater.workflows.spec import RunSpec

log = logging.getLogger(__name__)

_BYTES_A_COLUMN = 13


def run(spec: RunSpec, *, finished: bool = False) -> Path:
    """Ask the model at every missing point, then score and draw the run.

    `finished` says that the folder holds all of this run's answers, so that no model is fetched.
    """
    spec.refuse_unused()
    path, options, scorer = spec.folder, spec.options, Scorer()
    with claim(path, Record) as stored, closing(spec.asker) as asker:
        if options.reuse and not Path(options.reuse).is_dir():
            raise InputError(f"--reuse {options.reuse} is not a folder; give a run folder")
        truth = open_truth(spec, stored, scorer)
        grid, points, true_columns = plan(spec, truth)
        destination = Destination(path, stored, points)
        wanted = stored if stored and finished else asker.prepare(grid, truth.used, destination)
        folder = RunFolder(path, record_for(destination, grid, wanted), points, true_columns)
        if "kernels" in options.given and len(folder.missing) < len(points):
            folder.record.origin.require_kernels(options.kernels, path)
        if folder.inexact:
            _fall_back(folder, asker)

        if len(folder.missing) or not folder.record.finished:
            folder.require_replaceable(*_derived_files(folder.record, truth))
            origin = _settle_arithmetic(folder, asker)
            record, reuse = folder.record, options.reuse
            earlier = collect.EarlierRun(Path(reuse), record, points, origin) if reuse else None
            if record.think:
                log.info("Trying a few points first, to see that the model answers after a thought")
            previews = asker.preview(record, points.spread(preview.PREVIEW_POINTS))
            preview.require_answers(previews, force=options.force)
            score = partial(_score_so_far, folder, spec.task, truth, true_columns)
            try:
                _fill(folder, asker, earlier, score)
            except collect.SelfCheckError:
                _fall_back(folder, asker)
                _fill(folder, asker, earlier, score)  # The plain engine has no self-check.
        else:
            log.info("%s is finished; nothing to ask", path)
        _score_and_draw(folder, spec, scorer, truth)
    return path


def open_truth(spec: RunSpec, stored: Record | None, scorer: Scorer) -> Truth:
    recorded = stored.truth if stored and stored.question.task == spec.question.task else None
    return scorer.truth(spec.task, spec.truth, recorded)


def plan(spec: RunSpec, truth: Truth) -> tuple[Grid, Points, Columns]:
    """The points to ask and the truth at them, which is refused now if it is bad anywhere."""
    task, grid = spec.task, spec.grid_for(truth)
    for caution in task.cautions(spec.question, truth):
        log.warning("Note: %s.", caution)
    points = choose_points(grid, task, truth, spec.options.at)
    if spec.question.near_examples(**points.where).all():
        raise InputError(
            "every point is near an example, so none would be scored; use a smaller "
            "--example-radius, or fewer examples"
        )
    megabytes = len(points) * len(readout_of(spec.question).columns) * _BYTES_A_COLUMN / 1e6
    if megabytes > MAX_TABLE_MB:
        raise InputError(
            f"{ANSWERS} would take {megabytes:,.0f} MB, past the limit of {MAX_TABLE_MB}; "
            "use a coarser --step or a --region"
        )
    return grid, points, task.join(truth, unread_answers(grid, points), ScoreOptions())


def record_for(to: Destination, grid: Grid, wanted: Record) -> Record:
    """Return the stored record, or else `wanted` with its points. Raise if the two differ."""
    listed = not grid.is_plain or not np.array_equal(to.points.ids, Points.of_grid(grid).ids)
    sha256 = text_sha256(format_points(to.points)) if listed else None
    wanted = wanted.model_copy(update={"grid": grid, "points_sha256": sha256})
    if not (stored := to.stored):
        return wanted
    differences = stored.differences(wanted)
    if stored.grid.label != wanted.grid.label:
        differences.append(f"grid ({stored.grid.label}, not {wanted.grid.label})")
    elif stored.points_sha256 != wanted.points_sha256:
        differences.append("points (those of --at, or those that the truth covers)")
    if differences:
        raise InputError(
            f"{to.folder} holds a run that differs in {', '.join(differences)}; "
            "repeat its options to resume it, or choose another --out"
        )
    return stored


def _settle_arithmetic(folder: RunFolder, asker: Asker) -> Origin:
    """Record what computes the missing rows, or raise if the stored rows have another origin."""
    if not len(folder.missing):
        return folder.record.origin
    if len(folder.missing) == len(folder.points) and folder.record.arithmetic:
        folder.forget_workers()
        folder.note(arithmetic=None)
    origin = asker.origin(folder.record)
    begun_in = folder.record.arithmetic
    folder.admit(origin)
    if begun_in == STOCK and "kernels" not in asker.options.given:
        log.info("Going on with llama.cpp's slower kernels, in which this run was begun")
    return origin


def _fall_back(folder: RunFolder, asker: Asker) -> None:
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
    asker.use_plain_engine()


def _fill(
    folder: RunFolder,
    asker: Asker,
    earlier: collect.EarlierRun | None,
    score: Callable[[], ScoredRun],
) -> None:
    """Give each missing point a row, from an earlier run or else from the model."""
    with folder.appending():
        if earlier:
            earlier.copy_to(folder)
        record, missing = folder.record, folder.missing
        held = folder.points.at(np.flatnonzero(folder.lines != ""))
        # Counted again, since a killed process leaves more rows than its record knows of.
        folder.note(prompt_tokens=asker.count_tokens(held), usage=asker.usage())
        if len(missing):
            kept = f" ({len(held):,} already answered)" if held else ""
            log.info("Asking %s at %s points%s", record.model.name, f"{len(missing):,}", kept)
            collect.store(folder, asker.answer(record, folder.points, missing), score)


def _score_so_far(folder: RunFolder, task: Task, truth: Truth, columns: Columns) -> ScoredRun:
    """Score the rows on the disk. `columns` is the truth at all of the run's points."""
    answers = answers_of(folder.path, folder.record, read_rows(folder.path, folder.record))

    def truth_at(some: Answers) -> Columns:
        index = folder.points.find(**some.where)
        return {name: values[index] for name, values in columns.items()}

    return ScoredRun(joined(answers, truth_at), truth, ScoreOptions(), task=task)


def _derived_files(record: Record, truth: Truth) -> list[str]:
    """The files that scoring against this truth writes."""
    return [SCORES, MAP, *record.pictures, *[TRUTH] * (truth.used.source == "file")]


def _score_and_draw(folder: RunFolder, spec: RunSpec, scorer: Scorer, truth: Truth) -> None:
    """Write the scores and the map, unless the folder has them for this truth."""
    record, path, names = folder.record, folder.path, _derived_files(folder.record, truth)
    same_truth = (record.truth, record.question.truth) == (truth.used, spec.question.truth)
    if same_truth and all(n in record.sha256 and (path / n).exists() for n in names):
        return
    folder.require_replaceable(*names)
    folder.remove_derived()
    question = record.question.model_copy(update={"truth": spec.question.truth})
    folder.save(truth=truth.used, question=question)
    if TRUTH in names:
        folder.write_truth()
    [scored] = scorer.open([path], ScoreOptions())
    write_text(path / SCORES, to_json(scored.scores))
    style.save_small(maps.beside_truth(scored), path / MAP)
    for name, figure in inside.figures(scored):
        style.save_small(figure, path / f"{name}.png")
    folder.seal(*names)
