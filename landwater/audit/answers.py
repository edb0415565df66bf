"""The checks of a run of answers that need no model: question, points, rows and scores."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from landwater.audit.checks import Audit, Check
from landwater.base.options import ScoreOptions
from landwater.base.settings import PromptOptions
from landwater.errors import LandwaterError, brief
from landwater.geo.grid import Point
from landwater.questions.question import Question
from landwater.readouts import readout_of
from landwater.scoring.scored import ScoredRun
from landwater.store.arrays import array_files
from landwater.store.read import Rows, answers_of, read_rows
from landwater.store.record import LAYERS, POINTS, RECORD, SCORES, THOUGHTS, TRUTH, Record
from landwater.store.thoughts import ThoughtFile
from landwater.store.upgrade import may_use_earlier_scoring
from landwater.tasks.choose import is_builtin, task_of
from landwater.workflows.points import choose_points
from landwater.workflows.score import Scorer, carried_truth, carries_truth


def _examples(question: Question) -> str:
    """List every few-shot example, with each answer that a wording gives it."""
    said: dict[Point, dict[str, None]] = {}
    for each in question.each_wording:
        for example, (_, answer) in zip(each.examples, each.turns, strict=True):
            said.setdefault(example.point, {})[repr(answer)] = None
    listed = ", ".join(f"({p.lat:g}, {p.lon:g}) {' or '.join(texts)}" for p, texts in said.items())
    radius = f"{question.example_radius_deg:g}°"
    return f"; points within {radius} of these examples are not scored: {listed}" if said else ""


class AnswersAudit(Audit[Record]):
    def data_checks(self) -> dict[str, Check]:
        checks = {"question": self._question, "points": self._points, "rows": self._rows}
        checks |= {"arrays": self._arrays} if self.record.arrays else {}
        return checks | ({"thoughts": self._thoughts} if self.record.think else {})

    @cached_property
    def rows(self) -> Rows:
        return read_rows(self.folder, self.record)

    def score(self, rows: Rows, *, earlier: bool = False) -> ScoredRun:
        """Score the run as if it held `rows`. With `earlier`, by an earlier release's rules."""
        task = task_of(self.record.question, self.folder / RECORD)
        answers = answers_of(self.folder, self.record, rows, recount=not earlier)
        run = self._scorer.score(task, answers, ScoreOptions(truth=self.options.truth))
        return replace(run, earlier_rules=earlier)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer()

    def _question(self) -> str:
        """An author could put the answers in the prompt, so whatever they changed is shown."""
        question, options, usual = self.record.question, self.record.prompt.options, PromptOptions()
        wording, count = f"the built-in {question.name} wording", len(question.wordings)
        wording = f"{f'all {count} built-in wordings' if count else wording} of {question.task}"
        if not is_builtin(question):
            messages = ", ".join(brief(repr(each.message), 160) for each in question.each_wording)
            wording = f"the author's own wording{'s' * bool(count)}, {messages}"
        variables = options.variables.copy()
        if variables.get("enable_thinking") is bool(self.record.think):
            del variables["enable_thinking"]
        custom = options.model_copy(update={"variables": variables})
        changes = [f"{key} {brief(repr(v), 80)}" for key, v in custom if v != getattr(usual, key)]
        wording += f"; the prompt also has {', '.join(changes)}" if changes else ""
        return wording + _examples(question)

    def _points(self) -> str:
        """An author could keep only the points that came out well."""
        grid = self.record.grid
        stored = self.rows.points
        sample = f", sampled with the author's seed {grid.seed}" if grid.points else ""
        if self.record.points_sha256 is None and grid.is_plain:
            return f"the {len(stored):,} points of the grid {grid.label}{sample}"
        run = self.score(self.rows, earlier=may_use_earlier_scoring(self.record.format_version))
        if grid.at or (run.truth.reader is None):
            return f"the author chose the {len(stored):,} points in {POINTS}; that is not checked"
        again = choose_points(grid, run.task, run.truth)
        if any(
            not np.array_equal(a, b) for a, b in zip(again.columns, stored.columns, strict=True)
        ):
            raise LandwaterError(f"{POINTS} is not what the grid {grid.label} and the truth give")
        return f"the {len(stored):,} points that the grid {grid.label} and the truth give{sample}"

    def _rows(self) -> str:
        rows = self.rows
        if (lacking := len(rows.points) - len(rows.index)) > 0:
            raise LandwaterError(f"{lacking:,} of {len(rows.points):,} points have no row")
        if (np.diff(rows.index) < 0).any():
            raise LandwaterError("the rows are not in the points' order")
        return f"each of {len(rows.index):,} points is there once, and each row is consistent"

    def _thoughts(self) -> str:
        record, rows = self.record, self.rows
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

    def _arrays(self) -> str:
        record, rows, confirmed = self.record, self.rows, []
        for name, file in array_files(self.folder, record, len(rows.points)).items():
            if name not in record.sha256:
                raise LandwaterError(f"{RECORD} has no sha256 of {name}")
            if not file.complete.all():
                raise LandwaterError(f"{name} lacks some of the points")
            values = file.read()
            if name == LAYERS:
                answers = rows.stored[readout_of(record.question).numbers]
                if not np.array_equal(values[rows.index, -1], answers):
                    raise LandwaterError(f"the last layer in {name} is not the run's answer")
                confirmed.append(f"the last layer in {name} is the run's answer")
            elif record.experts:
                repeats = not np.diff(np.sort(values)).all()
                if repeats or values.min() < 0 or values.max() >= record.experts.experts:
                    raise LandwaterError(f"{name} holds a choice that no router could make")
                confirmed.append(f"{name} holds choices that a router could make")
        return f"{', and '.join(confirmed)}; only --model checks the rest"

    def check_scores(self) -> str:
        try:
            return self._check_scores(self.score(self.rows), f"they equal {SCORES}")
        except LandwaterError:
            if not may_use_earlier_scoring(self.record.format_version):
                raise
        return self._check_scores(
            self.score(self.rows, earlier=True),
            f"they equal {SCORES} by an earlier release's rules; `landwater score` gives the "
            "corrected figures",
        )

    def _check_scores(self, run: ScoredRun, equal: str) -> str:
        again, used = dict(run.scores), self.record.truth
        if used.source == "file":  # The auditor's copy may have another name.
            again["truth"] = again["truth"] | used.model_dump(exclude={"sha256"})
        older = may_use_earlier_scoring(self.record.format_version)  # It may lack later metrics.
        keys = (metric.key for metric in run.task.metrics[: 3 if older else None])
        inside = again.keys() & {"layers", "experts"}
        self.require_scores(["points", "truth", "intervals", *keys, *inside], again)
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
