"""Answers joined to their truth, with the weights and tiles that scores are computed over."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from landwater.base.options import ScoreOptions
from landwater.geo.grid import QUADRANTS, quadrant_of
from landwater.scoring.bootstrap import FEWEST_TILES, Tiles, number
from landwater.store.answers import Answers
from landwater.truth.choose import Truth


@dataclass(frozen=True, eq=False)
class JoinedRun:
    """What a task scores. `answers` has the columns of `Task.join`, also at unanswered points.

    `paired_with` is a run on the same points, whose tiles and weights this one takes.
    `earlier_rules` repeats an earlier release's scores for the audit; see `store/upgrade.py`.
    """

    answers: Answers
    truth: Truth
    options: ScoreOptions
    paired_with: "JoinedRun | None" = None
    earlier_rules: bool = False
    group: str | None = None  # Set if these are the points of one group of `--by`.

    def __getitem__(self, column: str) -> np.ndarray:
        return self.answers[column]

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def name(self) -> str:
        return self.answers.name

    def keeping(self, keep: np.ndarray) -> Self:
        return replace(self, answers=self.answers.keeping(keep), paired_with=None)

    @cached_property
    def tiles(self) -> Tiles:
        if self.paired_with:
            return self.paired_with.tiles
        record = self.answers.record
        if self.answers.region or self.group or (record and record.points_sha256):
            return Tiles(**self.answers.centres, regional=True)
        tiles = Tiles(**self.answers.centres, regional=False)
        # A file of a region's points gets that region's intervals, or none.
        is_file_with_intervals = not record and tiles.count >= FEWEST_TILES
        return Tiles(**self.answers.centres, regional=True) if is_file_with_intervals else tiles

    @property
    def weighting(self) -> str:
        """`cos-lat` or `equal`. By default, points on no grid count equally."""
        if self.paired_with:
            return self.paired_with.weighting
        return self.options.weights or ("cos-lat" if self.answers.lattice else "equal")

    @cached_property
    def weights(self) -> np.ndarray:
        if self.paired_with:
            return self.paired_with.weights
        if self.weighting == "equal":
            return np.ones(len(self))
        lat = self.answers.centres["lat"]
        return np.where(np.abs(lat) < 90, np.cos(np.radians(lat)), 0)

    @cached_property
    def quadrant_masks(self) -> dict[str, np.ndarray]:
        quadrant = quadrant_of(**self.answers.centres)
        return {name: quadrant == i for i, name in enumerate(QUADRANTS)}

    def quadrant_means(self, values: np.ndarray) -> dict[str, float | None]:
        masks = self.quadrant_masks.items()
        return {name: number(self.tiles.mean(values, mask)[0]) for name, mask in masks}
