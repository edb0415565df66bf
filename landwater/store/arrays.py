"""A run's arrays: NumPy files with one entry for each point, in the order of answers.csv.

A file has its full size from the start, and each point is written in its place. So the order of
asking does not show, and nothing is held in memory. Until then, every bit of an entry is set.
"""

import math
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from landwater.base.files import replacing, with_filename
from landwater.errors import InputError
from landwater.readouts import readout_of
from landwater.readouts.base import Row
from landwater.store.answers import Answers
from landwater.store.columns import stored_points
from landwater.store.record import ANSWERS, EXPERTS, LAYERS, Record

TOKENS = ("coordinate", "answer")  # Where experts are read.
_CHUNK_BYTES = 1 << 22


def entry_types(record: Record) -> dict[str, np.dtype]:
    """The type and shape of one point's entry, by file name."""
    types = {}
    if record.layers:
        types[LAYERS] = np.dtype(("<f8", (record.layers, len(readout_of(record.question).numbers))))
    if routers := record.experts:
        types[EXPERTS] = np.dtype(("<i2", (len(TOKENS), len(routers.layers), routers.used)))
    return types


class ArrayFile:
    def __init__(self, path: Path, entry: np.dtype, points: int) -> None:
        self.path, self._entry, self._shape = path, entry, (points, *entry.shape)

    def read(self) -> np.memmap:
        """Map the file into memory."""
        try:
            values = npy.open_memmap(self.path, "r")
        except (OSError, ValueError):
            values = None
        wanted = self._shape, self._entry.base, True
        if values is None or (values.shape, values.dtype, values.flags.c_contiguous) != wanted:
            raise InputError(
                f"{self.path} is missing or damaged; restore it, or delete {ANSWERS} to ask "
                "every point again"
            )
        return values

    @cached_property
    def _offset(self) -> int:
        return self.read().offset

    @property
    def complete(self) -> np.ndarray:
        """Whether all of each point's entry has been written."""
        bits = np.dtype((f"i{self._entry.base.itemsize}", math.prod(self._entry.shape)))
        count, offset = _CHUNK_BYTES // bits.itemsize + 1, self.read().offset
        with self.path.open("rb") as file:
            file.seek(offset)
            chunks = (np.fromfile(file, bits, count) for _ in range(0, self._shape[0], count))
            return np.concatenate([(chunk != -1).all(axis=1) for chunk in chunks])[: self._shape[0]]

    def create(self) -> None:
        header = {"descr": self._entry.base.str, "fortran_order": False, "shape": self._shape}
        size = self._shape[0] * self._entry.itemsize
        vars(self).pop("_offset", None)
        with replacing(self.path) as temporary, temporary.open("wb") as file:
            npy.write_array_header_1_0(file, header)
            for start in range(0, size, _CHUNK_BYTES):
                file.write(b"\xff" * min(_CHUNK_BYTES, size - start))

    def write(self, index: np.ndarray, rows: Sequence[Row], *, sync: bool = False) -> None:
        size, start = self._entry.itemsize, self._offset
        with with_filename(self.path), self.path.open("rb+") as file:
            for i, row in zip(index.tolist(), rows, strict=True):
                file.seek(start + i * size)
                file.write(np.asarray(row[self.path.name], self._entry.base).tobytes())
            if sync:
                file.flush()
                os.fsync(file.fileno())


def array_files(folder: Path, record: Record, points: int) -> dict[str, ArrayFile]:
    types = entry_types(record)
    return {name: ArrayFile(folder / name, entry, points) for name, entry in types.items()}


def array_of(answers: Answers, name: str) -> tuple[np.ndarray, np.ndarray]:
    """One of a run's arrays, mapped into memory, and the index in it of each of these answers."""
    assert answers.folder and answers.record
    points = stored_points(answers.folder, answers.record)
    file = array_files(answers.folder, answers.record, len(points))[name]
    return file.read(), points.find(**answers.where)


def array_distance(one: Row, other: Row) -> float:
    """The largest difference between two rows' layers. Any other choice of experts counts 1."""
    gaps = [0.0]
    if LAYERS in one:
        gaps.append(np.nan_to_num(np.abs(one[LAYERS] - other[LAYERS]).max(), nan=1))
    if EXPERTS in one:
        gaps.append((np.sort(one[EXPERTS]) != np.sort(other[EXPERTS])).any())
    return float(max(gaps))
