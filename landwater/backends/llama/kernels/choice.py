"""Which kernels this machine gets: the fastest of ours that prove equal to llama.cpp's."""

import os
import threading
from dataclasses import dataclass
from functools import cache

from landwater.backends.llama.kernels import build, library, proof
from landwater.backends.llama.kernels.library import Kernels
from landwater.backends.llama.native import llama
from landwater.errors import InputError, brief

_lock = threading.Lock()


@dataclass(frozen=True)
class Choice:
    """Without `kernels`, llama.cpp's own run, and `notice` says why."""

    kernels: Kernels | None = None
    notice: str | None = None


def choose() -> Choice:
    """LANDWATER_KERNELS names an instruction set to use in place of the fastest."""
    wanted = os.environ.get("LANDWATER_KERNELS", "").lower()
    if wanted and wanted not in library.INSTRUCTION_SETS:
        raise InputError(
            f"LANDWATER_KERNELS is {brief(wanted, 40)!r}; "
            f"set it to {' or '.join(library.INSTRUCTION_SETS)}, or unset it"
        )
    with _lock:
        return _choose(wanted)


@cache
def _choose(wanted: str) -> Choice:
    if llama.__version__ != library.LLAMA_CPP_PYTHON:
        return _stock(
            f"they are written for llama-cpp-python {library.LLAMA_CPP_PYTHON}, "
            f"not {llama.__version__}"
        )
    try:
        runnable = library.install(library.locate())
    except build.BuildError as error:
        return _stock(str(error))
    except (OSError, AttributeError) as error:  # The second is a function that ggml lacks.
        return _stock(f"they cannot be loaded ({brief(str(error))})")
    kernels = next((found for found in runnable if wanted in ("", found.name)), None)
    if not kernels:
        return _stock(f"this CPU lacks {wanted or 'avx2'}")
    if what := proof.first_difference(kernels):
        return _stock(f"they round {what} differently from this build of llama.cpp")
    return Choice(kernels)


def _stock(reason: str) -> Choice:
    return Choice(notice=f"Using llama.cpp's slower kernels in place of landwater's: {reason}.")
