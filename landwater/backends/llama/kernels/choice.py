"""Which kernels this machine gets: the fastest that prove equal to the scalar reference."""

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
class KernelChoice:
    """Without `kernels`, llama.cpp's are used. `notice` says why the choice is not the expected."""

    kernels: Kernels | None = None
    notice: str | None = None


def choose() -> KernelChoice:
    """LANDWATER_KERNELS names an instruction set to use in place of the fastest."""
    wanted = os.environ.get("LANDWATER_KERNELS", "").lower()
    if wanted and wanted not in library.INSTRUCTION_SETS:
        raise InputError(
            f"LANDWATER_KERNELS is {brief(wanted, 40)!r}; "
            f"set it to one of {', '.join(library.INSTRUCTION_SETS)}, or unset it"
        )
    with _lock:
        return _choose(wanted)


@cache
def _choose(wanted: str) -> KernelChoice:
    if llama.__version__ != library.LLAMA_CPP_PYTHON:
        return _stock(
            f"they are written for llama-cpp-python {library.LLAMA_CPP_PYTHON}, "
            f"not {llama.__version__}"
        )
    try:
        runnable = library.install(path := library.locate())
    except build.BuildError as error:
        return _stock(str(error))
    except (OSError, AttributeError) as error:  # The second is a function that ggml lacks.
        return _stock(f"they cannot be loaded ({brief(str(error))})")
    reasons = []
    if wanted and wanted not in [kernels.name for kernels in runnable]:
        reasons.append(f"this CPU lacks {wanted}")
    elif len(runnable) == 1 and not wanted:
        reasons.append("none is tuned for this CPU (--kernels stock is faster, but not portable)")
    for kernels in sorted(runnable, key=lambda kernels: kernels.name != wanted):
        if kernels.name == "scalar" or not (failure := proof.failure(str(path), kernels.name)):
            break
        reasons.append(f"those for {kernels.name} {failure}")
    if not reasons:
        return KernelChoice(kernels)
    notice = f"Using the {kernels.name} kernels, with the same results, since {reasons[0]}."
    return KernelChoice(kernels, notice)


def _stock(reason: str) -> KernelChoice:
    return KernelChoice(
        notice="These results are not portable between CPUs. llama.cpp's kernels are used in "
        f"place of landwater's: {reason}."
    )
