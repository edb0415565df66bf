"""How far the answers and scores of a run move between its wordings, and with answer order."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from landwater.errors import Caveat, some
from landwater.questions.question import REVERSED, Question
from landwater.readouts import readout_of
from landwater.readouts.combined import column_of
from landwater.scoring.bootstrap import number, ratio, summarise
from landwater.scoring.joined import JoinedRun
from landwater.scoring.layers import Layer, Scale
from landwater.scoring.metrics import Scores, Table, percent, show
from landwater.scoring.task import Statistics, Task


def spread(scores: np.ndarray) -> Scores:
    """The mean, standard deviation and range of one score over several wordings."""
    summary = {"mean": scores.mean(), "sd": scores.std(ddof=1), "min": scores.min()}
    return {name: number(value) for name, value in (summary | {"max": scores.max()}).items()}


@dataclass(frozen=True, eq=False)
class Wordings:
    """The `questions` of a run whose readings `readouts.combined` made."""

    run: JoinedRun
    task: Task
    questions: tuple[Question, ...]

    def _answered(self, name: str) -> np.ndarray:
        return self.run[column_of(name, "answered")].astype(bool)

    def _alone(self, name: str, keep: np.ndarray) -> JoinedRun:
        """The run of one wording, at the points in the mask `keep`."""
        table = self.run.answers.table
        of_wordings = {column: column.partition(":") for column in table if ":" in column}
        renamed = {column: end for column, (start, _, end) in of_wordings.items() if start == name}
        readings = {*of_wordings, *(end for _, _, end in of_wordings.values())} - set(renamed)
        table = table.drop(columns=list(readings), errors="ignore").rename(columns=renamed)
        answers = replace(self.run.answers, table=table).keeping(keep)
        return replace(self.run, answers=answers, paired_with=self.run if keep.all() else None)

    @cached_property
    def _runs(self) -> dict[str, JoinedRun]:
        """Each wording that has any answer, at the points where it has one."""
        masks = {each.name: self._answered(each.name) for each in self.questions}
        return {name: self._alone(name, keep) for name, keep in masks.items() if keep.any()}

    @cached_property
    def _statistics(self) -> dict[str, Statistics]:
        return {name: self.task.statistics(run) for name, run in self._runs.items()}

    @cached_property
    def scores(self) -> Scores:
        """The keys that `score --json` gains. The wordings stay in their order, not by score."""
        each = list(self._statistics.values())
        values = {m.key: np.array([s[m.key][0] for s in each]) for m in self.task.metrics}
        return {
            "wordings": list(map(self._entry, self.questions)),
            "wording_spread": {key: spread(v) for key, v in values.items() if len(v) > 1},
            "answer_order": self._order(),
        }

    def _entry(self, question: Question) -> Scores:
        run = self._runs.get(question.name)
        points = len(run) if run else 0
        readout = readout_of(question)
        # A served model's unusable replies were asked again, not counted.
        has_mass = run and "mass" in run.answers and (readout.has_logits or not run.answers.usage)
        entry = {
            "name": question.name,
            "readout": readout.label,
            "points": points,
            "unanswered": len(self.run) + self.run.answers.unanswered - points,
            "answer_mass": number(run["mass"].mean()) if run and has_mass else None,
            "constant_answer": self.task.constant_answer(run) if run and points > 1 else None,
        }
        return entry | summarise(self._statistics.get(question.name, {}))

    def _order(self) -> Scores | None:
        """What reversing the answers does, on average over the wordings asked in both orders."""
        pairs = [(name, name + REVERSED) for name in self._runs if name + REVERSED in self._runs]
        if not pairs:
            return None
        keep = np.all([self._answered(name) for pair in pairs for name in pair], axis=0)
        if not keep.any():
            return None
        effects = []
        for pair in pairs:
            runs = [self._runs[name] if keep.all() else self._alone(name, keep) for name in pair]
            forward, other = (
                self._statistics[name] if keep.all() else self.task.statistics(run)
                for name, run in zip(pair, runs, strict=True)
            )
            change = runs[0].tiles.mean(1.0 * self.task.differences(*runs))
            gains = {m.key: other[m.key] - forward[m.key] for m in self.task.metrics}
            effects.append({self.task.change.key: change} | gains)
        means = {key: np.mean([each[key] for each in effects], axis=0) for key in effects[0]}
        return {"pairs": len(pairs), "points": int(keep.sum())} | summarise(means)

    @property
    def layer(self) -> Layer:
        """At each point, the mean of each wording's difference from the combined answer."""
        total, count = np.zeros(len(self.run)), np.zeros(len(self.run))
        for name, run in self._runs.items():
            keep = self._answered(name)
            total[keep] += self.task.differences(run, self.run.keeping(keep))
            count += keep
        values, form = ratio(total, count), self.task.change.form
        if form is percent:
            label, high = "Share of wordings that differ from the combined answer", 1
        else:
            label, high = "Mean distance of a wording from the combined answer", values.max() or 1
        scale = Scale(label, "magma_r", 0, float(high), form)
        title = f"Where the {len(self.questions)} wordings disagree"
        return Layer(title, values, scale, featured=True, meaning=f"{label}.")

    def notes(self) -> list[str]:
        metric, scores = self.task.metrics[0], self.scores
        label, form = metric.label(self.run.weighting), metric.form
        notes = [
            f"These scores are those of the combined answers to {len(self.questions)} wordings."
        ]
        if (each := scores["wording_spread"].get(metric.key)) and each["sd"] is not None:
            low, high, mean, sd = (form(each[key]) for key in ("min", "max", "mean", "sd"))
            notes[0] += f" Alone, they score {low} to {high} ({label}; mean {mean}, SD {sd})."
        if order := scores["answer_order"]:
            change, pairs = self.task.change, order["pairs"]
            is_share = change.form is percent
            moves = "changes the answer at {} of points" if is_share else "moves the answer by {}"
            effect = f"Giving the answers in reverse order {moves.format(change.show(order))}"
            if order[metric.key] is not None:
                ends = metric.difference.interval(order)
                effect += f", and the score by {metric.difference.show(order)}"
                effect += f" (95% interval {ends})" * bool(ends)
            notes.append(effect + f", averaged over {pairs} pairs of wordings" * (pairs > 1) + ".")
        return notes

    def caveats(self) -> list[str]:
        counts = {each.name: int((~self._answered(each.name)).sum()) for each in self.questions}
        if not (lacking := [f"{name} at {n:,}" for name, n in counts.items() if n]):
            return []
        missing = f"Some wordings have no answer at some of the scored points: {some(lacking)}. "
        return [Caveat(missing + "There the others are combined.")]

    def table(self) -> Table:
        shown, weighting = self.task.metrics[:2], self.run.weighting
        rows = [["Wording", *(metric.label(weighting) for metric in shown), "Mass"]]
        for each in self.scores["wordings"]:
            always = f" (always {answer})" if (answer := each["constant_answer"]) else ""
            cells = [*(m.with_interval(each) for m in shown), show(each["answer_mass"], percent)]
            rows.append([each["name"] + always, *cells])
        advice = "Report the combined score: the best of several wordings is partly luck."
        return Table(["Each wording alone"], rows, [advice])
