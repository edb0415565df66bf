"""thoughts.jsonl: what the model thought before it answered, one line a point and sample."""

import math
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from pydantic import Field

from landwater.base.files import replacing
from landwater.base.settings import Settings
from landwater.errors import InputError
from landwater.geo.grid import Point
from landwater.geo.points import Points
from landwater.store.json_lines import JsonLines, encode
from landwater.store.record import THOUGHTS, Record

_FACTS = ("offset", "length", "cut", "mass")


class Thought(Settings):
    """`token_ids` are all that came between the prompt and the answer.

    The model wrote the first `length` of them, and the rest closed the thought.
    """

    lat: float
    lon: float
    sample: int = Field(ge=0)
    length: int = Field(ge=0)
    cut: bool  # Whether the budget ran out.
    mass: float | None  # The probability of an allowed answer after it. A vote has none.
    text: str
    token_ids: tuple[int, ...]

    @property
    def point(self) -> Point:
        return Point(self.lat, self.lon)


def read_thoughts(folder: Path) -> Iterator[Thought]:
    """One at a time, in file order. A run that did not think has none."""
    return (thought for _, thought in JsonLines(folder / THOUGHTS, Thought).with_offsets())


class ThoughtFile:
    """A run's thoughts, which stay on the disk. A run that did not think has no samples.

    `offset`, `length`, `cut` and `mass` are (points, samples), and NaN where there is no thought.
    """

    def __init__(self, folder: Path, record: Record, points: Points) -> None:
        self.path, self._points = folder / THOUGHTS, points
        self.samples = record.thoughts_a_point
        self._facts = np.full((len(_FACTS), len(points), self.samples), np.nan)
        self.offset, self.length, self.cut, self.mass = self._facts
        self.lines = 0
        if self.samples:
            self._index(JsonLines(self.path, Thought).with_offsets())

    def _index(self, located: Iterable[tuple[int, Thought]]) -> None:
        values = array("d")
        for offset, t in located:
            mass = math.nan if t.mass is None else t.mass
            values.extend((t.lat, t.lon, t.sample, offset, t.length, t.cut, mass))
        lat, lon, sample, *facts = np.reshape(values, (-1, 3 + len(_FACTS))).T
        index = self._points.find(lat=lat, lon=lon)
        if (index < 0).any() or (sample >= self.samples).any():
            raise InputError(f"{self.path} holds thoughts that are not this run's; restore it")
        self._facts[:, index, sample.astype(int)] = facts
        self.lines += len(index)

    @property
    def complete(self) -> np.ndarray:
        """Whether each point has all of its thoughts."""
        return ~np.isnan(self.offset).any(axis=1)

    def of(self, index: np.ndarray) -> Iterator[Thought]:
        """Those of some complete points, in order."""
        if (offsets := self.offset[index]).size:
            with self.path.open("rb") as file:
                for offset in offsets.flat:
                    file.seek(int(offset))
                    yield Thought.model_validate_json(file.readline())

    def at(self, point: Point) -> list[Thought]:
        return list(
            self.of(self._points.find(lat=np.array([point.lat]), lon=np.array([point.lon])))
        )

    def append(self, thoughts: Iterable[Thought]) -> None:
        """Add thoughts to a file that `rewrite` has cleared of any torn line."""
        if self.samples:
            file = JsonLines(self.path, Thought)
            self._index((file.append(thought), thought) for thought in thoughts)

    def rewrite(self, keep: np.ndarray) -> None:
        """Leave only the thoughts of the complete points in the mask `keep`, in their order."""
        if not self.samples:
            return
        with replacing(self.path) as temporary, temporary.open("wb") as file:
            sizes = [0, *(file.write(encode(t)) for t in self.of(np.flatnonzero(keep)))]
        self._facts[:, ~keep] = np.nan
        self.offset[keep] = np.cumsum(sizes)[:-1].reshape(-1, self.samples)
        self.lines = len(sizes) - 1

    def readings(self, index: np.ndarray) -> dict[str, np.ndarray]:
        """Columns that sum up the thoughts of some complete points."""
        length = self.length[index]
        return {
            "thought_tokens": length.mean(axis=1),
            "shortest_thought": length.min(axis=1),
            "longest_thought": length.max(axis=1),
            "thoughts_cut": self.cut[index].mean(axis=1),
        }
