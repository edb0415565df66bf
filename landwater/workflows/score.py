"""Open runs and answers files, and join them to their truth. No model is involved."""

import logging
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from landwater.base.options import PathLike, ScoreOptions
from landwater.errors import InputError, some
from landwater.geo.coverage import is_uneven
from landwater.geo.grid import FINEST_STEP_DEG
from landwater.geo.points import Points
from landwater.geo.regions import Region
from landwater.geo.worlds import EARTH
from landwater.importers.answers_file import read_answers_file, split_choice
from landwater.scoring.scored import GROUP, ScoredRun
from landwater.scoring.task import TASK_OPTIONS, Columns, Task
from landwater.store.answers import Answers
from landwater.store.columns import read_columns
from landwater.store.read import read_run
from landwater.store.record import RECORD, TRUTH, Record, TruthUsed, kind_of, read_record
from landwater.tasks import TASKS
from landwater.tasks.choose import Chosen, choose_task, task_of
from landwater.truth.choose import Truth, recorded_spec
from landwater.truth.groups import Groups, open_groups
from landwater.truth.regions import find_region, inside

log = logging.getLogger(__name__)


def open_answers(paths: Sequence[Path], options: ScoreOptions) -> list[tuple[Task, Answers]]:
    """Read run folders and answers files. A file may hold many runs.

    `options.task` is that of each file whose answers are of its kind.
    """
    task = options.task
    named = None if task is None else choose_task(str(task))
    paths = list({path.resolve(): path for path in paths}.values())
    others = [path for path in paths if kind_of(path) is not Record or path.name == "README.md"]
    if 0 < len(others) < len(paths):  # So that `runs/*` serves.
        log.warning("Skipping what holds no answers: %s", some(others))
        paths = [path for path in paths if path not in others]
    loaded = [(*opened, path) for path in paths for opened in _open(path, named, options)]
    _refuse_unused(options, [(its_task, answers) for its_task, answers, _ in loaded])
    if named and loaded and all(its_task != named.task for its_task, _, _ in loaded):
        raise InputError(f"{paths[0]} holds {loaded[0][0].name} answers, not {task}; drop --task")
    names, runs = Counter(a.name for _, a, _ in loaded), Counter(path for _, _, path in loaded)

    def renamed(answers: Answers, path: Path) -> Answers:
        if names[answers.name] == 1:
            return answers
        within = f":{answers.name}" if runs[path] > 1 else ""
        return replace(answers, name=_unique_name(path, paths) + within)

    return [(its_task, renamed(answers, path)) for its_task, answers, path in loaded]


def open_single(path: Path, options: ScoreOptions) -> tuple[Task, Answers]:
    """Read one run. A file of several is refused."""
    loaded = open_answers([path], options)
    if len(names := [answers.name for _, answers in loaded]) > 1:
        raise InputError(
            f"{path} holds {len(names)} runs: {some(names, 10)}; choose one, as in "
            f"{shlex.quote(f'{path}:{names[0]}')}, or give the file to compare"
        )
    return loaded[0]


def _refuse_unused(options: ScoreOptions, opened: Sequence[tuple[Task, Answers]]) -> None:
    """Refuse an option that affects none of the runs."""
    if not opened:
        return
    used = {name for task, _ in opened for name in task.score_options}
    options.refuse(
        (name for name in TASK_OPTIONS if name not in used),
        f"is for land and water, and does nothing to {opened[0][0].name} answers",
    )
    if options.answer_column is not None and not any(each.answer_column for _, each in opened):
        raise InputError(
            f"no answers file given has a column {options.answer_column!r}; "
            "correct --answer-column, or drop it for run folders"
        )


