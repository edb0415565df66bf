"""A quantity at each place, such as temperature. Its unit, range and world are data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import ConfigDict

from landwater.base.options import ScoreOptions
from landwater.base.settings import Settings
from landwater.errors import InputError
from landwater.geo.worlds import EARTH
from landwater.questions import bands
from landwater.questions.candidates import ESTIMATE
from landwater.questions.question import Question
from landwater.questions.units import same_unit
from landwater.scoring.baselines import Reference
from landwater.scoring.joined import JoinedRun
from landwater.scoring.layers import Scale
from landwater.scoring.metrics import (
    Form,
    Metric,
    QuadrantRow,
    Scores,
    percent,
    show,
    show_interval,
)
from landwater.scoring.task import Baseline, Columns, Layers, Statistics, Task
from landwater.store.answers import Answers
from landwater.store.variables import Variable
from landwater.tasks.numbers import maps
from landwater.tasks.numbers import scores as number_scores
from landwater.tasks.numbers.scores import PEARSON, SKILL, SPEARMAN, distribution, with_unit
from landwater.truth.choose import NAMED, Truth, from_file, open_land_mask
from landwater.truth.numbers import Range, open_numbers


class TruthSettings(Settings):
    """The `[truth]` table of a task file, without its `file`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    column: str | None = None
    layer: str | None = None
    land_only: bool = False


