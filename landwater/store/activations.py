"""Activations on disk, in blocks of texts, so that reading resumes and no layer is held whole."""

import hashlib
import io
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from landwater.base.files import write_bytes
from landwater.errors import InputError, LandwaterError

BLOCK = 256


@dataclass(frozen=True)
class Activations:
    """Block i is a float32 array of (layer, text, width), for the i-th BLOCK of `texts`."""

    folder: Path
    texts: Sequence[Any]  # Or the indices of a run's points.
    layers: int
    width: int
    # The type and offset of each block that has been read. Parsing its header is slow.
    _layouts: dict[int, tuple[np.dtype, int]] = field(default_factory=dict)

    def path(self, block: int) -> Path:
        return self.folder / f"{block:05d}.npy"

    @property
    def blocks(self) -> range:
        return range(-(-len(self.texts) // BLOCK))

    def texts_of(self, block: int) -> Sequence[Any]:
        return self.texts[block * BLOCK : (block + 1) * BLOCK]

    def _open(self, block: int) -> np.memmap | None:
        try:
            values = np.load(self.path(block), mmap_mode="r")
        except (OSError, ValueError, EOFError):
            return None
        whole = values.shape == (self.layers, len(self.texts_of(block)), self.width)
        return values if whole and values.flags.c_contiguous else None

    def missing(self) -> list[int]:
        return [block for block in self.blocks if self._open(block) is None]

    def sha256(self) -> str:
        """Of the numbers alone, block by block, as little-endian float32."""
        digest = hashlib.sha256()
        for block in self.blocks:
            digest.update(np.ascontiguousarray(self._open(block), "<f4").data)
        return digest.hexdigest()

    def require_room(self, texts: int) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        size, free = 4 * texts * self.layers * self.width, shutil.disk_usage(self.folder).free
        if size > free:
            raise LandwaterError(
                f"the activations need {size / 1e9:.1f} GB and {self.folder} has "
                f"{free / 1e9:.1f} GB free; make room, or choose an --out on a larger disk"
            )

    def write(self, block: int, values: np.ndarray) -> None:
        buffer = io.BytesIO()  # Given a file, NumPy may miss a failed write.
        np.save(buffer, np.ascontiguousarray(values))
        write_bytes(self.path(block), buffer.getvalue())

    def rows(self, texts: Sequence[str]) -> np.ndarray:
        return pd.Index(self.texts).get_indexer(texts)

    def read(self, layer: int, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions in `rows` and their activations, a block at a time. Layers count from 1."""
        for block in self.blocks:
            if len(at := np.flatnonzero(rows // BLOCK == block)):
                yield at, self._layer(block, layer)[rows[at] % BLOCK]

    def _layer(self, block: int, layer: int) -> np.ndarray:
        if block not in self._layouts:
            if (values := self._open(block)) is None:
                raise InputError(f"{self.path(block)} has gone; repeat the command")
            self._layouts[block] = values.dtype, values.offset
        (kind, start), size = self._layouts[block], len(self.texts_of(block)) * self.width
        start += (layer - 1) * size * kind.itemsize
        return np.fromfile(self.path(block), kind, size, offset=start).reshape(-1, self.width)
