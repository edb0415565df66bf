"""Answers joined to their truth: what every score and figure starts from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from landwater.base.options import ScoreOptions
from landwater.errors import Caveat, some
from landwater.scoring.bootstrap import FEWEST_TILES, TILE_DEG, Tiles, number
from landwater.scoring.layers import Layer
from landwater.scoring.metrics import Scores
from landwater.scoring.quadrants import quadrant_heading
from landwater.scoring.task import Statistics, Task
from landwater.store.answers import Answers
from landwater.truth.choose import Truth

LOW_MASS = 0.5


@dataclass(frozen=True, eq=False)
class ScoredRun:
    """`answers` has gained the columns of `Task.join`, also at its unanswered points.

    `paired_with` is a run on the same points, whose tiles and weights this one takes.
    Without `class_tiles`, a class's interval resamples the whole map, as in earlier releases.
    """

    task: Task
    answers: Answers
    truth: Truth
    options: ScoreOptions
    paired_with: "ScoredRun | None" = None
    class_tiles: bool = True

    def __getitem__(self, column: str) -> np.ndarray:
        return self._column(column)

    @cached_property
    def _column(self) -> Callable[[str], np.ndarray]:
        return cache(self.answers.__getitem__)  # pandas is slow to hand one over.

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def name(self) -> str:
        return self.answers.name

    def keeping(self, keep: np.ndarray) -> Self:
        return replace(self, answers=self.answers.keeping(keep))

    def at_threshold(self, threshold: float) -> Self:
        """It shares what is slow to make and does not depend on the threshold."""
        other = replace(self, options=replace(self.options, threshold=threshold))
        vars(other).update(tiles=self.tiles, weights=self.weights, _column=self._column)
        return other

    @cached_property
    def tiles(self) -> Tiles:
        if self.paired_with:
            return self.paired_with.tiles
        record = self.answers.record
        if self.answers.region or (record and record.points_sha256):
            return Tiles(**self.answers.centres, regional=True)
        tiles = Tiles(**self.answers.centres, regional=False)
        # A file of a region's points gets that region's intervals, or none.
        is_file_with_intervals = not record and tiles.count >= FEWEST_TILES
        return Tiles(**self.answers.centres, regional=True) if is_file_with_intervals else tiles

    @property
    def weighting(self) -> str:
        """A run's own points on no grid count equally."""
        lattice = (self.paired_with or self).answers.lattice
        return self.options.weights or ("cos-lat" if lattice else "equal")

    @cached_property
    def weights(self) -> np.ndarray:
        if self.weighting == "equal":
            return np.ones(len(self))
        lat = self.answers.centres["lat"]
        return np.where(np.abs(lat) < 90, np.cos(np.radians(lat)), 0)

    @cached_property
    def statistics(self) -> Statistics:
        return self.task.statistics(self)

    @cached_property
    def baselines(self) -> dict[str, Statistics | None]:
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
        run = ScoredRun(self.task, replace(answers, table=table), self.truth, self.options)
        return {m.key: number(run.statistics[m.key][0]) for m in self.task.metrics}

    @cached_property
    def layers(self) -> dict[str, Layer]:
        return self.task.layers(self)

    @cached_property
    def scores(self) -> Scores:
        return self.heading() | self.task.scores(self)

    @property
    def quadrants(self) -> Scores:
        return {
            "run": self.name,
            **self.heading(),
            **quadrant_heading(self),
            **self.task.quadrants(self),
        }

    def heading(self) -> Scores:
        """What a score is of. It holds no name, so that a run can be renamed.

        Keys that format 1 lacks come only with what they describe, since the first release's
        audit refuses scores that it cannot recompute.
        """
        answers = self.answers
        later = {
            "unanswered": answers.unanswered,
            "unread_replies": answers.unread,
            "worst_case": self.worst_case,
            "bounded": answers.bounded,
            "usage": answers.usage and answers.usage.model_dump(mode="json"),
            "region": answers.region and answers.region.model_dump(),
            "jitter": answers.is_jittered,
            "thinking": self._thinking(),
            "tile_deg": self.tiles.size_deg != TILE_DEG and self.tiles.size_deg,
        }
        return {
            "task": self.task.name,
            "readout": answers.readout,
            "truth": self.truth.used.model_dump(),
            "grid": answers.lattice.label if answers.lattice else None,
            "points": len(answers),
            "grid_points": answers.grid_points,
            "partial": answers.is_partial,
            "weights": self.weighting,
            "answer_mass": number(answers["mass"].mean()) if "mass" in answers else None,
        } | {key: value for key, value in later.items() if value}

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
            notes.append(Caveat(partial + "The scores describe only those."))
        if answers.unanswered or answers.unread:
            notes.append(Caveat(self._left_out()))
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
