"""Which of several classes a place is in: continents, countries, or those of a task file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from landwater.base.options import ScoreOptions
from landwater.errors import InputError, some
from landwater.geo.regions import Region
from landwater.questions.bands import softmax
from landwater.questions.classes import PHRASINGS, places_question
from landwater.questions.question import Question
from landwater.scoring.baselines import Reference
from landwater.scoring.joined import JoinedRun
from landwater.scoring.metrics import Metric, QuadrantRow, Scores, Table, percent, weighting
from landwater.scoring.task import Baseline, Columns, Layers, Statistics, Task
from landwater.store.answers import Answers
from landwater.store.variables import Variable
from landwater.tasks.classes import maps
from landwater.tasks.classes import scores as class_scores
from landwater.tasks.classes.scores import NO_CLASS, ClassList, choice, credit, support
from landwater.tasks.classes.truth import ClassTruth, TruthSettings
from landwater.truth.choose import NAMED, Truth, from_file, packaged
from landwater.truth.places import builtin_classes

_FEWEST_REFERENCE_POINTS = 500  # A smaller truth gets a finer reference, around the run's points.
_CENTRED = "after each class's mean log-probability is subtracted, which uses no truth."


@dataclass(frozen=True)
class Classes(Task):
    """The classes and the truth of a task file."""

    names: tuple[str, ...] = ()
    settings: TruthSettings = field(default_factory=TruthSettings)

    column = "answer"
    partial_truth = True
    metrics = (
        Metric(
            "accuracy_on_land_weighted",
            "Accuracy on land",
            percent,
            "The share of true land where the likeliest land class is the right one.",
            weighted=True,
        ),
        Metric(
            "accuracy_weighted",
            "Accuracy",
            percent,
            "The share of the map where the likeliest class is the right one.",
            weighted=True,
        ),
        Metric(
            "accuracy_on_land_centred_weighted",
            "Centred accuracy on land",
            percent,
            f"Accuracy on land {_CENTRED}",
            weighted=True,
        ),
        Metric(
            "accuracy_centred_weighted",
            "Centred accuracy",
            percent,
            f"Accuracy {_CENTRED}",
            weighted=True,
        ),
        Metric(
            "accuracy", "Accuracy, unweighted", percent, "The share of points classified correctly."
        ),
    )
    baselines: ClassVar[Mapping[str, Baseline]] = {
        "commonest_class": Baseline("Commonest class"),
        "quadrant_only": Baseline("Quadrant only"),
        "latitude_only": Baseline("Latitude only"),
    }

    @cached_property
    def classes(self) -> ClassList:
        water = [name.casefold() for name in self.settings.water]
        on_land = np.array([name.casefold() not in water for name in self.names])
        return ClassList(self.names, on_land)

    def question(self, phrasing: str | None, readout: str | None) -> Question:
        raise InputError("classes come from a task file; give --task FILE.toml")

    def read_question(self, keys: dict[str, Any], where: object) -> Question:
        """`answers` is a list of names, or a table of each name and what the model says for it."""
        if isinstance(answers := keys.get("answers"), list):
            if twice := [name for i, name in enumerate(answers) if name in answers[:i]]:
                raise InputError(f"{where}: two answers are both {twice[0]!r}; keep one")
            answers = {name: name for name in map(str, answers)}
        if not answers:
            raise InputError(f"{where}: the key 'answers' is missing; add it")
        others = {key: value for key, value in keys.items() if key != "answers"}
        return Question.of(others | {"classes": {"answers": answers}}, where)

    def asking(self, question: Question) -> Self:
        if not question.classes:
            raise ValueError("a question about classes needs [answers]")
        names, settings = question.classes.names, TruthSettings.of(question.truth or {}, "[truth]")
        task = replace(self, names=names, settings=settings, title=f"Classes ({some(names, 3)})")
        if (~task.classes.on_land).sum() != len(settings.water):
            raise ValueError(f"water in [truth] must list answers, which are {some(names, 20)}")
        return task

    def open_truth(self, spec: str | None) -> Truth:
        if spec in NAMED:
            raise InputError("these classes need their truth; set file in [truth], or give --truth")
        settings = self.settings
        return from_file(str(spec), lambda p: ClassTruth(settings.open(p), self.names, settings))

    def join(self, truth: Truth, answers: Answers, options: ScoreOptions) -> Columns:
        reader, region = truth.reader, answers.region
        reference = Reference.of(region)
        if not region and self.covers(truth, **reference.where).sum() < _FEWEST_REFERENCE_POINTS:
            centres = answers.centres
            reference = Reference.of(Region.around(lat=centres["lat"], lon=centres["lon"]))
        if truth.points:
            reference = Reference(**truth.points, step_deg=10).within(region)
        known = reader.classes(**reference.where), reader.land(**reference.where)
        return {
            "true_class": reader.classes(**answers.where),
            "land": reader.land(**answers.where),
            **class_scores.fit_baselines(reference, *known, len(self.names), answers.centres),
        }

    def true_answers(
        self, truth: Truth, *, lat: np.ndarray, lon: np.ndarray
    ) -> tuple[np.ndarray, Sequence[str]]:
        classes = truth.reader.classes(lat=lat, lon=lon)
        return classes, [self.names[i] for i in classes]

    def true_values(
        self, truth: Truth, *, lat: np.ndarray, lon: np.ndarray, lakes: str = "land"
    ) -> np.ndarray:
        classes = truth.reader.classes(lat=lat, lon=lon)
        return np.where(classes < 0, np.nan, classes)

    def statistics(self, run: JoinedRun) -> Statistics:
        return class_scores.statistics(run, self.classes)

    def baseline_statistics(self, run: JoinedRun) -> dict[str, Statistics | None]:
        return class_scores.baselines(run)

    def worst_answers(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each unread reply cancels a vote for the true class, as one for its rival would."""
        logp = table[self.classes.logp_columns].fillna(-np.inf).to_numpy(copy=True)
        if "unread" in table:
            true = np.arange(len(table)), table["true_class"].to_numpy()
            votes, unread = (table[name].fillna(1).to_numpy() for name in ("votes", "unread"))
            counts = np.round(np.exp(logp) * votes[:, None], 6)
            no_class = votes - counts.sum(axis=1)
            left = counts[true] - unread
            counts[true] = left * (left > no_class)
            with np.errstate(divide="ignore"):
                logp = np.log(counts)
        worst = pd.DataFrame(logp, columns=self.classes.logp_columns)
        return pd.concat([table.drop(columns=self.classes.logp_columns), worst], axis=1)

    def details(self, run: JoinedRun, scores: Scores) -> Scores:
        return class_scores.details(run, self.classes, scores)

    def constant_answer(self, run: JoinedRun) -> str | None:
        answer = super().constant_answer(run)
        return NO_CLASS if answer == "" else answer

    def differences(self, one: JoinedRun, other: JoinedRun) -> np.ndarray:
        return one["answer"] != other["answer"]

    def quadrants(self, run: JoinedRun) -> Scores:
        true, means = run["true_class"], run.quadrant_means
        right = credit(choice(support(run, self.classes)), true)
        return {"accuracy": means(right), "quadrant_only": means(run["quadrant_only"] == true)}

    def quadrant_rows(self) -> list[QuadrantRow]:
        shown = {"accuracy": "accuracy", "quadrant_only": "accuracy of its commonest class"}.items()
        return [QuadrantRow(Metric(key, name, percent), charted=True) for key, name in shown]

    def probe_targets(self, table: pd.DataFrame) -> pd.DataFrame:
        labels = [name.removeprefix("logp_") for name in self.classes.logp_columns]
        return pd.DataFrame(np.eye(len(labels))[table["true_class"]], columns=labels)

    def read_predictions(self, predicted: np.ndarray) -> tuple[Self, Columns]:
        """Each class's prediction serves as its logit."""
        answer = np.array(self.names, dtype=object)[predicted.argmax(axis=1)]
        logits = zip(self.classes.logp_columns, predicted.T, strict=True)
        return self, {self.column: answer, **dict(logits)}

    def layers(self, run: JoinedRun) -> Layers:
        scale = maps.class_scale(self.names, self.classes.on_land)
        return maps.layers(run, scale, self.classes)

    def headline(self, scores: Scores) -> str:
        on_land, everywhere = self.metrics[:2]
        commonest = on_land.show(scores["baselines"]["commonest_class"] or {})
        return (
            f"{weighting(scores['weights']).capitalize()}: right on {on_land.show(scores)} of land "
            f"(commonest class {commonest}), {everywhere.show(scores)} of all"
        )

    def remarks(self, run: JoinedRun, scores: Scores, layers: Layers) -> list[str]:
        lines = [f"Centred scores are those {_CENTRED}"]
        if "centred" in layers and layers["centred"].featured:
            lines.append(
                "The model gives one answer nearly everywhere, so the map also shows the centred "
                "answers: the class that each point favours more than other points do."
            )
        water = np.array(self.names, dtype=object)[~self.classes.on_land]
        if len(water) and not run["land"].all() and not np.isin(run["answer"], water).any():
            lines.append(
                f"The model never answers {some(water.tolist())}, so it is wrong all over the sea, "
                "and the coasts in the map of true land are the truth's."
            )
        return lines

    def tables(self, scores: Scores) -> list[Table]:
        return [class_scores.class_table(scores)]

    def variables(self, answers: Answers) -> dict[str, Variable]:
        names = np.array(self.names, dtype=object)
        kinds = [*self.names, *[NO_CLASS] * bool((answers["answer"] == "").any())]
        said = (answers["answer"][:, None] == np.append(names, "")).argmax(axis=1)
        meanings = " ".join("_".join(name.split()) for name in kinds)
        flags = {"flag_values": np.arange(len(kinds), dtype=float), "flag_meanings": meanings}
        variables = {
            "answer": Variable(said, {"long_name": "the likeliest class", "units": "1"} | flags)
        }
        if set(self.classes.logp_columns) <= set(answers.table):
            with np.errstate(invalid="ignore"):
                shares = np.nan_to_num(softmax(answers.table[self.classes.logp_columns].to_numpy()))
            attrs = {"long_name": "probability of the class among the answers", "units": "1"}
            variables["p_class"] = Variable(
                shares, attrs, ("class",), {"class": (names.astype(str), {})}
            )
        return variables | super().variables(answers)


