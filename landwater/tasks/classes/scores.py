"""The score card of a map of classes.

A `choice` is (points, classes) and true for each point's likeliest classes; tied ones share the
credit. On land, only the land classes are chosen from.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from landwater.questions import candidates
from landwater.scoring.baselines import Reference
from landwater.scoring.bootstrap import Tiles, interval, number
from landwater.scoring.joined import JoinedRun
from landwater.scoring.metrics import Scores, Table, percent, show, show_interval, weighting
from landwater.scoring.task import Columns, Statistics

BASELINES = ("commonest_class", "quadrant_only", "latitude_only")
NO_CLASS = "No class"  # An answer such as Ocean for a country.
_MATRIX_CLASSES, _LISTED_CLASSES = 10, 20


@dataclass(frozen=True)
class ClassList:
    """A task's classes, and whether a point on land can be each."""

    names: tuple[str, ...]
    on_land: np.ndarray

    @cached_property
    def logp_columns(self) -> list[str]:
        return candidates.Classes(answers={name: name for name in self.names}).logp_columns


def support(run: JoinedRun, classes: ClassList) -> np.ndarray:
    """Each class's log-probability; for a file of names, 0 for the one named."""
    table, columns = run.answers.table, classes.logp_columns
    if set(columns) <= set(table.columns.tolist()):
        return np.array([run[name] for name in columns]).T
    return np.where(run["answer"][:, None] == np.array(classes.names, dtype=object), 0, -np.inf)


def centred(logp: np.ndarray) -> np.ndarray | None:
    """Subtract each class's mean over the points, which removes the model's prior bias."""
    return logp - logp.mean(axis=0) if np.isfinite(logp).all() else None


