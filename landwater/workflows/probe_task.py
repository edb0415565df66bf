"""Run a task while keeping the activations, then fit a probe from them to the truth."""

import logging
import shlex
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from landwater.asking.activations import ActivationAsker
from landwater.asking.base import Batch, Destination
from landwater.asking.local import SELF_CHECK_POINTS, LocalAsker
from landwater.backends.base import Cache
from landwater.backends.hosted.services import service_of
from landwater.backends.resources import usable_cores
from landwater.base.files import remove_partial_files, write_text
from landwater.base.options import RunOptions, ScoreOptions
from landwater.base.probe_options import ProbeOptions
from landwater.errors import InputError
from landwater.figures import style
from landwater.figures.probe_task import layer_chart, predicted_maps
from landwater.geo.grid import Grid
from landwater.geo.points import Points
from landwater.probes.coordinates import KERNELS
from landwater.probes.task_probe import TaskProbe, fit_task, require_fittable
from landwater.scoring.scored import ScoredRun
from landwater.store.activations import BLOCK, Activations
from landwater.store.columns import stored_points
from landwater.store.folder import Folder, claim
from landwater.store.probe_settings import TaskFitting, TaskReading
from landwater.store.read import edited_files, unread_answers
from landwater.store.record import (
    ANSWERS,
    DEPTH,
    MAP,
    PREDICTIONS,
    SCORES,
    SPOKEN,
    BaseRecord,
    Record,
    TaskProbeRecord,
    TruthUsed,
    read_record,
    read_record_as,
    to_json,
)
from landwater.workflows.collect import progress_bar
from landwater.workflows.probe_activations import ACTIVATIONS, checked_sha256, require_no_others
from landwater.workflows.probe_scoring import open_spoken, open_task_probe
from landwater.workflows.run import run
from landwater.workflows.score import Scorer
from landwater.workflows.spec import RUNS, RunSpec

log = logging.getLogger(__name__)

QUESTION_OPTIONS = (
    *("task", "phrasing", "readout", "step", "stride", "points", "region", "at", "jitter"),
    *("truth", "force", "completion", "template", "template_vars", "system", "prefill", "date"),
)
_NAME_OPTIONS = ("places", "prompt", "region_first", "hold_out", "target", "mlp")


def probe_task(options: ProbeOptions) -> TaskProbe:
    """Ask the points that the folder lacks, then fit, score and draw the probe."""
    options.refuse(_NAME_OPTIONS, "is for a probe of names, and does nothing to that of a task")
    if options.reuse:
        source = Path(options.reuse)
        options.refuse(
            ["model", *QUESTION_OPTIONS], "does nothing with --reuse, which asks nothing"
        )
        path, fill = Path(options.out or source), partial(_reuse, source)
    else:
        spec = _spec(options)
        source = path = Path(options.out or RUNS / f"{spec.name}-probe")
        fill = partial(_ask, spec, options.seed)
    with claim(path, TaskProbeRecord) as stored:
        folder = fill(path, stored, partial(_require_replaceable, path, stored, options))
        record = folder.record
        _, truth = open_spoken(path, record)
        if not _has_fit(folder, options.seed, truth.truth.used):
            activations = _activations(source, record.reading, _points(truth))
            if activations.missing():
                raise InputError(
                    f"{source} does not hold all of its activations; to read them, repeat its "
                    "`landwater probe` command with --model"
                )
            sha256 = checked_sha256(activations, record.reading.sha256)
            table, fitting = fit_points(activations, truth, options.seed, options.threads)
            # Until the predictions are replaced, no record may vouch for them.
            reading = record.reading.model_copy(update={"sha256": sha256})
            folder.save(reading=reading, fitting=None, sha256={})
            write_text(path / PREDICTIONS, table.to_csv(index=False, lineterminator="\n"))
            folder.note(fitting=fitting)
            folder.seal(PREDICTIONS)
        return _score_and_draw(folder)


