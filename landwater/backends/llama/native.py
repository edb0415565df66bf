"""llama.cpp's process-wide state: start-up, its log, Ctrl-C, and what build this is."""

import ctypes
import os
import platform
import signal
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from landwater.errors import LandwaterError, brief

try:
    import llama_cpp as llama
except ImportError as error:
    raise LandwaterError(
        "asking a model needs llama-cpp-python, which is not installed; run `make setup`, "
        "or install landwater again without LANDWATER_SCORING_ONLY"
    ) from error

# llama.cpp's K-quant products switch to a tiled kernel, with other rounding, as the batch grows.
# Runs in its arithmetic take that kernel for every batch. ggml reads these once.
os.environ.update(GGML_CPU_TILED_MM="1", GGML_CPU_TILED_MM_FORCE="1")

ggml: ctypes.CDLL = llama.llama_cpp._lib  # Finds the functions of the libraries it links, too.

_LOG_LEVEL_ERROR = 4  # enum ggml_log_level in ggml.h
_ACCELERATOR = 3  # enum ggml_backend_dev_type in ggml-backend.h
_errors: deque[str] = deque(maxlen=20)
_interrupted = threading.Event()


def function(name: str, result: Any, *arguments: Any) -> Any:
    """One of ggml's functions, given the ctypes of its result and arguments."""
    return ctypes.CFUNCTYPE(result, *arguments)((name, ggml))


@llama.llama_log_callback
def _on_log(level: int, text: bytes, _: object) -> None:
    if level == _LOG_LEVEL_ERROR:
        _errors.append(text.decode(errors="replace"))


@llama.ggml_abort_callback
def should_abort(_: object) -> bool:
    return _interrupted.is_set()


@llama.llama_progress_callback
def should_go_on(_progress: float, _: object) -> bool:
    return not _interrupted.is_set()


@cache
def start() -> None:
    llama.llama_log_set(_on_log, ctypes.c_void_p())
    llama.llama_backend_init()
    # llama.cpp would give its larger products to an accelerator, such as macOS's BLAS, which
    # rounds in its own way and never offers them to our kernels.
    by_type = function("ggml_backend_dev_by_type", ctypes.c_void_p, ctypes.c_int)
    owner = function("ggml_backend_dev_backend_reg", ctypes.c_void_p, ctypes.c_void_p)
    unload = function("ggml_backend_unload", None, ctypes.c_void_p)
    while device := by_type(_ACCELERATOR):
        unload(owner(device))


@cache
def use_numa(strategy: str) -> None:
    """Call before loading weights. llama.cpp keeps the first strategy it is given."""
    start()
    llama.llama_numa_init(getattr(llama, f"GGML_NUMA_STRATEGY_{strategy.upper()}"))


def is_numa() -> bool:
    """Whether a strategy is in use, on a machine that has several nodes."""
    return function("ggml_is_numa", ctypes.c_bool)()


@contextmanager
def native_call() -> Iterator[None]:
    """Around a long call: collects llama.cpp's errors, and lets Ctrl-C stop it at once.

    A KeyboardInterrupt raised inside a ctypes callback is lost, so the handler only sets a flag.
    """
    _errors.clear()
    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if ours:
        signal.signal(signal.SIGINT, lambda *_: _interrupted.set())
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if _interrupted.is_set():
            _interrupted.clear()
            raise KeyboardInterrupt


def reason() -> str:
    """llama.cpp's first error in the last native call, less the name of its function."""
    return brief(_errors[0].split(": ", 1)[-1]) if _errors else "it gave no reason"


@cache
def describe_machine() -> dict[str, object]:
    """All that can change the last bits of an answer. No host name: records get published."""
    start()
    cpu = platform.processor()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        cpu = next(line.split(":", 1)[1].strip() for line in lines if line.startswith("model name"))
    packages = ("landwater", "llama-cpp-python", "numpy")
    return {
        "cpu": cpu,
        "cpu_features": llama.llama_print_system_info().decode().strip(" |"),
        "platform": " ".join([platform.system(), platform.machine(), *platform.libc_ver()]).strip(),
        "versions": {
            **{name: version(name) for name in packages},
            "llama.cpp": llama.llama_version().decode(),
            "python": platform.python_version(),
        },
    }
