import tracemalloc

import numpy as np

from landwater.store.arrays import ArrayFile


def test_points_are_written_in_any_order_with_little_memory(tmp_path):
    points, entry = 10_000, np.dtype(("<f8", (64, 8)))  # 41 MB.
    file = ArrayFile(tmp_path / "layers.npy", entry, points)
    index = np.random.RandomState(0).permutation(points)[:200]
    tracemalloc.start()
    file.create()
    file.write(index, [{"layers.npy": np.full(entry.shape, i)} for i in index])
    complete, peak = file.complete, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6
    assert np.array_equal(np.flatnonzero(complete), np.sort(index))
    assert np.array_equal(np.load(file.path, mmap_mode="r")[index, -1, -1], index)