def _spec(options: ProbeOptions) -> RunSpec:
    """The run of the spoken answers. The seed is the folds', unless it also draws the points."""
    if service_of(str(options.model)):
        raise InputError("a served model gives no activations; probe a local model")
    names = [*QUESTION_OPTIONS, "model", "kernels", "threads", "lanes", "numa"]
    names += ["seed"] * bool(options.points or options.jitter)
    spec = RunSpec(RunOptions.of({k: v for k, v in options.given.items() if k in names}))
    if spec.question.wordings:
        raise InputError("a probe reads one prompt at each point; choose one wording")
    return spec


def _activations(folder: Path, reading: TaskReading, points: Points) -> Activations:
    return Activations(folder / ACTIVATIONS, range(len(points)), reading.layers, reading.width)


def _points(truth: ScoredRun) -> Points:
    assert truth.answers.folder and truth.answers.record
    return stored_points(truth.answers.folder, truth.answers.record)


def _has_fit(folder: Folder[TaskProbeRecord], seed: int, truth: TruthUsed) -> bool:
    path, record = folder.path, folder.record
    fitted = bool(record.fitting) and (path / PREDICTIONS).is_file()
    return fitted and not _why_not_kept(path, record, seed, truth)


def _why_not_kept(path: Path, record: TaskProbeRecord, seed: int, truth: TruthUsed) -> str | None:
    """How the folder's fit differs from the wanted one, if it has a fit."""
    if not (fitting := record.fitting):
        return None
    if edited := edited_files(path, record, record.results):
        return f"has an edited {edited[0]}"
    if fitting.truth != truth.sha256:
        return "holds a fit to another truth"
    return "holds a fit with another --seed" if fitting.seed != seed else None


def _require_replaceable(
    path: Path, stored: TaskProbeRecord | None, options: ProbeOptions, truth: TruthUsed
) -> None:
    problem = stored and _why_not_kept(path, stored, options.seed, truth)
    if problem and not options.overwrite:
        raise InputError(
            f"{path} {problem}; choose another --out (--reuse {shlex.quote(str(path))} needs no "
            "model), or replace the fit with --overwrite"
        )


def _reuse(
    source: Path, path: Path, stored: TaskProbeRecord | None, check: Callable[[TruthUsed], None]
) -> Folder[TaskProbeRecord]:
    """Give the folder the spoken answers and the record of the probe in `source`."""
    record = read_record_as(TaskProbeRecord, source)
    if not record.answers_sha256:
        raise InputError(f"{source} is not finished; repeat its `landwater probe` command")
    check(open_spoken(source, record)[0].truth.used)
    if stored and (differences := stored.differences(record)):
        raise InputError(
            f"{path} holds a probe that differs in its {differences[0]}; choose another --out"
        )
    if not stored and (path / SPOKEN).exists():
        raise InputError(f"{path / SPOKEN} is not this probe's; move it, or choose another --out")
    folder = Folder(path, stored or record.model_copy(update={"fitting": None, "sha256": {}}))
    folder.save()
    if not path.samefile(source):
        shutil.copytree(source / SPOKEN, path / SPOKEN, dirs_exist_ok=True)
    return folder


def _ask(
    spec: RunSpec,
    seed: int,
    path: Path,
    stored: TaskProbeRecord | None,
    check: Callable[[TruthUsed], None],
) -> Folder[TaskProbeRecord]:
    """Finish the run of spoken answers, and read any activations that a new fit would lack."""
    if not stored:
        require_no_others(path)
    spec.options = RunOptions.of(spec.options.given | {"out": path / SPOKEN})
    spec.asker = asker = _ProbeAsker(spec, path, stored, check)
    spoken = read_record(run(spec))
    folder, points = asker.folder, stored_points(path / SPOKEN, spoken)
    if folder and folder.record.answers_sha256 not in (None, spoken.sha256[ANSWERS]):
        raise InputError(f"{path / SPOKEN} is not the run that was probed; restore it")
    if not (folder and _has_fit(folder, seed, spoken.truth)):
        list(asker.answer(spoken, points, np.array([], int)))
    folder = asker.folder
    assert folder
    repeated = {key: getattr(spoken, key) for key in BaseRecord.model_fields if key != "sha256"}
    folder.save(**repeated, answers_sha256=spoken.sha256[ANSWERS])
    return folder


