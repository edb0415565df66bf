"""Run a task while keeping the activations, then fit a probe from them to the truth."""

import logging
import shutil
from collections.abc import Iterator
from dataclasses import fields, replace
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
from landwater.base.files import remove_partial_files
from landwater.base.options import AskOptions, ProbeOptions, RunOptions, ScoreOptions
from landwater.base.settings import Compute
from landwater.errors import InputError
from landwater.figures.probe_task import layer_chart, predicted_maps
from landwater.geo.grid import Grid
from landwater.geo.points import Points
from landwater.probes.task_probe import TaskProbe, fit_task, require_fittable
from landwater.store.activations import BLOCK, Activations
from landwater.store.columns import stored_points
from landwater.store.folder import claim
from landwater.store.probe_settings import TaskReading
from landwater.store.read import unread_answers
from landwater.store.record import (
    ANSWERS,
    SPOKEN,
    BaseRecord,
    Record,
    TaskProbeRecord,
    TruthUsed,
    read_record,
    read_record_as,
)
from landwater.workflows.probe_folder import ACTIVATIONS, ProbeFolder, require_no_activations
from landwater.workflows.probe_scoring import open_spoken, open_task_probe
from landwater.workflows.run import run
from landwater.workflows.score import Scorer
from landwater.workflows.spec import RUNS, RunSpec

log = logging.getLogger(__name__)

_SHARED_OPTIONS = [field.name for field in fields(AskOptions)]
QUESTION_OPTIONS = [name for name in _SHARED_OPTIONS if name not in Compute.model_fields]
_NAME_OPTIONS = ("places", "prompt", "region_first", "hold_out", "target", "mlp")

TaskFolder = ProbeFolder[TaskProbeRecord]


def probe_task(options: ProbeOptions) -> TaskProbe:
    """Ask the points that the folder lacks, then fit, score and draw the probe."""
    options.refuse(_NAME_OPTIONS, "is for a probe of names, and does nothing to that of a task")
    if options.reuse:
        options.refuse(
            ["model", *QUESTION_OPTIONS], "does nothing with --reuse, which asks nothing"
        )
        spec, source = None, Path(options.reuse)
    else:
        spec = _spec(options)
        source = Path(options.out or RUNS / f"{spec.name}-probe")
    path = Path(options.out or source)
    with claim(path, TaskProbeRecord) as stored:
        held = ProbeFolder(path, stored) if stored else None
        folder = _ask(spec, path, held, options) if spec else _reuse(source, path, held, options)
        _, truth = open_spoken(path, folder.record)
        if not _has_fit(folder, truth.truth.used, options):
            folder.check(activations := _activations(source, folder.record.reading, len(truth)))
            log.info("Fitting a probe to each layer, and the control to the coordinates")
            with threadpool_limits(options.threads or usable_cores()):
                folder.store_fit(*fit_task(activations, truth, options.seed))
        result = open_task_probe(path)
        folder.finish(result.scores, lambda: (predicted_maps(result), layer_chart(result)))
    return result


def _spec(options: ProbeOptions) -> RunSpec:
    """The run of the spoken answers. The seed is the folds', unless it also draws the points."""
    if service_of(str(options.model)):
        raise InputError("a served model gives no activations; probe a local model")
    names = ["model", *_SHARED_OPTIONS, *["seed"] * bool(options.points or options.jitter)]
    spec = RunSpec(RunOptions.of({k: v for k, v in options.given.items() if k in names}))
    if spec.question.wordings:
        raise InputError("a probe reads one prompt at each point; choose one wording")
    return spec


def _activations(folder: Path, reading: TaskReading, count: int) -> Activations:
    return Activations(folder / ACTIVATIONS, range(count), reading.layers, reading.width)


def _has_fit(folder: TaskFolder | None, truth: TruthUsed, options: ProbeOptions) -> bool:
    """Whether the folder holds the wanted fit. Raises if another would be lost."""
    if not (folder and (fitting := folder.record.fitting)):
        return False
    differs = {"truth": fitting.truth != truth.sha256, "--seed": fitting.seed != options.seed}
    return folder.has_fit(list(filter(differs.get, differs)), overwrite=options.overwrite)


def _reuse(source: Path, path: Path, held: TaskFolder | None, options: ProbeOptions) -> TaskFolder:
    """Give the folder the spoken answers and the record of the probe in `source`."""
    record = read_record_as(TaskProbeRecord, source)
    if not record.answers_sha256:
        raise InputError(f"{source} is not finished; repeat its `landwater probe` command")
    _has_fit(held, open_spoken(source, record)[0].truth.used, options)
    if held and (differences := held.record.differences(record)):
        raise InputError(
            f"{path} holds a probe that differs in its {differences[0]}; choose another --out"
        )
    if not held and (path / SPOKEN).exists():
        raise InputError(f"{path / SPOKEN} is not this probe's; move it, or choose another --out")
    folder = held or ProbeFolder(path, record.model_copy(update={"fitting": None, "sha256": {}}))
    folder.save()
    if not path.samefile(source):
        shutil.copytree(source / SPOKEN, path / SPOKEN, dirs_exist_ok=True)
    return folder


def _ask(spec: RunSpec, path: Path, held: TaskFolder | None, options: ProbeOptions) -> TaskFolder:
    """Finish the run of spoken answers, and read any activations that a new fit would lack."""
    if not held:
        require_no_activations(path)
    spec.folder = path / SPOKEN
    spec.asker = asker = _ProbeAsker(spec, held, options)
    spoken = read_record(run(spec))
    folder, points = asker.folder, stored_points(path / SPOKEN, spoken)
    if folder and folder.record.answers_sha256 not in (None, spoken.sha256[ANSWERS]):
        raise InputError(f"{path / SPOKEN} is not the run that was probed; restore it")
    if not _has_fit(folder, spoken.truth, options):
        list(asker.answer(spoken, points, np.array([], int)))
    folder = asker.folder
    assert folder
    repeated = {key: getattr(spoken, key) for key in BaseRecord.model_fields if key != "sha256"}
    folder.save(**repeated, answers_sha256=spoken.sha256[ANSWERS])
    return folder


class _ProbeAsker(LocalAsker):
    """Asks a block of points at a time, and stores each block's activations when it is answered."""

    def __init__(self, spec: RunSpec, folder: TaskFolder | None, options: ProbeOptions) -> None:
        super().__init__(spec.options, spec.question, Cache())
        self._task, self._truth, self._path = spec.task, spec.truth, spec.folder.parent
        self.folder, self._probe_options = folder, options

    def prepare(self, grid: Grid, truth: TruthUsed, to: Destination | None = None) -> Record:
        """Refuse what could not be fitted or kept, before the model is fetched."""
        assert to
        _has_fit(self.folder, truth, self._probe_options)
        task, blank = self._task, unread_answers(grid, to.points)
        columns = task.join(Scorer().truth(task, self._truth, truth), blank, ScoreOptions())
        require_fittable(task.probe_targets(pd.DataFrame(columns)), blank.centres)
        return super().prepare(grid, truth, to)

    def answer(self, record: Record, points: Points, missing: np.ndarray) -> Iterator[Batch]:
        """Ask each block that lacks a row or its activations. Only missing rows are yielded."""
        reading = self.folder.record.reading if self.folder else TaskReading(layers=0, width=0)
        store = _activations(self._path, reading, len(points))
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
        self.folder = self.folder or ProbeFolder(self._path, new)
        self.folder.save(reading=reading)
        store = _activations(self._path, reading, len(points))
        store.require_room(sum(len(store.texts_of(block)) for block in store.missing()))
        return store
