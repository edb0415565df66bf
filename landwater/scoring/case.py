"""Answers joined to their truth: what every score and figure starts from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from landwater.base.settings import Settings
from landwater.scoring.bootstrap import FEWEST_TILES, TILE_DEG, Tiles, number
from landwater.store.answers import Answers
from landwater.store.record import TruthUsed
from landwater.truth.earth import EarthKey

LOW_MASS = 0.5


class Rules(Settings):
    """How answers are scored. `truth` and `task` default to what a stored run recorded."""

    task: str | None = None
    truth: str | None = None
    threshold: float = Field(default=0.5, gt=0, lt=1)
    lakes: Literal["land", "water"] = "land"
    stride: int = Field(default=1, ge=1, le=720)
    weights: Literal["cos-lat", "equal"] | None = None


@dataclass(frozen=True)
class Case:
    """`answers` has gained the truth's columns.

    Land and water: `land`, `lake`, the baselines' `by_quadrant` and `by_latitude`, and on a grid
    `coast`. Elevation: `truth_m`, and from a raster `by_latitude` and on a grid `cell_mean_m`.
    `backdrop` gives the whole true map, north first from 180° W, if there is one.
    """

    answers: Answers
    truth: TruthUsed
    rules: Rules
    backdrop: Callable[[], np.ndarray] | None
    key: EarthKey | None = None

    def __getitem__(self, column: str) -> np.ndarray:
        return self.answers[column]

    def keeping(self, keep: np.ndarray) -> Self:
        return replace(self, answers=self.answers.keeping(keep))

    @cached_property
    def tiles(self) -> Tiles:
        return Tiles(**self.answers.where)

    @cached_property
    def weights(self) -> np.ndarray:
        if self.rules.weights == "equal":
            return np.ones(len(self.answers))
        return np.where(np.abs(self["lat"]) < 90, np.cos(np.radians(self["lat"])), 0)

    @cached_property
    def says_land(self) -> np.ndarray:
        """1 above the threshold and otherwise 0, but a half for tied votes."""
        threshold = self.rules.threshold
        if self.answers.readout == "logits":
            return (self["log_odds"] > np.log(threshold / (1 - threshold))).astype(float)
        tied = (self["p_land"] == threshold) & (self.answers.readout == "votes")
        return (self["p_land"] > threshold) + tied / 2

    def heading(self) -> dict[str, Any]:
        """What a score is of. It holds no name, so that a run can be renamed."""
        answers = self.answers
        mass = number(answers["mass"].mean()) if "mass" in answers else None
        return {
            "task": answers.task,
            "readout": answers.readout,
            "truth": self.truth.model_dump(),
            "grid": answers.lattice.label if answers.lattice else None,
            "points": len(answers),
            "grid_points": answers.grid_points,
            "partial": len(answers) < (answers.grid_points or 0),
            "weights": self.rules.weights or "cos-lat",
            "answer_mass": mass,
        }

    def notes(self) -> list[str]:
        """What a reader should know before trusting any figure."""
        answers, notes = self.answers, list(self.answers.notes)
        if answers.grid_points and len(answers) < answers.grid_points:
            notes.append(
                f"Partial: {len(answers):,} of {answers.grid_points:,} points. "
                "The scores describe only those."
            )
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
        if self.tiles.count < FEWEST_TILES:
            notes.append(
                f"No intervals: they need points in at least {FEWEST_TILES} tiles of {TILE_DEG}°."
            )
        return notes
