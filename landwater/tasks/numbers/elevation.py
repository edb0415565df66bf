"""The height of the Moon, Mars or Mercury: its truth, scores and maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from landwater.base.options import ScoreOptions
from landwater.questions import bands
from landwater.questions.elevation import elevation_question
from landwater.questions.question import Question
from landwater.scoring.baselines import Reference
from landwater.scoring.joined import JoinedRun
from landwater.scoring.layers import Layer, Scale
from landwater.scoring.metrics import Metric, Scores, decimal, metres, percent, show, whole_metres
from landwater.scoring.quadrants import QuadrantRow, quadrant_means
from landwater.scoring.task import Baseline, Columns, Layers, Statistics, Task
from landwater.store.answers import Answers
from landwater.store.record import TruthUsed
from landwater.store.variables import Variable
from landwater.tasks.numbers import scores as elevation_scores
from landwater.tasks.numbers.scores import distribution
from landwater.truth.choose import Truth, open_surface

_MAE = "The mean distance between the answer and the true height."
_NARROW = 0.1  # Of the fixed colour scale. Answers within so little would be one flat colour.


@dataclass(frozen=True)
class Elevation(Task):
    limit_m: int = 8000  # Of the colours. Fixed, so that one colour is one height in every figure.

    column = "elevation_m"
    metrics = (
        Metric(
            "skill",
            "Skill",
            decimal,
            "How much nearer the truth the answers are than the mean height is: 0 is no nearer, "
            "and 1 is perfect.",
        ),
        Metric("mae_m", "MAE", metres, _MAE, lower_is_better=True),
        Metric("correlation", "Correlation", decimal, "Whether the answers rise with the truth."),
        Metric("mae_weighted_m", "MAE", metres, _MAE, weighted=True, lower_is_better=True),
        Metric(
            "rmse_m", "RMSE", metres, "The root of the mean squared error.", lower_is_better=True
        ),
        Metric("bias_m", "Bias", metres, "The mean of answer minus truth."),
    )
    change = Metric(
        "mean_change_m", "Mean change", whole_metres, "The mean distance between answers."
    )
    baselines: ClassVar[Mapping[str, Baseline]] = {
        "always_zero": Baseline("Always 0 m"),
        "always_mean": Baseline("Always mean"),
        "latitude_only": Baseline("Latitude only"),
        "cell_average": Baseline("Cell mean", ceiling=True),
        "right_band": Baseline("Right band", ceiling=True),
    }
    exported: ClassVar[Mapping[str, tuple[str, str]]] = {
        "elevation_m": ("the model's elevation", "m")
    }
    readouts = ("bands", "number")

    def question(self, phrasing: str | None, readout: str | None) -> Question:
        return elevation_question(self.name, phrasing or "hemisphere", number=readout == "number")

    def asking(self, question: Question) -> Self:
        if question.candidates and not question.bands:
            raise ValueError(f"a {self.name} question takes no [answers]; use [bands], or neither")
        return self

    def open_truth(self, spec: str | None) -> Truth:
        return open_surface(self.world, spec)

    def own_truth(self, answers: Answers) -> Truth | None:
        used = TruthUsed(source="column", name="the file's own truth_m")
        return Truth(used) if "truth_m" in answers else None

    def join(self, truth: Truth, answers: Answers, options: ScoreOptions) -> Columns:
        surface, reference = truth.reader, Reference.of(answers.region)
        columns = {"truth_m": surface.heights_m(**answers.where)}
        known = surface.raster.bilinear(**reference.where)
        filled = ~np.isnan(known)
        columns["by_latitude"] = reference.keeping(filled).by_latitude(
            known[filled], lat=answers.centres["lat"]
        )
        if lattice := answers.lattice:
            means = surface.raster.cell_means(lattice)
            columns["cell_mean_m"] = means[lattice.cells(**answers.centres)]
        return columns

    def true_map(
        self, truth: Truth, options: ScoreOptions, *, lat: np.ndarray, lon: np.ndarray
    ) -> np.ndarray | None:
        return truth.reader.image_m(lat=lat, lon=lon)

    def statistics(self, run: JoinedRun) -> Statistics:
        return elevation_scores.statistics(run)

    def baseline_statistics(self, run: JoinedRun) -> dict[str, Statistics | None]:
        return elevation_scores.baselines(run)

    def worst_answers(self, table: pd.DataFrame) -> pd.DataFrame:
        """A missing answer is the highest or lowest true height, whichever is farther."""
        truth = table["truth_m"].fillna(table["truth_m"].mean())
        low, high = truth.min(), truth.max()
        said = table["elevation_m"]
        said = said.where(said.notna(), np.where(truth > (low + high) / 2, low, high))
        table = table.drop(columns=bands.find_columns(table.columns)[0])
        return table.assign(truth_m=truth, elevation_m=said)

    def details(self, run: JoinedRun, scores: Scores) -> Scores:
        return elevation_scores.details(run, scores)

    def quadrants(self, run: JoinedRun) -> Scores:
        error = run["elevation_m"] - run["truth_m"]
        return {"bias_m": quadrant_means(run, error), "mae_m": quadrant_means(run, np.abs(error))}

    def quadrant_rows(self) -> list[QuadrantRow]:
        shown = {"bias_m": "mean error", "mae_m": "MAE"}.items()
        return [QuadrantRow(Metric(key, name, whole_metres), charted=True) for key, name in shown]

    def layers(self, run: JoinedRun) -> Layers:
        limit, said, true = self.limit_m, run["elevation_m"], run["truth_m"]
        height = Scale("Height (m)", "viridis", -limit, limit, whole_metres)
        error = Scale("Answer minus truth (m)", "RdBu_r", -limit, limit, whole_metres)
        own = Scale.fitted("Answer (m)", said, whole_metres)
        hidden = bool(np.ptp(said)) and own.high - own.low < _NARROW * 2 * limit
        narrow = "The answers barely vary, which hides their pattern. " * hidden
        narrow += "The colours span only this run's range."
        found = {
            "map": Layer("Heights", said, height, plotted=True),
            "own-range": Layer(
                "Heights, on their own range", said, own, featured=hidden, meaning=narrow
            ),
            "truth": Layer("Truth", true, height),
            "errors": Layer("Errors", said - true, error, plotted=True),
        }
        if banded := distribution(run.answers):
            low, high = bands.central_range(*banded)
            width = Scale("Width of the 80% range (m)", "magma_r", 0, 2 * limit, whole_metres)
            found["uncertainty"] = Layer("Uncertainty", high - low, width, plotted=True)
        return found

    def headline(self, scores: Scores) -> str:
        mae, mean = (show(scores[key], whole_metres) for key in ("mae_m", "mae_mean_m"))
        return f"Skill {self.metrics[0].show(scores)}, MAE {mae} (always the mean {mean})"

    def remarks(self, run: JoinedRun, scores: Scores, layers: Layers) -> list[str]:
        lines = []
        if scores["crps_m"] is not None:
            crps = Metric("crps_m", "CRPS", whole_metres).with_interval(scores)
            inside, width = (
                show(scores["inside_80"], percent),
                show(scores["width_80_m"], whole_metres),
            )
            lines += [
                f"CRPS of the distribution: {crps}.",
                f"The truth is inside the 80% range at {inside} of points; "
                f"that range averages {width}.",
            ]
        if layers["own-range"].featured:
            lines.append(
                "The answers barely vary, so the map also shows them on their own range; "
                "the correlation says whether they follow the terrain."
            )
        return lines

    def ranking_notes(self, runs: Sequence[JoinedRun]) -> list[str]:
        return ["Only the number readout compares with MoonMapBench."]

    def variables(self, answers: Answers) -> dict[str, Variable]:
        found = super().variables(answers)
        if "truth_m" in answers:
            found["truth_m"] = Variable.of(answers["truth_m"], "the file's own true elevation", "m")
        if banded := distribution(answers):
            (shares, edges_m), (low, high) = banded, bands.central_range(*banded)
            found["p10_m"] = Variable.of(low, "10th percentile of the model's elevation", "m")
            found["p90_m"] = Variable.of(high, "90th percentile of the model's elevation", "m")
            unit = {"units": "m"}
            edges = {"band_low_m": (edges_m[:-1], unit), "band_high_m": (edges_m[1:], unit)}
            attrs = {"long_name": "probability of the band", "units": "1"}
            found["p_band"] = Variable(shares, attrs, "band", edges)
        return found