def choice(logp: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """Mark each point's likeliest classes `among` these, or none if all are impossible."""
    logp = logp if among is None else np.where(among, logp, -np.inf)
    return (logp == logp.max(axis=1, keepdims=True)) & (logp > -np.inf)


def credit(chosen: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return chosen[np.arange(len(chosen)), wanted] / chosen.sum(axis=1).clip(min=1)


def fit_baselines(
    reference: Reference, known: np.ndarray, land: np.ndarray, count: int, centres: Columns
) -> Columns:
    """Each baseline's class at each point, and its class for land. `known` is the reference's."""
    columns: Columns = {}
    for suffix, keep in (("", known >= 0), ("_on_land", (known >= 0) & land)):
        fitted_on = reference.keeping(keep)
        area = np.eye(count)[known[keep]] * np.cos(np.radians(fitted_on.lat))[:, None]
        shares = (
            np.broadcast_to(area.sum(axis=0), (len(centres["lat"]), count)),
            fitted_on.by_quadrant(area, **centres),
            fitted_on.by_latitude(area, lat=centres["lat"]),
        )
        columns |= {n + suffix: s.argmax(axis=1) for n, s in zip(BASELINES, shares, strict=True)}
    return columns


def _accuracies(run: JoinedRun, right: np.ndarray, right_on_land: np.ndarray) -> Statistics:
    return {
        "accuracy_weighted": run.tiles.mean(right, run.weights),
        "accuracy_on_land_weighted": run.tiles.mean(right_on_land, run.weights * run["land"]),
        "accuracy": run.tiles.mean(right),
    }


def statistics(run: JoinedRun, classes: ClassList) -> Statistics:
    def accuracies(logp: np.ndarray) -> Statistics:
        choices = choice(logp), choice(logp, classes.on_land)
        return _accuracies(run, *(credit(chosen, run["true_class"]) for chosen in choices))

    logp = support(run, classes)
    uncentred = accuracies(logp)
    other = {key: np.nan * each for key, each in uncentred.items()}
    if (level := centred(logp)) is not None and (run.earlier_rules or not _has_one_class(run)):
        other = accuracies(level)
    return uncentred | {
        "accuracy_centred_weighted": other["accuracy_weighted"],
        "accuracy_on_land_centred_weighted": other["accuracy_on_land_weighted"],
    }


def _has_one_class(run: JoinedRun) -> bool:
    """Subtracting each class's mean would then remove the right answer along with the bias."""
    return len(np.unique(run["true_class"])) == 1


def baselines(run: JoinedRun) -> dict[str, Statistics | None]:
    true = run["true_class"]
    return {
        name: _accuracies(run, 1.0 * (run[name] == true), 1.0 * (run[f"{name}_on_land"] == true))
        for name in BASELINES
    }


def details(run: JoinedRun, classes: ClassList, scores: Scores) -> Scores:
    """`confusion[true][answered]` is a share of the true class, without what never happens."""
    logp = support(run, classes)
    names, true, chosen = classes.names, run["true_class"], choice(logp)
    chosen, called = np.column_stack([chosen, ~chosen.any(axis=1)]), (*names, NO_CLASS)
    said, centres = chosen / chosen.sum(axis=1, keepdims=True), run.answers.centres
    confusion, recall = {}, {}
    for i, name in enumerate(names):
        if (in_class := true == i).any():
            # The class's own tiles give it the interval that --region gives the same points.
            kept = np.ones(len(run), bool) if run.earlier_rules else in_class
            where = {axis: values[kept] for axis, values in centres.items()}
            tiles = run.tiles if run.earlier_rules else Tiles(**where, regional=True)
            shares, weights = said[kept], (run.weights * in_class)[kept]
            answered = np.flatnonzero(chosen[in_class].any(axis=0))
            confusion[name] = {called[j]: tiles.mean(shares[:, j], weights) for j in answered}
            recall[name] = tiles.mean(shares[:, i], weights)
    notes = []
    intervals = scores["intervals"] | {
        "recall": {name: interval(each) for name, each in recall.items()},
        "confusion": {t: {s: interval(v) for s, v in row.items()} for t, row in confusion.items()},
    }
    if no_class := int(chosen[:, -1].sum()):
        notes.append(f"At {no_class:,} points the answer is none of the classes, and so is wrong.")
    if not run["land"].any():
        notes.append("Accuracy on land is undefined: no point is on land.")
    if centred(logp) is None:
        notes.append("Centred scores are undefined: they need every class's log-probability.")
    elif _has_one_class(run):
        notes.append("Centred scores are undefined: all the points have one true class.")
    if len(recall) < len(names):
        notes.append(f"Classes with no point, and so no recall: {len(names) - len(recall)}.")
    if run.answers.record and run.answers.record.grid.at == run.truth.used.name:
        notes.append("The baselines are fitted on these same points, which inflates their scores.")
    share = np.bincount(true, run.weights, len(names)) / run.weights.sum()
    return {
        "classes": list(names),
        "true_land_points": int(run["land"].sum()),
        "true_share": dict(zip(names, map(number, share), strict=True)),
        "recall": {name: number(recall[name][0]) if name in recall else None for name in names},
        "confusion": {t: {s: number(v[0]) for s, v in row.items()} for t, row in confusion.items()},
        "intervals": intervals,
        "notes": notes,
    }


def class_table(scores: Scores) -> Table:
    """The confusion matrix, or for many classes the largest and what each is most often called."""
    confusion, names = scores["confusion"], scores["classes"]
    largest = sorted(confusion, key=lambda name: -(scores["true_share"][name] or 0))
    is_matrix = len(names) <= _MATRIX_CLASSES
    rows = [["True class", "Share", "Recall", "95% interval"]]
    rows[0] += names if is_matrix else ["Most often called"]
    for name in confusion if is_matrix else largest[:_LISTED_CLASSES]:
        row = confusion[name]
        often = max(row, key=lambda said: row[said] or 0)
        rows.append(
            [name, *(show(scores[key][name], percent) for key in ("true_share", "recall"))]
            + [show_interval(scores["intervals"]["recall"][name], percent)]
            + (
                [show(row[said], "{:.0%}".format) if said in row else "" for said in names]
                if is_matrix
                else [f"{often} ({show(row[often], percent)})"]
            )
        )
    note = "Recall is the share of a class that is classified correctly. " + (
        "The columns after it give the share that is called each name."
        if is_matrix
        else f"These are the largest of {len(confusion)} classes; --json has them all."
    )
    return Table([f"What each class is called, {weighting(scores['weights'])}"], rows, [note])
