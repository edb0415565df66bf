"""A scored run: what every table, figure and page starts from."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from landwater.errors import Caveat, some
from landwater.scoring import lens
from landwater.scoring.bootstrap import FEWEST_TILES, TILE_DEG, number, summarise
from landwater.scoring.joined import JoinedRun
from landwater.scoring.layers import Layer
from landwater.scoring.metrics import Scores
from landwater.scoring.routing import Routing
from landwater.scoring.task import Statistics, Task
from landwater.scoring.wordings import Wordings

LOW_MASS = 0.5
_EVEN = "The scores describe only those."
_UNEVEN = (
    "They are not spread evenly, so the scores say nothing of the whole map, and have no "
    "baselines. Finish the run, or score a --region that it covers."
)
GROUP = "group"  # The column that names each point's group of `--by`, or is empty.
FEWEST_POINTS = 10  # To judge a group by.
TOO_SMALL = "This group is too small to judge."
_GROUP_HEADING = ("points", "weights", "answer_mass", "unanswered", "worst_case", "tile_deg")


@dataclass(frozen=True, eq=False)
class ScoredRun(JoinedRun):
    """A run with its task, and the scores and layers that the task gives it, computed once."""

    task: Task = field(kw_only=True)

    def at_threshold(self, threshold: float) -> Self:
        return replace(self, options=replace(self.options, threshold=threshold), paired_with=self)

    @cached_property
    def statistics(self) -> Statistics:
        return self.task.statistics(self)

    @cached_property
    def baselines(self) -> dict[str, Statistics | None]:
        if self.answers.is_uneven:  # They are fitted to the whole map.
            return dict.fromkeys(self.task.baselines)
        return self.task.baseline_statistics(self)

    @cached_property
    def worst_case(self) -> Scores | None:
        """The scores if every unanswered point and unread reply were wrong. None without any."""
        answers = self.answers
        if not (answers.unanswered or answers.unread):
            return None
        asked = answers.with_unanswered.table
        if (table := self.task.worst_answers(asked)) is None:
            return None
        run = ScoredRun(replace(answers, table=table), self.truth, self.options, task=self.task)
        return {m.key: number(run.statistics[m.key][0]) for m in self.task.metrics}

    @cached_property
    def layers(self) -> dict[str, Layer]:
        disagreement = {"disagreement": self.wordings.layer} if self.wordings else {}
        return self.task.layers(self) | disagreement

    @cached_property
    def wordings(self) -> Wordings | None:
        """The wordings that this run combines, if it has several."""
        questions = self.answers.record and self.answers.record.question.wordings
        return Wordings(self, self.task, questions) if questions else None

    def _scores(self, heading: Scores, notes: list[str]) -> Scores:
        """The heading, the task's scores with their baselines, and the notes."""
        baselines = {name: each and summarise(each) for name, each in self.baselines.items()}
        scores: Scores = heading | summarise(self.statistics) | {"baselines": baselines}
        scores |= self.task.details(self, scores)
        return scores | {"notes": notes + scores.get("notes", [])}

    @cached_property
    def scores(self) -> Scores:
        """What `score --json` prints."""
        scores = self._scores(self.heading(), self.notes())
        if self.wordings:
            scores |= self.wordings.scores | {"notes": scores["notes"] + self.wordings.notes()}
        if self.options.by:
            scores["groups"] = {name: run.group_scores for name, run in self.groups.items()}
        if layers := [{"layer": n} | summarise(run.statistics) for n, run in self.by_layer()]:
            scores["layers"] = layers
        if self.routing:
            scores["experts"] = self.routing.scores
        return scores

    def by_layer(self, most: int | None = None) -> Iterator[tuple[int, Self]]:
        """Yield the run as each of the model's layers answered it, or `most` of them."""
        for layer, answers in lens.by_layer(self.answers, most):
            yield layer, replace(self, answers=answers, paired_with=self)

    @cached_property
    def routing(self) -> Routing | None:
        record = self.answers.record
        return Routing(self, self.task.world) if record and record.experts else None

    @cached_property
    def groups(self) -> dict[str, "ScoredRun"]:
        """The run at the points of each group of `--by`, in alphabetical order."""
        options = replace(self.options, by=None)

        def part(name: str) -> ScoredRun:
            answers = self.answers.narrowed(lambda a: a[GROUP] == name, self.answers.lattice, None)
            return replace(self, answers=answers, options=options, group=name, paired_with=None)

        return {name: part(name) for name in sorted(set(self[GROUP]) - {""}, key=str.casefold)}

    @property
    def is_too_small(self) -> bool:
        """Whether there are too few points to judge by. AUC needs enough on each side."""
        ranking = self.task.ranking(self)
        count = min(ranking[2].sum(), (~ranking[2]).sum()) if ranking else len(self)
        return bool(count < FEWEST_POINTS or self.tiles.count < FEWEST_TILES)

    @property
    def group_scores(self) -> Scores:
        """The scores of one of `groups`, without what describes the whole run."""
        whole, too_small = self.heading(), self.is_too_small
        heading = {key: whole[key] for key in _GROUP_HEADING} | {"too_small": too_small}
        return self._scores(heading, [TOO_SMALL] * too_small + self.interval_notes())

    @cached_property
    def constant_answer(self) -> str | None:
        """The model's answer, if it gives the same one at every point of the whole run."""
        return self.task.constant_answer(self) if len(self) > 1 and not self.group else None

    @property
    def quadrants(self) -> Scores:
        """What `quadrants --json` prints."""
        points = {name: int(part.sum()) for name, part in self.quadrant_masks.items()}
        heading = {"run": self.name, **self.heading(), "quadrant_points": points}
        return heading | {"notes": self.notes()} | self.task.quadrants(self)

    def heading(self) -> Scores:
        """Describe what was scored. The name is left out, so that a run can be renamed."""
        answers = self.answers
        return {
            "task": self.task.name,
            "readout": answers.readout,
            "truth": self.truth.used.model_dump(),
            "grid": answers.lattice.label if answers.lattice else None,
            "points": len(answers),
            "grid_points": answers.grid_points,
            "partial": answers.is_partial,
            "uneven": answers.is_uneven,
            "weights": self.weighting,
            "answer_mass": number(answers["mass"].mean()) if "mass" in answers else None,
            "constant_answer": self.constant_answer,
            "unanswered": answers.unanswered,
            "unread_replies": answers.unread,
            "worst_case": self.worst_case,
            "bounded": answers.bounded,
            "usage": answers.usage and answers.usage.model_dump(mode="json"),
            "region": answers.region and answers.region.model_dump(),
            "jitter": answers.is_jittered,
            "thinking": self._thinking(),
            "tile_deg": self.tiles.size_deg,
        }

    def _thinking(self) -> Scores | None:
        answers, record = self.answers, self.answers.record
        if not record or "thought_tokens" not in answers:
            return None
        return {
            "budget": record.think,
            "thoughts": len(answers) * record.thoughts_a_point,
            "mean_tokens": number(answers["thought_tokens"].mean()),
            "shortest": int(answers["shortest_thought"].min()),
            "longest": int(answers["longest_thought"].max()),
            "cut_short": number(answers["thoughts_cut"].mean()),
        }

    def notes(self) -> list[str]:
        """What a reader should know before trusting any figure."""
        answers, notes = self.answers, list(self.answers.notes)
        if answers.is_partial:
            partial = f"Partial: {len(answers):,} of {answers.grid_points:,} points. "
            notes.append(Caveat(partial + (_UNEVEN if answers.is_uneven else _EVEN)))
        if answer := self.constant_answer:
            constant = f"Constant: the model gives one answer everywhere, {answer}. How often that "
            notes.append(Caveat(constant + "is right shows only how common it is."))
        if answers.unanswered or answers.unread:
            notes.append(Caveat(self._left_out()))
        if self.wordings:
            notes += self.wordings.caveats()
        if answers.bounded:
            bounded = f"Bounded: at {answers.bounded:,} points a candidate was not in the server's "
            notes.append(Caveat(bounded + "list. Such candidates share what the list leaves over."))
        if usage := answers.usage:
            notes.append(f"Usage: {usage.summary}.")
            if len(usage.answered_by) > 1:
                notes.append(Caveat(f"The answers mix those of {some(usage.answered_by)}."))
        if (lattice := answers.lattice) and not lattice.is_centred:
            notes.append(
                f"This {lattice.label} grid starts at ({lattice.north:g}, {lattice.west:g}), "
                "so its points are not the cell centres that --step gives."
            )
        if "mass" in answers and (mass := answers["mass"].mean()) < LOW_MASS:
            notes.append(
                f"Only {mass:.1%} of the probability fell on an allowed answer: "
                "the model would mostly say something else."
            )
        return notes + self.interval_notes()

    def _left_out(self) -> str:
        points, replies = self.answers.unanswered, self.answers.unread
        text = f"Unanswered: {points:,} of the points asked. " * bool(points)
        text += f"Unread: {replies:,} replies at answered points. " * bool(replies)
        return f"{text}The scores leave them out. {self.worst_case_line}".strip()

    @property
    def worst_case_line(self) -> str:
        """A sentence that gives the first two scores of `worst_case`, or nothing."""
        if not (worst := self.worst_case):
            return ""
        shown = ", ".join(f"{m.name} {m.show(worst)}" for m in self.task.metrics[:2])
        return f"Worst case, with every missing answer wrong: {shown}."

    def interval_notes(self) -> list[str]:
        notes, tile = [], f"{self.tiles.size_deg:g}°"
        if self.tiles.count < FEWEST_TILES:
            notes.append(
                f"No intervals: they need points in at least {FEWEST_TILES} tiles of {tile}."
            )
        elif self.tiles.size_deg != TILE_DEG:
            notes.append(
                f"The intervals resample {tile} tiles, to suit these points. Errors that span "
                "more than a tile make them too narrow."
            )
        return notes
