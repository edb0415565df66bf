"""Threads for the work between decodes, while llama.cpp's own are idle."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from typing import TypeVar

# Tokenizing and numpy release the GIL, but the Python around them does not, so more gain little.
MAX_THREADS = 8

T = TypeVar("T")
R = TypeVar("R")


class ThreadPool:
    def __init__(self, threads: int) -> None:
        self._size = min(threads, MAX_THREADS)
        self._pool = ThreadPoolExecutor(self._size)

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """In order. Each thread takes one slice, and the caller is one of them."""

        def work(part: Sequence[T]) -> list[R]:
            return list(map(function, part))

        edges = [i * len(items) // self._size for i in range(self._size + 1)]
        *others, callers = [items[a:b] for a, b in pairwise(edges)]
        futures = [self._pool.submit(work, part) for part in others if part]
        try:
            last = work(callers)
        finally:  # No thread may still be reading a buffer when an error frees it.
            wait(futures)
        return [result for future in futures for result in future.result()] + last