@dataclass(frozen=True)
class Places(Classes):
    """Continents or countries. Their truth is in the package; a task file may reword them."""

    def question(self, phrasing: str | None, readout: str | None) -> Question:
        return places_question(self.name, phrasing or "hemisphere")

    def phrasings(self, readout: str | None) -> Sequence[str]:
        return PHRASINGS

    def read_question(self, keys: dict[str, Any], where: object) -> Question:
        """`answers` need hold only the classes that are said another way."""
        usual = self.question(None, None).classes
        assert usual is not None
        if not isinstance(given := keys.get("answers", {}), dict) or "truth" in keys:
            raise InputError(
                f"{where}: the {self.name} are set, so [answers] can only reword them and there is "
                "no [truth]; for classes of your own, leave out task"
            )
        spelling = {name.casefold(): name for name in usual.names}
        reworded = {spelling.get(name.casefold(), name): text for name, text in given.items()}
        return super().read_question(keys | {"answers": usual.answers | reworded}, where)

    def asking(self, question: Question) -> Self:
        given = question.classes.names if question.classes else ()
        if given != self.names:
            stray = some(repr(name) for name in given if name not in self.names) or "a class"
            raise ValueError(f"{stray} is not among the {self.name}; use {some(self.names, 8)}")
        return self

    def open_truth(self, spec: str | None) -> Truth:
        if spec not in NAMED:
            return super().open_truth(spec)
        reader = ClassTruth(builtin_classes(self.name), self.names, self.settings)
        return packaged(f"Natural Earth {self.name}", reader)
