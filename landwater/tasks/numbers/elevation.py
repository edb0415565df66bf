"""Elevation: the number that has built-in questions and truths, on four worlds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from landwater.base.options import ScoreOptions
from landwater.geo.worlds import EARTH
from landwater.questions.elevation import elevation_phrasings, elevation_question
from landwater.questions.question import Question
from landwater.scoring.joined import JoinedRun
from landwater.scoring.metrics import Form, Metric, Scores, show
from landwater.scoring.task import Baseline, Columns
from landwater.store.answers import Answers
from landwater.store.record import TruthUsed
from landwater.tasks.numbers.scores import PEARSON, SKILL, SPEARMAN, error_metrics, with_unit
from landwater.tasks.numbers.task import Numbers
from landwater.truth.choose import Truth, open_surface
from landwater.truth.numbers import Range


@dataclass(frozen=True)
class Elevation(Numbers):
    """It is scored as MoonMapBench scores it: ranked by skill, against a truth without gaps."""

    range: Range = (-8000, 8000)
    quantity: str = field(default="Height", compare=False)
    unit: str | None = field(default="m", compare=False)

    column, truth_column, suffix = "elevation_m", "truth_m", "_m"
    partial_truth = False
    readouts = ("bands", "number")

    @property
    def form(self) -> Form:
        return with_unit("m", 0)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        mae, *others = error_metrics("_m", with_unit("m", 1))
        return (SKILL, mae, PEARSON, SPEARMAN, *others)

    @property
    def baselines(self) -> Mapping[str, Baseline]:
        zero, cell = Baseline("Always 0 m"), Baseline("Cell mean", ceiling=True)
        return {"always_zero": zero, **super().baselines, "cell_average": cell}

    def question(self, phrasing: str | None, readout: str | None) -> Question:
        return elevation_question(self.name, phrasing or "hemisphere", number=readout == "number")

    def phrasings(self, readout: str | None) -> Sequence[str]:
        return elevation_phrasings(number=readout == "number")

    def asking(self, question: Question) -> Self:
        if question.number:
            raise ValueError(
                "[number] is a task of its own; remove task, and set world in [number]"
            )
        if question.candidates and not question.bands:
            raise ValueError(f"a {self.name} question takes no [answers]; use [bands], or neither")
        return self

    def open_truth(self, spec: str | None) -> Truth:
        return open_surface(self.world, spec)

    def own_truth(self, answers: Answers) -> Truth | None:
        used = TruthUsed(source="column", name="the file's own truth_m")
        return Truth(used) if "truth_m" in answers else None

    def join(self, truth: Truth, answers: Answers, options: ScoreOptions) -> Columns:
        truth.reader.heights_m(**answers.where)  # Refuses gaps.
        columns = super().join(truth, answers, options)
        if lattice := answers.lattice:
            means = truth.reader.cell_means(lattice)
            columns["cell_mean_m"] = means[lattice.cells(**answers.centres)]
        return columns

    def headline(self, scores: Scores) -> str:
        mae, mean = (show(scores[key], self.form) for key in ("mae_m", "mae_mean_m"))
        return f"Skill {SKILL.show(scores)}, MAE {mae} (always the mean {mean})"

    def ranking_notes(self, runs: Sequence[JoinedRun]) -> list[str]:
        return ["Only the number readout compares with MoonMapBench."] * (self.world != EARTH)