@dataclass(frozen=True)
class Numbers(Task):
    """The `[number]` and the truth of a task file.

    Fields that only say how it was asked are not compared, so that bands, written numbers and
    ratings of one truth are ranked together.
    """

    title: str = field(compare=False)
    range: Range = None  # Of the colours, and of a task file's truth.
    settings: TruthSettings = field(default_factory=TruthSettings)
    quantity: str = field(default="Number", compare=False)
    unit: str | None = field(default=None, compare=False)
    edges: tuple[float, ...] | None = field(default=None, compare=False)
    rating: tuple[int, int] | None = field(default=None, compare=False)

    column = ESTIMATE
    truth_column: ClassVar[str] = "truth"
    suffix: ClassVar[str] = ""  # It ends each column and key that has the unit.
    partial_truth = True

    @property
    def form(self) -> Form:
        return with_unit(self.unit or "")

    @property
    def metrics(self) -> tuple[Metric, ...]:
        mae, *others = number_scores.error_metrics("", self.form)
        return (SPEARMAN, mae, SKILL, PEARSON, *others)

    @property
    def change(self) -> Metric:
        key = f"mean_change{self.suffix}"
        form = with_unit("") if self.rating else self.form
        return Metric(key, "Mean change", form, "The mean distance between answers.")

    @property
    def baselines(self) -> Mapping[str, Baseline]:
        return {
            "always_mean": Baseline("Always mean"),
            "latitude_only": Baseline("Latitude only"),
            "right_band": Baseline("Right band", ceiling=True),
        }

    def question(self, phrasing: str | None, readout: str | None) -> Question:
        raise InputError("a number to ask for comes from a task file; give --task FILE.toml")

    def asking(self, question: Question) -> Self:
        if not (number := question.number):
            raise ValueError("a question for a number needs [number] with its unit")
        settings = TruthSettings.of(question.truth or {}, "[truth]")
        if settings.land_only and number.world != EARTH:
            raise ValueError("land_only in [truth] is for the Earth; remove it")
        return replace(
            self,
            title=maps.labelled(number.name, number.unit or ""),
            world=number.world,
            range=number.range,
            settings=settings,
            quantity=number.name,
            unit=number.unit,
            edges=number.edges,
            rating=number.scale,
        )

    def open_truth(self, spec: str | None) -> Truth:
        if spec in NAMED:
            raise InputError("this number needs its truth; set file in [truth], or give --truth")
        chosen = self.settings.model_dump(include={"column", "layer"})
        read = partial(open_numbers, world=str(self.world), possible=self.range, **chosen)
        return from_file(str(spec), read)

    def true_values(
        self, truth: Truth, *, lat: np.ndarray, lon: np.ndarray, lakes: str = "land"
    ) -> np.ndarray:
        values = truth.reader.values(lat=lat, lon=lon)
        if self.settings.land_only:
            return np.where(open_land_mask().reader.land(lat=lat, lon=lon), values, np.nan)
        return values

    def join(self, truth: Truth, answers: Answers, options: ScoreOptions) -> Columns:
        values = self.true_values(truth, lat=answers["lat"], lon=answers["lon"])
        self._require_unit(truth, values)
        if truth.points:
            reference = Reference(**truth.points, step_deg=10).within(answers.region)
        else:
            reference = Reference.of(answers.region or truth.reader.box)
        known = self.true_values(truth, lat=reference.lat, lon=reference.lon)
        columns = {self.truth_column: values}
        if (filled := ~np.isnan(known)).any():
            lat = answers.centres["lat"]
            columns["by_latitude"] = reference.keeping(filled).by_latitude(known[filled], lat=lat)
        return columns

    def _require_unit(self, truth: Truth, values: np.ndarray) -> None:
        name, declared = truth.used.name, truth.reader.unit
        if declared and self.unit is not None and not same_unit(declared, self.unit):
            raise InputError(
                f"{name} is in {declared!r}, but unit in [number] is {self.unit!r}; ask in the "
                "raster's unit and write it as the raster does, or convert the raster"
            )
        if (edges := self.edges) and np.mean((values < edges[0]) | (values > edges[-1])) > 0.5:
            raise InputError(
                f"{name} runs from {values.min():g} to {values.max():g} at these points, mostly "
                f"outside the bands ({edges[0]:g} to {edges[-1]:g}); check its unit, or the edges"
            )

    def true_answers(
        self, truth: Truth, *, lat: np.ndarray, lon: np.ndarray
    ) -> tuple[np.ndarray, Sequence[str]]:
        return self.true_values(truth, lat=lat, lon=lon), ()

    def statistics(self, run: JoinedRun) -> Statistics:
        return number_scores.statistics(run, run[self.column], self.suffix, in_unit=not self.rating)

    def baseline_statistics(self, run: JoinedRun) -> dict[str, Statistics | None]:
        return number_scores.baselines(run, self.suffix, self.baselines)

    def worst_answers(self, table: pd.DataFrame) -> pd.DataFrame:
        """Fill each gap with the highest or lowest true value or rating, whichever is worse."""
        truth = table[self.truth_column].fillna(table[self.truth_column].mean())
        low, high = self.rating or (truth.min(), truth.max())
        middle = truth.median() if self.rating else (low + high) / 2
        said = table[self.column]
        said = said.where(said.notna(), np.where(truth > middle, low, high))
        table = table.drop(columns=bands.find_columns(table.columns)[0])
        return table.assign(**{self.truth_column: truth, self.column: said})

    def details(self, run: JoinedRun, scores: Scores) -> Scores:
        return {"unit": self.unit} | number_scores.details(run, scores, in_unit=not self.rating)

    def constant_answer(self, run: JoinedRun) -> str | None:
        """For bands, the answer is the likeliest band, though the estimates may still vary."""
        if banded := distribution(run.answers):
            shares, edges = banded
            low, *others = np.unique(shares.argmax(axis=1))
            return None if others else show_interval(edges[low : low + 2].tolist(), self.form)
        said = run[self.column]
        return None if np.ptp(said) else self.change.form(said[0])

    def quadrants(self, run: JoinedRun) -> Scores:
        said, true = run[self.column], run[self.truth_column]
        error = (said - true) * (np.nan if self.rating else 1)
        values = error, np.abs(error), maps.percentile_errors(said, true)
        rows = zip(self.quadrant_rows(), values, strict=True)
        return {row.metric.key: run.quadrant_means(each) for row, each in rows}

    def quadrant_rows(self) -> list[QuadrantRow]:
        suffix, in_unit = self.suffix, not self.rating
        in_rank = Metric("percentile_bias", "mean error in percentile", "{:z.0f}".format)
        return [
            QuadrantRow(Metric(f"bias{suffix}", "mean error", self.form), charted=in_unit),
            QuadrantRow(Metric(f"mae{suffix}", "MAE", self.form), charted=in_unit),
            QuadrantRow(in_rank, charted=not in_unit),
        ]

    def probe_targets(self, table: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({self.column: table[self.truth_column].astype(float)})

    def read_predictions(self, predicted: np.ndarray) -> tuple[Self, Columns]:
        """Predictions are in the truth's unit, even where the model is asked for a rating."""
        return replace(self, rating=None), {self.column: predicted[:, 0]}

    def layers(self, run: JoinedRun) -> Layers:
        unit = self.unit or ""
        fitted = Scale.fitted("", run[self.truth_column])
        low, high = self.range or (fitted.low, fitted.high)
        scale = Scale(maps.labelled(self.quantity, unit), "viridis", low, high, self.form)
        rating = None
        if self.rating:
            label = "Rating, {} to {}".format(*self.rating)
            rating = Scale(label, "viridis", *self.rating, with_unit(""))
        return maps.layers(run, run[self.column], run[self.truth_column], scale, unit, rating)

    def headline(self, scores: Scores) -> str:
        latitude = SPEARMAN.show(scores["baselines"]["latitude_only"] or {})
        line = f"Spearman {SPEARMAN.show(scores)} (latitude only {latitude})"
        return line if self.rating else f"{line}, MAE {show(scores['mae'], self.form)}"

    def remarks(self, run: JoinedRun, scores: Scores, layers: Layers) -> list[str]:
        lines, suffix = [], self.suffix
        if scores[f"crps{suffix}"] is not None:
            crps = Metric(f"crps{suffix}", "CRPS", self.form).with_interval(scores)
            width = show(scores[f"width_80{suffix}"], self.form)
            lines += [
                f"CRPS of the distribution: {crps}.",
                f"The truth is inside the 80% range at {show(scores['inside_80'], percent)} of "
                f"points; that range averages {width}.",
            ]
        if layers["own-range"].featured:
            lines.append(
                "The answers barely vary or run off the colour scale, so the map also shows them "
                "on their own; the correlations say whether they follow the truth."
            )
        return lines

    def ranking_notes(self, runs: Sequence[JoinedRun]) -> list[str]:
        unitless = any(run.answers.readout == "rating" for run in runs)
        return ["A rating is not in the truth's unit, so it has no MAE or skill."] * unitless

    def variables(self, answers: Answers) -> dict[str, Variable]:
        unit, suffix = self.unit or "1", self.suffix
        what = "the model's " + ("expected rating" if self.rating else self.quantity.lower())
        variables = {
            self.column: Variable.of(answers[self.column], what, "1" if self.rating else unit)
        } | super().variables(answers)
        if (truth := self.truth_column) in answers:
            variables[truth] = Variable.of(answers[truth], "the truth in the answers file", unit)
        if banded := distribution(answers):
            (shares, edges), (low, high) = banded, bands.central_range(*banded)
            variables[f"p10{suffix}"] = Variable.of(low, f"10th percentile of {what}", unit)
            variables[f"p90{suffix}"] = Variable.of(high, f"90th percentile of {what}", unit)
            ends = {
                f"band_low{suffix}": (edges[:-1], {"units": unit}),
                f"band_high{suffix}": (edges[1:], {"units": unit}),
            }
            attrs = {"long_name": "probability of the band", "units": "1"}
            variables["p_band"] = Variable(shares, attrs, ("band",), ends)
        return variables
