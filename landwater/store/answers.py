"""A set of answers ready for scoring, whether a run folder or an answers file held them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from landwater.errors import InputError
from landwater.geo.grid import point_ids
from landwater.geo.lattice import Lattice
from landwater.geo.regions import Region
from landwater.store.record import Record
from landwater.store.served import Usage


@dataclass(frozen=True)
class Answers:
    """`table` has one row an answered point: `lat`, `lon` in [-180, 180), and the readings.

    Readings that any task may have are `mass` (probability on the candidates), `votes`,
    `unread` (replies that gave no clear answer), `top_token` (as stored) and `bounded` (whether a
    log-probability is only a bound). Jittered points also have `cell_lat` and `cell_lon`.
    """

    name: str
    task: str
    readout: str
    table: pd.DataFrame
    lattice: Lattice | None
    grid_points: int | None  # How many points a whole set would have.
    notes: tuple[str, ...] = ()
    record: Record | None = None
    folder: Path | None = None
    region: Region | None = None
    # The coordinates, as in `table`, of points that were asked and gave no answer.
    failed: pd.DataFrame = field(default_factory=pd.DataFrame)
    answer_column: str = ""  # The column of an answers file that the user named.
    crowded: bool = False  # Whether the points as stored crowd into part of a whole set's.

    def __getitem__(self, column: str) -> np.ndarray:
        return self._column(column)

    @cached_property
    def _column(self) -> Callable[[str], np.ndarray]:
        table = self.table
        return cache(lambda name: table[name].to_numpy())  # pandas is slow to hand one over.

    def get(self, column: str) -> np.ndarray | None:
        return self[column] if column in self.table else None

    def __contains__(self, column: str) -> bool:
        return column in self.table

    def __len__(self) -> int:
        return len(self.table)

    @property
    def where(self) -> dict[str, np.ndarray]:
        """The coordinates that were asked, to pass by keyword."""
        return {"lat": self["lat"], "lon": self["lon"]}

    @property
    def is_jittered(self) -> bool:
        return "cell_lat" in self

    @property
    def centres(self) -> dict[str, np.ndarray]:
        """The centres of the points' grid cells. Weights, rows, maps and pairing go by these."""
        return (
            {"lat": self["cell_lat"], "lon": self["cell_lon"]} if self.is_jittered else self.where
        )

    @property
    def ids(self) -> np.ndarray:
        return point_ids(**self.centres)

    @property
    def unanswered(self) -> int:
        return len(self.failed)

    @property
    def with_unanswered(self) -> Self:
        """The unanswered points follow the others in `table`, with NaN for their readings."""
        if not self.unanswered:
            return self
        return replace(self, table=pd.concat([self.table, self.failed], ignore_index=True))

    @property
    def unread(self) -> int:
        """How many replies gave no clear answer, at points that others did answer."""
        return int(self["unread"].sum()) if "unread" in self else 0

    @property
    def is_partial(self) -> bool:
        return len(self) + self.unanswered < (self.grid_points or 0)

    @property
    def is_uneven(self) -> bool:
        """Whether it is partial, and its points cannot stand for the missing ones."""
        return self.crowded and self.is_partial

    @property
    def bounded(self) -> int:
        return int(self["bounded"].sum()) if "bounded" in self else 0

    @property
    def usage(self) -> Usage | None:
        return self.record.usage if self.record else None

    def keeping(self, keep: np.ndarray) -> Self:
        """`keep` is a mask, or indices."""
        return replace(self, table=self.table.iloc[keep].reset_index(drop=True))

    def narrowed(
        self, test: Callable[[Self], np.ndarray], lattice: Lattice | None, whole: int | None
    ) -> Self:
        """The points that pass `test`, on `lattice`. A partial set should have had `whole`."""
        part, failed = self.keeping(test(self)), self.failed
        if len(failed):
            failed = failed[test(replace(self, table=failed))]
        asked = len(part) + len(failed)
        expected = (whole and max(whole, asked)) if self.is_partial else self.grid_points and asked
        return replace(part, failed=failed, lattice=lattice, grid_points=expected)

    def thinned(self, stride: int) -> Self:
        if stride == 1:
            return self
        if (fine := self.lattice) is None:
            raise InputError(f"{self.name} is on no grid, so it cannot be thinned; drop --stride")
        lattice = fine.thinned(stride)
        part = self.narrowed(lambda a: fine.on_stride(stride, **a.centres), lattice, lattice.size)
        if not len(part):
            raise InputError(f"a stride of {stride} leaves no point of {self.name}; lower it")
        return part