def _open(path: Path, named: Chosen | None, options: ScoreOptions) -> list[tuple[Task, Answers]]:
    if path.is_dir():
        answers = read_run(path)
        assert answers.record
        return [(task_of(answers.record.question, path / RECORD), answers)]
    file, run = split_choice(path)
    if not file.exists():
        raise InputError(f"{path} does not exist; give a run folder or a file of answers")

    def covers(*, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        assert named
        task, spec = named.task, options.truth or named.truth
        return task.covers(task.open_truth(str(spec) if spec else None), lat=lat, lon=lon)

    question, column = named.question if named else None, options.answer_column
    scored = covers if named and named.task.partial_truth else None
    return [
        (named.task, replace(answers, task=named.task.name))
        if named and named.task.column in answers
        else (TASKS[answers.task], answers)
        for answers in read_answers_file(file, question, run, answer_column=column, covers=scored)
    ]


def _unique_name(path: Path, paths: Sequence[Path]) -> str:
    """Name a run by the shortest end of its path that the others do not share."""
    parts, others = path.resolve().parts, [other.resolve().parts for other in paths]
    unique = (n for n in range(2, len(parts)) if [p[-n:] for p in others].count(parts[-n:]) == 1)
    return "/".join(parts[-next(unique, len(parts)) :])


def stored_runs(folder: Path, task: str) -> list[Path]:
    folders = [path.parent for path in sorted(folder.rglob(RECORD))]
    if runs := [run for run in folders if read_record(run).question.task == task]:
        return runs
    raise InputError(f"there is no {task} run under {folder}/; name a run or a CSV")


def open_scored(paths: Sequence[Path], options: ScoreOptions) -> list[ScoredRun]:
    return Scorer().open(paths, options)


def open_one(path: Path, options: ScoreOptions) -> ScoredRun:
    return Scorer().score(*open_single(path, options), options)


class Scorer:
    """Joins answers to their truth, opening each truth once."""

    def __init__(self) -> None:
        self._open_truth = cache(lambda task, spec: task.open_truth(spec))
        self._open_groups = cache(open_groups)

    def open(self, paths: Sequence[Path], options: ScoreOptions) -> list[ScoredRun]:
        return [self.score(*opened, options) for opened in open_answers(paths, options)]

    def score(self, task: Task, answers: Answers, options: ScoreOptions) -> ScoredRun:
        region = find_region(options.region, task.world)
        spec = options.truth or (options.task and choose_task(str(options.task)).truth)
        options = replace(options, truth=spec or None)
        run = self._join(task, _within(answers.thinned(options.stride), region), options)
        return run if options.by is None else _grouped(run, self._open_groups(options.by))

    def truth(self, task: Task, spec: PathLike | None, recorded: TruthUsed | None) -> Truth:
        if spec is not None or recorded is None:
            return self._open_truth(task, str(spec) if spec else None)
        if truth := self._recorded(task, recorded):
            return truth
        raise InputError(
            f"this run was scored against the file {recorded.name}; give its path with --truth"
        )

    def _recorded(self, task: Task, used: TruthUsed) -> Truth | None:
        truth = (spec := recorded_spec(used)) and self._open_truth(task, spec)
        if not truth or used.source != "file":
            return truth or None
        return replace(truth, used=used) if truth.used.sha256 == used.sha256 else None

    def _join(self, task: Task, answers: Answers, options: ScoreOptions) -> ScoredRun:
        used = answers.record.truth if answers.record else None
        if not (used or answers.lattice or options.weights):
            raise InputError(
                f"{answers.name} is on no grid of {FINEST_STEP_DEG}° or coarser, so say how to "
                "weight its points: --weights equal if they are spread evenly over the sphere, "
                "--weights cos-lat if evenly in latitude and longitude"
            )
        if options.truth is None and (in_file := task.own_truth(answers)):
            return ScoredRun(answers, in_file, options, task=task)
        is_carried = options.truth is None and carries_truth(answers, options)
        if used and is_carried and not self._recorded(task, used):
            return ScoredRun(joined(answers, carried_truth), Truth(used), options, task=task)
        truth = self.truth(task, options.truth, used)
        with_truth = joined(
            _covered(task, truth, answers), lambda each: task.join(truth, each, options)
        )
        return ScoredRun(with_truth, truth, options, task=task)


def joined(answers: Answers, truth_at: Callable[[Answers], Columns]) -> Answers:
    """Add the truth's columns at the answered points, and at the unanswered ones."""
    failed, count = answers.failed, len(answers)
    columns = truth_at(answers.with_unanswered).items()
    return replace(
        answers,
        table=answers.table.assign(**{name: values[:count] for name, values in columns}),
        failed=failed.assign(**{name: values[count:] for name, values in columns}),
    )


def _grouped(run: ScoredRun, groups: Groups) -> ScoredRun:
    """Add the column that names each point's group."""
    task = run.task
    if not groups.source.points and task.world != EARTH:
        raise InputError(
            f"--by {run.options.by} divides the Earth, which {run.name} is not a map of; "
            "drop --by, or give a CSV of points and its column"
        )
    answers = joined(
        run.answers, lambda a: {GROUP: groups.names_at(**a.centres, share_sea=task.share_sea)}
    )
    if (answers[GROUP] == "").all():
        raise InputError(f"no point of {run.name} is in a group of {run.options.by}; check --by")
    return replace(run, answers=answers)


def carries_truth(answers: Answers, options: ScoreOptions) -> bool:
    """Whether the run's folder holds its truth, which suits only the run's own options."""
    if options.stride > 1 or options.region or options.lakes != ScoreOptions().lakes:
        return False
    if not (record := answers.record) or not answers.folder or record.truth.source != "file":
        return False
    return TRUTH in record.sha256 and (answers.folder / TRUTH).exists()


def carried_truth(answers: Answers) -> Columns:
    """The truth that a run's folder holds at its points, if it has the recorded hash."""
    assert answers.folder and answers.record
    columns = read_columns(path := answers.folder / TRUTH, answers.record.sha256.get(TRUTH))
    where = {name: columns.pop(name, answers[name][:0]) for name in ("lat", "lon")}
    if not len(where["lat"]) or ((index := Points.of(**where).find(**answers.where)) < 0).any():
        raise InputError(f"{path} lacks some of the run's points; restore it")
    return {name: values[index] for name, values in columns.items()}


def _covered(task: Task, truth: Truth, answers: Answers) -> Answers:
    """An answers file is not partial for lacking the points that the truth says nothing of."""
    lattice, whole = answers.lattice, answers.grid_points
    if lattice and whole and answers.is_partial and not answers.record:
        cells = Points.of(**lattice.where)
        cells = cells.keeping(inside(answers.region, **cells.where))
        covered = task.covers(truth, **cells.where)
        cells, whole = cells.keeping(covered), whole - int((~covered).sum())
        answers = replace(answers, crowded=is_uneven(answers.with_unanswered.centres, cells.where))
    part = answers.narrowed(lambda each: task.covers(truth, **each.where), lattice, whole)
    if not len(part):
        raise InputError(
            f"{truth.used.name} has no data at any point of {answers.name}; check --truth"
        )
    if outside := len(answers) - len(part):
        note = f"{outside:,} points lie outside the truth, and are left out."
        return replace(part, notes=(*part.notes, note))
    return part


def _within(answers: Answers, region: Region | None) -> Answers:
    if region is None:
        return answers
    lattice = answers.lattice and replace(answers.lattice, window=region)
    whole = int(inside(region, **lattice.where).sum()) if lattice else None
    part = answers.narrowed(lambda each: inside(region, **each.centres), lattice, whole)
    if not len(part):
        raise InputError(
            f"no point of {answers.name} lies in {region.title}; choose another region"
        )
    return replace(part, region=region)
