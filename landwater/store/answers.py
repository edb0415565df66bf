"""A set of answers ready for scoring, whether a run folder or a bare CSV held them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from landwater.errors import InputError
from landwater.geo.grid import LAND_WATER, point_ids
from landwater.geo.lattice import Lattice
from landwater.questions import bands

UNKNOWN_BODY = "elevation"  # The task of a CSV of heights, until the user names the body.


@dataclass(frozen=True)
class Answers:
    """`table` has one row a point, in grid order, with `lat` and `lon` in [-180, 180).

    Land and water adds `log_odds` and `p_land`; its `readout` is logits, probability or votes.
    Elevation adds `elevation_m`; its `readout` is bands or number. Other columns are optional:
    `mass` (probability on the candidates), `votes`, `echo`, `truth_m` and the `logp_` columns.
    """

    name: str
    task: str
    readout: str
    table: pd.DataFrame
    lattice: Lattice | None
    grid_points: int | None  # How many points a whole set would have.
    notes: tuple[str, ...] = ()
    record: dict[str, Any] | None = None  # A stored run's run.json.

    def __getitem__(self, column: str) -> np.ndarray:
        return self.table[column].to_numpy()

    def get(self, column: str) -> np.ndarray | None:
        return self[column] if column in self.table else None

    def __contains__(self, column: str) -> bool:
        return column in self.table

    def __len__(self) -> int:
        return len(self.table)

    @property
    def is_land_water(self) -> bool:
        return self.task == LAND_WATER

    @property
    def where(self) -> dict[str, np.ndarray]:
        """The coordinates, to pass by keyword."""
        return {"lat": self["lat"], "lon": self["lon"]}

    @property
    def ids(self) -> np.ndarray:
        return point_ids(**self.where)

    def distribution(self) -> tuple[np.ndarray, np.ndarray]:
        """The bands readout's shares and edges, as `landwater.questions.bands` takes them."""
        names, edges_m = bands.find_columns(self.table.columns)
        return bands.softmax(self.table[names].to_numpy()), edges_m

    def keeping(self, keep: np.ndarray) -> Self:
        return replace(self, table=self.table[keep].reset_index(drop=True))

    def on_stride(self, stride: int) -> np.ndarray:
        """Which points are on every `stride`-th row and column from the north-west."""
        if self.lattice is None:
            raise InputError(f"{self.name} is on no grid, so it cannot be thinned; drop --stride")
        row, column = self.lattice.cells(**self.where)
        return (row % stride == 0) & (column % stride == 0)

    def thinned(self, stride: int) -> Self:
        if stride == 1:
            return self
        keep = self.on_stride(stride)
        if not keep.any():
            raise InputError(f"a stride of {stride} leaves no point of {self.name}; lower it")
        assert self.lattice is not None
        lattice = self.lattice.thinned(stride)
        whole = len(self) == self.grid_points
        return replace(
            self.keeping(keep),
            lattice=lattice,
            grid_points=int(keep.sum()) if whole else lattice.size,
        )


def echo_share(
    numbers: Sequence[Sequence[float]], *, lat: np.ndarray, lon: np.ndarray
) -> np.ndarray:
    """The share of each point's numbers that repeat its latitude or longitude.

    The sign is ignored, and the coordinate may be cut to fewer decimals.
    """
    point = np.repeat(np.arange(len(numbers)), [len(each) for each in numbers])
    degrees = np.abs([lat[point], lon[point]])
    forms = np.concatenate(
        [np.floor(degrees * 10**places + 1e-6) / 10**places for places in range(4)]
    )
    said = np.abs([number for each in numbers for number in each])
    return np.bincount(point, (np.abs(forms - said) < 1e-6).any(axis=0)) / np.bincount(point)


def two_way(logp_land: np.ndarray, logp_water: np.ndarray) -> dict[str, np.ndarray]:
    """The columns that follow from a pair of log-probabilities or logits."""
    log_odds = logp_land - logp_water
    return {"log_odds": log_odds, "p_land": np.exp(-np.logaddexp(0, -log_odds))}
