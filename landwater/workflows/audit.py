"""The audit of a stored run that needs no model: its files, question, points, rows and scores."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from landwater.base.options import PathLike, ScoreOptions
from landwater.base.settings import PromptOptions
from landwater.errors import InputError, LandwaterError, brief, some
from landwater.readouts import readout_of
from landwater.scoring.agreement import Verdict
from landwater.scoring.scored import ScoredRun
from landwater.store.read import read_rows, read_run, stored_sha256
from landwater.store.record import (
    POINTS,
    RECORD,
    RESULTS,
    SCORES,
    THOUGHTS,
    TRUTH,
    read_json,
    read_record,
)
from landwater.store.thoughts import ThoughtFile
from landwater.tasks.choose import is_builtin, task_of
from landwater.workflows.points import choose_points
from landwater.workflows.score import Scorer, carried_truth, carries_truth


@dataclass(frozen=True)
class Finding:
    """Only the answers asked again have a `verdict`."""

    check: str
    passed: bool
    detail: str
    verdict: Verdict | None = None


def attempt(name: str, check: Callable[[], str]) -> Finding:
    """A check returns what it found to hold, or raises what it did not."""
    try:
        return Finding(name, True, check())
    except LandwaterError as error:
        return Finding(name, False, str(error))


def check_hashes(folder: Path, names: dict[str, str], results: Iterable[str], command: str) -> str:
    if not set(results) <= set(names):
        raise LandwaterError(
            f"the {command} is not finished; repeat its `landwater {command}` command"
        )
    if absent := [name for name in names if not (folder / name).is_file()]:
        raise LandwaterError(f"missing: {', '.join(absent)}")
    if changed := [name for name in names if stored_sha256(folder / name) != names[name]]:
        raise LandwaterError(f"changed since the {command} finished: {', '.join(changed)}")
    return f"{', '.join(names)} match their recorded sha256"


class Audit:
    """`truth` says where the recorded truth is, if it was a file."""

    def __init__(self, folder: Path, truth: PathLike | None = None) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a run folder; only a run has the record to verify")
        self.folder, self.record, self._truth = folder, read_record(folder), truth
        self._scored: ScoredRun | None = None

    def findings(self) -> list[Finding]:
        checks = {
            "hashes": self._hashes,
            "question": self._question,
            "points": self._points,
            "rows": self._rows,
            "scores": self._scores,
        }
        if self.record.think:
            checks["thoughts"] = self._thoughts
        found = [attempt(name, check) for name, check in checks.items()]
        if reason := self.record.model.unrepeatable:
            return [*found, Finding("source", True, reason)]
        return [*found, attempt("self-check", self._self_check)]

    def _open(self) -> ScoredRun:
        """The run as the release that stored its scores read it."""
        if self._scored is None:
            runs, errors = [], []
            for is_current in (True, False):
                try:
                    run = replace(self._score(recount=is_current), class_tiles=is_current)
                    runs.append(run)
                    if not self._mismatches(run):
                        self._scored = run
                        return run
                except LandwaterError as error:
                    errors.append(error)
            if not runs:
                raise errors[0]
            self._scored = runs[0]
        return self._scored

    def _score(self, *, recount: bool) -> ScoredRun:
        task = task_of(self.record.question, self.folder / RECORD)
        answers = read_run(self.folder, recount=recount)
        return Scorer().score(task, answers, ScoreOptions(truth=self._truth))

    def _mismatches(self, run: ScoredRun) -> list[str]:
        again, used = dict(run.scores), self.record.truth
        if used.source == "file":  # The auditor's copy may have another name.
            again["truth"] = again["truth"] | used.model_dump(exclude={"sha256"})
        # Notes are prose, which a later release may reword.
        stored = read_json(self.folder / SCORES) | {"notes": again["notes"]}
        return list(mismatches(stored, again, ""))

    def _hashes(self) -> str:
        return check_hashes(self.folder, self.record.sha256, RESULTS, "run")

    def _question(self) -> str:
        """An author could put the answers in the prompt, so whatever is their own is shown."""
        question, options, usual = self.record.question, self.record.prompt.options, PromptOptions()
        wording = f"the built-in {question.name} wording of {question.task}"
        if not is_builtin(question):
            wording = f"the author's own wording, {brief(repr(question.message), 160)}"
        variables = options.variables.copy()
        if variables.get("enable_thinking") is bool(self.record.think):
            del variables["enable_thinking"]
        own = options.model_copy(update={"variables": variables})
        changes = [f"{key} {brief(repr(v), 80)}" for key, v in own if v != getattr(usual, key)]
        return wording + (f"; the prompt also has {', '.join(changes)}" if changes else "")

    def _points(self) -> str:
        """An author could keep only the points that came out well."""
        grid = self.record.grid
        stored = read_rows(self.folder, self.record).points
        sample = f", sampled with the author's seed {grid.seed}" if grid.points else ""
        if self.record.points_sha256 is None and grid.is_plain:
            return f"the {len(stored):,} points of the grid {grid.label}{sample}"
        run = self._open()
        if grid.at or (run.truth.reader is None):
            return f"the author chose the {len(stored):,} points in {POINTS}; that is not checked"
        again = choose_points(grid, run.task, run.truth)
        if any(
            not np.array_equal(a, b) for a, b in zip(again.columns, stored.columns, strict=True)
        ):
            raise LandwaterError(f"{POINTS} is not what the grid {grid.label} and the truth give")
        return f"the {len(stored):,} points that the grid {grid.label} and the truth give{sample}"

    def _rows(self) -> str:
        rows = read_rows(self.folder, self.record)
        if (lacking := len(rows.points) - len(rows.index)) > 0:
            raise LandwaterError(f"{lacking:,} of {len(rows.points):,} points have no row")
        if (np.diff(rows.index) < 0).any():
            raise LandwaterError("the rows are not in the points' order")
        return f"each of {len(rows.index):,} points is there once, and each row is consistent"

    def _thoughts(self) -> str:
        record, rows = self.record, read_rows(self.folder, self.record)
        thoughts = ThoughtFile(self.folder, record, rows.points)
        if THOUGHTS not in record.sha256:
            raise LandwaterError(f"{RECORD} has no sha256 of {THOUGHTS}")
        if not thoughts.complete.all() or thoughts.lines != thoughts.length.size:
            raise LandwaterError(f"{THOUGHTS} does not hold each point's samples once")
        if (np.sign(thoughts.length - record.think) + 1 != thoughts.cut).any():
            raise LandwaterError("a thought's length is at odds with the budget or with `cut`")
        readout = readout_of(record.question)
        mass = thoughts.mass[rows.index].mean(axis=1)
        if readout.has_logits and not np.allclose(
            mass, readout.readings(rows.table)["mass"], atol=0
        ):
            raise LandwaterError("the thoughts' masses are not those of their rows")
        return (
            f"{thoughts.lines:,} thoughts fit their rows; only --model checks that the model "
            "wrote them"
        )

    def _scores(self) -> str:
        stored, run, used = read_json(self.folder / SCORES), self._open(), self.record.truth
        if lacking := {"points", "truth", "intervals", *(m.key for m in run.task.metrics)} - {
            *stored
        }:
            raise LandwaterError(f"{SCORES} lacks {some(sorted(lacking))}")
        if wrong := self._mismatches(run):
            raise LandwaterError(f"do not recompute: {some(wrong)}")
        equal = f"they equal {SCORES}"
        if not run.class_tiles:
            equal += " by an earlier release's rules; `landwater score` gives the corrected figures"
        if run.truth.reader is None:
            return (
                f"recomputed against {TRUTH}, {equal}. That truth is the author's own, "
                f"from {used.name!r}; to check it too, give that file with --truth"
            )
        carried = carried_truth(run.answers) if carries_truth(run.answers, run.options) else {}
        for name, values in carried.items():
            if not np.allclose(values, run.answers.table.get(name, np.inf), equal_nan=True):
                raise LandwaterError(f"the column {name} of {TRUTH} is not what {used.name} gives")
        whose = f"the author's file {used.name}" if used.source == "file" else run.truth.used.name
        return f"recomputed against {whose}, {equal}"

    def _self_check(self) -> str:
        if not self.record.origin.machines:
            raise LandwaterError(f"{RECORD} names no machine that answered; restore it")
        if (check := self.record.self_check) is None:
            if any(worker.engine == "shared" for worker in self.record.stints):
                return "none recorded, though the shared engine answered; only --model checks it"
            return "none recorded; only points asked with the shared engine get one"
        detail = (
            f"as recorded, shared and plain differed by at most {check.largest_difference:.2g} "
            f"at {check.points} points"
        )
        if not check.passed:
            raise LandwaterError(f"{detail}; repeat the run with --engine plain")
        return detail


def mismatches(stored: Any, again: Any, key: str) -> Iterator[str]:
    """Only stored keys are compared, since a later release may add scores."""
    if isinstance(stored, list) and isinstance(again, list) and len(stored) == len(again):
        stored, again = dict(enumerate(stored)), dict(enumerate(again))
    if isinstance(stored, dict) and isinstance(again, dict):
        for name, value in stored.items():
            yield from mismatches(value, again.get(name), f"{key}.{name}".lstrip("."))
    elif isinstance(stored, float) and isinstance(again, float):
        if not math.isclose(stored, again, rel_tol=1e-7, abs_tol=1e-7):
            yield key
    elif stored != again:
        yield key
