"""Land or water: its truth, scores and maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from landwater.base.options import ScoreOptions
from landwater.geo.grid import quadrant_of
from landwater.questions.land_water import LAND_WATER, PHRASINGS, WORDS, land_water_question
from landwater.questions.places import CONTINENTS
from landwater.questions.question import Question
from landwater.scoring.baselines import Reference
from landwater.scoring.bootstrap import number
from landwater.scoring.joined import JoinedRun
from landwater.scoring.metrics import Metric, QuadrantRow, Scores, decimal, percent, show, weighting
from landwater.scoring.task import Baseline, Columns, Layers, Task
from landwater.store.answers import Answers
from landwater.tasks.land_water import maps, sign_bias
from landwater.tasks.land_water import scores as land_water_scores
from landwater.tasks.land_water.scores import half_rows, right, says_land
from landwater.truth.choose import Truth, open_land_mask
from landwater.truth.earth import LAKE
from landwater.truth.places import builtin_classes

_AUC = "The chance that a land point is ranked above a water point. Guessing gets 0.5."
_ACCURACY = "The share of the map that is classified correctly."
_SAYS_LAND = Metric("says_land", "Says Land", percent, "The share of points called Land.")
# A dot in a key goes one level down in the scores.
_COAST_WRONG = Metric(
    "errors.coast.rate",
    "Coast wrong",
    percent,
    "The error rate where land and water meet within one step of the grid.",
)
_INTERIOR_WRONG = Metric(
    "errors.interior.rate", "Interior wrong", percent, "The error rate everywhere else."
)


@dataclass(frozen=True)
class LandWater(Task):
    name: str = LAND_WATER
    title: str = "Land or water"

    column = "p_land"
    metrics = (
        Metric("auc_weighted", "AUC", decimal, _AUC, weighted=True),
        Metric("accuracy_weighted", "Accuracy", percent, _ACCURACY, weighted=True),
        Metric(
            "auc_within_half_row",
            "AUC within half-rows",
            decimal,
            "AUC among points of one latitude on one side of Greenwich, where neither latitude "
            "nor sign helps.",
        ),
        Metric(
            "auc_within_latitude",
            "AUC within latitude",
            decimal,
            "AUC among points of one latitude: what is known beyond latitude.",
        ),
        Metric("auc", "AUC, unweighted", decimal, "AUC with every point counting equally."),
        Metric(
            "accuracy", "Accuracy, unweighted", percent, "The share of points classified correctly."
        ),
        Metric(
            "brier_weighted",
            "Brier",
            decimal,
            "The mean squared error of P(Land). Lower is better.",
            weighted=True,
            lower_is_better=True,
        ),
    )
    baselines: ClassVar[Mapping[str, Baseline]] = {
        "always_water": Baseline("Always Water"),
        "quadrant_only": Baseline("Quadrant only"),
        "latitude_only": Baseline("Latitude only"),
    }
    score_options = ("threshold", "lakes")
    share_sea = True  # AUC needs water in each group.
    threshold_label = "Land if P(Land) is above"
    exported: ClassVar[Mapping[str, tuple[str, str]]] = {
        "p_land": ("probability of Land against Water", "1"),
        "log_odds": ("natural log-odds of Land against Water", "1"),
        "logp_land": ("natural log-probability of Land", "1"),
        "logp_water": ("natural log-probability of Water", "1"),
    }

    statistics = staticmethod(land_water_scores.statistics)
    baseline_statistics = staticmethod(land_water_scores.baselines)
    details = staticmethod(land_water_scores.details)
    layers = staticmethod(maps.layers)

    def question(self, phrasing: str | None, readout: str | None) -> Question:
        return land_water_question(phrasing or "hemisphere")

    def phrasings(self, readout: str | None) -> Sequence[str]:
        return PHRASINGS

    def asking(self, question: Question) -> Self:
        if not question.answers:
            raise ValueError(
                "a land-water question needs [answers] with land and water; "
                "for other answers, add a [truth]"
            )
        return self

    def cautions(self, question: Question, truth: Truth) -> list[str]:
        words, other = question.answers or WORDS, "for any other question, give the file a [truth]"
        if truth.used.source == "file":
            return [f"{truth.used.name} is read as a mask of land and water; {other}"]
        usual = [text.strip().lower() for text in words.texts] == words.labels
        if not usual and words != self.question("names", None).answers:
            scored = "{!r} is scored as land and {!r} as water".format(*words.texts)
            return [f"{scored}, against the land mask; {other}"]
        return []

    def open_truth(self, spec: str | None) -> Truth:
        return open_land_mask(spec)

    def join(self, truth: Truth, answers: Answers, options: ScoreOptions) -> Columns:
        mask, lakes, centres = truth.reader, options.lakes, answers.centres
        reference = Reference.of(answers.region)
        known = mask.land(**reference.where, lakes=lakes)
        columns = {
            "land": mask.land(**answers.where, lakes=lakes),
            "lake": mask.classes(**answers.where) == LAKE,
            "by_quadrant": reference.by_quadrant(known, **centres),
            "by_latitude": reference.by_latitude(known, lat=centres["lat"]),
        }
        if answers.lattice:
            columns["coast"] = mask.coast(answers.lattice, **centres, lakes=lakes)
        return columns

    def true_answers(
        self, truth: Truth, *, lat: np.ndarray, lon: np.ndarray
    ) -> tuple[np.ndarray, Sequence[str]]:
        water = ~truth.reader.land(lat=lat, lon=lon)
        continents = np.array(CONTINENTS)[builtin_classes("continents").classes(lat=lat, lon=lon)]
        return water.astype(int), np.where(water, "Ocean", continents).tolist()

    def true_values(
        self, truth: Truth, *, lat: np.ndarray, lon: np.ndarray, lakes: str = "land"
    ) -> np.ndarray:
        return truth.reader.land(lat=lat, lon=lon, lakes=lakes)

    def worst_answers(self, table: pd.DataFrame) -> pd.DataFrame:
        p_land, wrong, log_odds = table["p_land"], 1.0 - table["land"], table["log_odds"]
        if "unread" in table:
            votes, unread = table["votes"], table["unread"]
            p_land = (p_land * votes + wrong * unread) / (votes + unread)
        p_land = p_land.fillna(wrong).clip(0, 1)
        with np.errstate(divide="ignore"):
            log_odds = log_odds.where(p_land == table["p_land"], np.log(p_land / (1 - p_land)))
        return table.assign(p_land=p_land, log_odds=log_odds)

    def threshold_statistics(self, run: JoinedRun) -> dict[Metric, np.ndarray]:
        mean, says = run.tiles.mean, says_land(run)
        hits = right(says, run["land"])
        statistics = {self.metrics[1]: mean(hits, run.weights), _SAYS_LAND: mean(says)}
        if "coast" in run.answers:
            statistics[_COAST_WRONG] = mean(1 - hits, run["coast"])
            statistics[_INTERIOR_WRONG] = mean(1 - hits, ~run["coast"])
        return statistics

    def constant_answer(self, run: JoinedRun) -> str | None:
        says = says_land(run)
        return "Land" if (says == 1).all() else None if says.any() else "Water"

    def differences(self, one: JoinedRun, other: JoinedRun) -> np.ndarray:
        return np.abs(says_land(one) - says_land(other))

    def quadrants(self, run: JoinedRun) -> Scores:
        land, log_odds, says = run["land"], run["log_odds"], says_land(run)
        quadrant, parts = quadrant_of(**run.answers.centres), run.quadrant_masks
        scores: Scores = {
            "says_land": run.quadrant_means(says),
            "true_land": run.quadrant_means(land),
            "r2": sign_bias.explained(says, quadrant),
            "true_r2": sign_bias.explained(land, quadrant),
            "auc": {q: number(run.tiles.auc(log_odds, land, 1.0 * parts[q])[0]) for q in parts},
            "auc_within_half_row": number(run.tiles.auc(log_odds, land, groups=half_rows(run))[0]),
        }
        biased, sentence = sign_bias.verdict(scores, [int(part.sum()) for part in parts.values()])
        return scores | {"sign_biased": biased, "verdict": sentence}

    def quadrant_rows(self) -> list[QuadrantRow]:
        says = Metric("says_land", "says Land", percent)
        true = Metric("true_land", "is land", percent)
        r2, true_r2 = Metric("r2", "Quadrant R²", decimal), Metric("true_r2", "true R²", decimal)
        return [
            QuadrantRow(says, true, charted=True),
            QuadrantRow(r2, true_r2, each=False),
            QuadrantRow(Metric("auc", "AUC", decimal)),
            QuadrantRow(self.metrics[2], each=False),
        ]

    def ranking(self, run: JoinedRun) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return run["log_odds"], run["p_land"], run["land"]

    def probe_targets(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[["land"]].astype(float)

    def read_predictions(self, predicted: np.ndarray) -> tuple[Self, Columns]:
        """The log-odds are the logit's tangent at one half, which also ranks what is clipped."""
        return self, {"p_land": predicted[:, 0].clip(0, 1), "log_odds": 4 * predicted[:, 0] - 2}

    def headline(self, scores: Scores) -> str:
        auc, accuracy = (metric.show(scores) for metric in self.metrics[:2])
        return (
            f"{weighting(scores['weights']).capitalize()}: AUC {auc}, accuracy {accuracy} "
            f"(always Water {show(scores['floor_weighted'], percent)})"
        )

    def remarks(self, run: JoinedRun, scores: Scores, layers: Layers) -> list[str]:
        return land_water_scores.remarks(scores) + maps.remarks(run, scores, layers)

    def ranking_notes(self, runs: Sequence[JoinedRun]) -> list[str]:
        votes = any("votes" in run.answers for run in runs)
        return ["Runs marked votes are at a disadvantage: votes tie, which lowers AUC."] * votes
