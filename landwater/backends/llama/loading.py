"""Try a GGUF once in a child process, since llama.cpp aborts on some malformed files."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from landwater.backends.llama.context import Context
from landwater.backends.llama.model import Model
from landwater.backends.llama.native import llama
from landwater.base import hashing
from landwater.errors import InputError, LandwaterError, brief


def load_safely(path: Path, *, weights: bool = True) -> Model:
    key = hashing.text_sha256(f"trial {hashing.stamp(path)} {llama.__version__} {weights}")
    if not hashing.recall(key):
        child = subprocess.run(
            [sys.executable, "-m", __name__, str(path), str(weights)],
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
    return Model(path, weights=weights)


def _exercise(path: Path, *, weights: bool) -> None:
    with suppress(LandwaterError):  # The parent meets the same error, and reports it.
        model = Model(path, weights=weights)
        tokens = model.tokenize("Land or Water?\n41° N, -73")
        if weights:
            Context(model, lanes=1, length=2, threads=1).feed(0, tokens[:2])


if __name__ == "__main__":
    _exercise(Path(sys.argv[1]), weights=sys.argv[2] == "True")
