"""Load a GGUF: first once in a child process, since llama.cpp aborts on some malformed files.

Hashing, that trial and the load all go through the page cache, so a file that fits in memory is
read from disk once.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import psutil

from landwater.backends import resources
from landwater.backends.llama import native
from landwater.backends.llama.model import Model, Storage
from landwater.backends.llama.native import llama
from landwater.base import hashing
from landwater.errors import InputError, brief
from landwater.models.parts import local_parts


def load_safely(path: Path, *, weights: bool = True, numa: str | None = None) -> Model:
    """`numa` is the strategy by which llama.cpp is to place its threads."""
    parts = local_parts(path) if weights else ()
    room = resources.usable_memory() / max(1, sum(part.stat().st_size for part in parts))
    # A trial that ran weights larger than the memory would read them all, and keep none.
    _try_in_child(path, weights=weights, storage="mapped" if room > 1 else "unread")
    if numa:
        native.use_numa(numa)
    if not numa or not native.is_numa():
        return Model(path, weights=weights)
    if numa == "distribute":
        _uncache(parts)
        return Model(path, weights=weights)
    # Processes on different nodes would share one mapping, whose pages lie on one of them.
    return Model(path, weights=weights, storage="copied" if room > 2 else "mapped")


def _uncache(parts: Sequence[Path]) -> None:
    """Let the threads that use a page be the first to touch it, so that it lies on their node.

    Whatever read the file before, such as hashing, left it all on one. Needed once after a boot.
    """
    for part in parts:
        key = hashing.text_sha256(f"placed {hashing.stamp(part)} {psutil.boot_time()}")
        if not hashing.recall(key):
            with part.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            hashing.remember(key, "uncached")


def _try_in_child(path: Path, *, weights: bool, storage: Storage) -> None:
    key = hashing.text_sha256(f"trial {hashing.stamp(path)} {llama.__version__} {weights}")
    if hashing.recall(key):
        return
    child = subprocess.run(
        [sys.executable, "-m", f"{__package__}.trial", str(path), str(weights), storage],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, "GGML_NO_BACKTRACE": "1"},
        check=False,
    )
    if child.returncode:
        last = child.stderr.strip().rpartition("\n")[2].rpartition("/")[2]
        raise InputError(
            f"llama.cpp crashes on {path.name} "
            f"({brief(last) or f'exit code {child.returncode}'}); "
            "use another GGUF, or rebuild llama-cpp-python if it was built on another CPU"
        )
    hashing.remember(key, "no crash")
