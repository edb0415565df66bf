"""A task: what is asked, what is right, and how the two are compared and drawn.

Scoring, leaderboards, figures, the page, exports and audits know tasks only through this class.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from landwater.base.options import ScoreOptions
from landwater.errors import InputError
from landwater.geo.worlds import EARTH
from landwater.questions.question import Question
from landwater.scoring.joined import JoinedRun
from landwater.scoring.layers import Layer
from landwater.scoring.metrics import Metric, QuadrantRow, Scores, Table, percent
from landwater.store.answers import Answers
from landwater.store.variables import Variable
from landwater.truth.choose import Truth

Columns = dict[str, np.ndarray]
Layers = dict[str, Layer]
Statistics = dict[str, np.ndarray]  # Each as `scoring.bootstrap` makes them.
TASK_OPTIONS = ("threshold", "lakes")  # The fields of ScoreOptions that only some tasks use.


@dataclass(frozen=True)
class Baseline:
    """A way of answering that needs no model. A `ceiling` is made from the truth at the points."""

    label: str
    ceiling: bool = False


@dataclass(frozen=True)
class Task(ABC):
    """Runs of equal tasks can be ranked together."""

    name: str
    title: str
    world: str | None = EARTH

    column: ClassVar[str]  # The reading that holds a point's answer.
    score_options: ClassVar[tuple[str, ...]] = ()  # Which of TASK_OPTIONS change its scores.
    share_sea: ClassVar[bool] = False  # Whether `--by` gives each sea point to the nearest group.
    partial_truth: ClassVar[bool] = False  # Whether its truth may leave places out.
    threshold_label: ClassVar[str] = ""  # What --threshold sets, if this task uses it.
    # The long name and units of each reading to export, in the order of a GeoTIFF's bands.
    exported: ClassVar[Mapping[str, tuple[str, str]]] = {}
    readouts: ClassVar[tuple[str, ...]] = ()  # Values of --readout that change the question.

    @property
    @abstractmethod
    def metrics(self) -> tuple[Metric, ...]:
        """The score card's rows. The first ranks runs, and a leaderboard shows the first three."""

    @property
    def change(self) -> Metric:
        """The mean of `differences`."""
        return Metric("flips", "Flips", percent, "The share of points with another answer.")

    @property
    def baselines(self) -> Mapping[str, Baseline]:
        return {}

    # What is asked.

    @abstractmethod
    def question(self, phrasing: str | None, readout: str | None) -> Question:
        """The built-in question. `readout` is one of `readouts`."""

    def phrasings(self, readout: str | None) -> Sequence[str]:
        """The built-in wordings that `--phrasing all` asks."""
        return ()

    def read_question(self, keys: dict[str, Any], where: object) -> Question:
        """The question of a task file with these `keys`."""
        return Question.of(keys, where)

    def asking(self, question: Question) -> Self:
        """This task as `question` sets it. Raises ValueError if the question does not suit it."""
        return self

    def cautions(self, question: Question, truth: Truth) -> list[str]:
        """What a user may not have meant, said before any asking."""
        return []

    # What is right.

    @abstractmethod
    def open_truth(self, spec: str | None) -> Truth:
        """Open the truth. `spec` is the value of `--truth`."""

    def own_truth(self, answers: Answers) -> Truth | None:
        """The truth of an answers file that has its own column for it."""
        return None

    def true_values(
        self, truth: Truth, *, lat: np.ndarray, lon: np.ndarray, lakes: str = "land"
    ) -> np.ndarray:
        """The `truth` layer's value at any places, or NaN. The coordinates broadcast."""
        raise InputError(f"the truth of {self.name} is known only at a run's points")

    def covers(self, truth: Truth, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """Which points the truth has data for. The others are not asked."""
        if not self.partial_truth:
            return np.ones(len(lat), bool)
        return ~np.isnan(self.true_values(truth, lat=lat, lon=lon))

    @abstractmethod
    def join(self, truth: Truth, answers: Answers, options: ScoreOptions) -> Columns:
        """Read the truth at the points, as columns of numbers. It must not use the answers."""

    def true_answers(
        self, truth: Truth, *, lat: np.ndarray, lon: np.ndarray
    ) -> tuple[np.ndarray, Sequence[str]]:
        """For few-shot examples: each point's number or candidate's index, and the place's name."""
        raise InputError(f"{self.name} cannot draw examples from its truth; drop --examples")

    # How they compare.

    @abstractmethod
    def statistics(self, run: JoinedRun) -> Statistics:
        """Compute each score and its bootstrap draws, for at least every one of `metrics`."""

    def baseline_statistics(self, run: JoinedRun) -> dict[str, Statistics | None]:
        """Compute the scores of each of `baselines`, or None if this truth cannot give it."""
        return {}

    def worst_answers(self, table: pd.DataFrame) -> pd.DataFrame | None:
        """The table with a wrong answer for each point that has none, and each `unread` reply.

        `table` has the columns of `join` at every point, and NaN for the missing readings.
        """
        return None

    def threshold_statistics(self, run: JoinedRun) -> dict[Metric, np.ndarray]:
        """Compute the scores that depend on --threshold, for the page's slider."""
        return {}

    def details(self, run: JoinedRun, scores: Scores) -> Scores:
        """Further keys for `score --json`, such as `notes`. `scores` has the statistics."""
        return {}

    def constant_answer(self, run: JoinedRun) -> str | None:
        """Name the answer if the model gives the same one at every point."""
        said = run[self.column]
        return str(said[0]) if (said == said[0]).all() else None

    def differences(self, one: JoinedRun, other: JoinedRun) -> np.ndarray:
        """How far apart two runs' answers are at each point."""
        return np.abs(1.0 * self.layers(one)["map"].values - self.layers(other)["map"].values)

    def quadrants(self, run: JoinedRun) -> Scores:
        """What `quadrants --json` prints after the heading."""
        return {"mean_answer": run.quadrant_means(self.layers(run)["map"].values)}

    def quadrant_rows(self) -> list[QuadrantRow]:
        return [QuadrantRow(Metric("mean_answer", "mean answer", self.change.form), charted=True)]

    def ranking(self, run: JoinedRun) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """For ROC and calibration: the log-odds and probability of a fact, and the fact."""
        return None

    # How a probe is fitted to the truth.

    def probe_targets(self, table: pd.DataFrame) -> pd.DataFrame:
        """Give the columns of numbers that a probe is fitted to, from those of `join`."""
        raise InputError(f"the task {self.name} cannot be probed; choose another --task")

    def read_predictions(self, predicted: np.ndarray) -> tuple[Self, Columns]:
        """Turn predictions of `probe_targets` into readings, with the task that scores them."""
        return self, {self.column: predicted[:, 0]}

    # How they are shown.

    @abstractmethod
    def layers(self, run: JoinedRun) -> Layers:
        """Give the layers to draw: at least `map` (the answers), `truth` and `errors`."""

    def headline(self, scores: Scores) -> str:
        """One line for a map's title."""
        first = self.metrics[:2]
        return "; ".join(f"{m.label(scores['weights'])} {m.show(scores)}" for m in first)

    def remarks(self, run: JoinedRun, scores: Scores, layers: Layers) -> list[str]:
        """Sentences under the score card."""
        return []

    def tables(self, scores: Scores) -> list[Table]:
        """Tables above the score card."""
        return []

    def ranking_notes(self, runs: Sequence[JoinedRun]) -> list[str]:
        """Sentences under a leaderboard."""
        return []

    def variables(self, answers: Answers) -> dict[str, Variable]:
        known = dict(self.exported) | {
            "mass": ("probability on the candidate answers", "1"),
            "votes": ("answers given for the point", "1"),
        }
        return {n: Variable.of(answers[n], *known[n]) for n in known if n in answers}
