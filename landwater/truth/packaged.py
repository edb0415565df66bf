"""The rasters that ship in the package, each opened once in a process."""

import zlib
from functools import cache, cached_property

import numpy as np

from landwater.truth.raster import DATA, Raster

_TILED = ("earth.tif", "places.tif")


class _TiledRaster(Raster):
    """A raster of deflated tiles of at most 8 bits a pixel, as `truth.build` writes them.

    GDAL takes half a second to unpack all 100 million pixels, which is most of a score's work.
    This inflates each distinct tile once, and unpacks only the pixels that are asked for.
    """

    @cached_property
    def _tiles(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct tiles' rows of bytes, and which of them is at each place in the grid."""
        file, content = self._file, self.files[0].read_bytes()
        index = np.empty(np.ceil(np.divide(file.shape, file.block_shapes[0])).astype(int), int)
        distinct: dict[bytes, int] = {}
        for y, x in np.ndindex(index.shape):
            start = int(file.get_tag_item(f"BLOCK_OFFSET_{x}_{y}", "TIFF", bidx=1))
            deflated = content[start : start + file.block_size(1, y, x)]
            index[y, x] = distinct.setdefault(deflated, len(distinct))
        tiles = np.frombuffer(b"".join(map(zlib.decompress, distinct)), np.uint8)
        return tiles.reshape(len(distinct), file.block_shapes[0][0], -1), index

    def _counts(self, row: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (tiles, index), (height, width) = self._tiles, self._file.block_shapes[0]
        bits = 8 * tiles.shape[2] // width
        byte, bit = np.divmod(column % width * bits, 8)
        packed = tiles[index[row // height, column // width], row % height, byte]
        counts = (packed >> (8 - bits - bit).astype(np.uint8)) & (2**bits - 1)
        return counts, np.zeros(counts.shape, bool)


@cache
def packaged_raster(name: str) -> Raster:
    return (_TiledRaster if name in _TILED else Raster)(DATA / name)