class _ProbeAsker(LocalAsker):
    """Asks a block of points at a time, and stores each block's activations when it is answered."""

    def __init__(
        self,
        spec: RunSpec,
        path: Path,
        stored: TaskProbeRecord | None,
        check: Callable[[TruthUsed], None],
    ) -> None:
        super().__init__(spec.options, spec.question, Cache())
        self._task, self._truth, self._path, self._check = spec.task, spec.truth, path, check
        self.folder = Folder(path, stored) if stored else None

    def prepare(self, grid: Grid, truth: TruthUsed, to: Destination | None = None) -> Record:
        """Refuse what could not be fitted or kept, before the model is fetched."""
        assert to
        self._check(truth)
        task, blank = self._task, unread_answers(grid, to.points)
        columns = task.join(Scorer().truth(task, self._truth, truth), blank, ScoreOptions())
        require_fittable(task.probe_targets(pd.DataFrame(columns)), blank.centres)
        return super().prepare(grid, truth, to)

    def answer(self, record: Record, points: Points, missing: np.ndarray) -> Iterator[Batch]:
        """Ask each block that lacks a row or its activations. Only missing rows are yielded."""
        reading = self.folder.record.reading if self.folder else TaskReading(layers=0, width=0)
        store = _activations(self._path, reading, points)
        if not (blocks := sorted({*store.missing(), *(missing // BLOCK).tolist()})):
            return
        asker = ActivationAsker(self.backend, record)
        if not len(missing):
            record.origin.require_joinable(asker.backend.origin, self._path)
            log.info("Reading the activations that %s lacks", self._path)
        elif self.folder:  # New answers need a new fit.
            reading = reading.model_copy(update={"sha256": None})
            self.folder.save(reading=reading, answers_sha256=None, fitting=None, sha256={})
        remove_partial_files(store.folder)
        for block in blocks:  # None may outlive the answers that it was read with.
            store.path(block).unlink(missing_ok=True)
        checked = np.linspace(0, len(blocks) - 1, SELF_CHECK_POINTS).round().tolist()
        for i, block in enumerate(blocks):
            index = np.array(store.texts_of(block))
            some = points.at(index)
            for batch in asker.ask_checked(index, some, min(checked.count(i), len(index))):
                new = np.flatnonzero(np.isin(batch.index, missing))
                yield replace(
                    batch,
                    index=batch.index[new],
                    rows=[batch.rows[k] for k in new],
                    prompt_tokens=self.count_tokens(points.at(batch.index[new])),
                )
            values = asker.take_activations(some)
            if not i:
                shape = {"layers": len(values), "width": values.shape[2]}
                store = self._begin(record, reading.model_copy(update=shape), points)
            store.write(block, values)

    def _begin(self, record: Record, reading: TaskReading, points: Points) -> Activations:
        """Record the shape of the activations, and make sure of room for them."""
        new = TaskProbeRecord(model=record.model, reading=reading)
        self.folder = self.folder or Folder(self._path, new)
        self.folder.save(reading=reading)
        store = _activations(self._path, reading, points)
        store.require_room(sum(len(store.texts_of(block)) for block in store.missing()))
        return store


def fit_points(
    activations: Activations, truth: ScoredRun, seed: int, threads: int | None
) -> tuple[pd.DataFrame, TaskFitting]:
    log.info("Fitting a probe to each layer, and the control to the coordinates")
    index = _points(truth).find(**truth.answers.where)
    with (
        threadpool_limits(threads or usable_cores()),
        progress_bar(activations.layers + len(KERNELS), unit="fits") as bar,
    ):
        return fit_task(activations, index, truth, seed, bar.update)


def _score_and_draw(folder: Folder[TaskProbeRecord]) -> TaskProbe:
    """Write the scores and the figures, unless the folder has them."""
    path, record, result = folder.path, folder.record, open_task_probe(folder.path)
    if not all(name in record.sha256 and (path / name).is_file() for name in record.results):
        write_text(path / SCORES, to_json(result.scores))
        style.save(predicted_maps(result), path / MAP)
        style.save_small(layer_chart(result), path / DEPTH)
        folder.seal(*record.results)
    return result
