"""Find the compiled kernels, or compile them, and hand them ggml's functions."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from landwater.backends.llama import native
from landwater.backends.llama.kernels import build
from landwater.base.files import cache_folder

LLAMA_CPP_PYTHON = "0.3.38"  # The version whose binary interface host.h declares.
INSTRUCTION_SETS = ("amx", "avx512-vnni", "avx512", "avx2", "neon", "scalar")  # The fastest first.
_FUNCTIONS = (  # host::Functions
    "_Z39ggml_backend_cpu_get_extra_buffer_typesv",
    "ggml_backend_cpu_buffer_type",
    "ggml_op_desc",
    "ggml_type_name",
    "ggml_barrier",
    "ggml_threadpool_chunk_set",
    "ggml_threadpool_chunk_add",
    "ggml_is_numa",
)


@dataclass(frozen=True)
class Kernels:
    """The portable arithmetic for one instruction set."""

    name: str
    library: ctypes.CDLL
    address: int

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """For what this thread asks ggml to compute. Other threads are not affected."""
        self.library.choose(self.address)
        try:
            yield
        finally:
            self.library.choose(None)

    def undefined_operation(self) -> str:
        """The first operation of this thread's last `in_use` that was not portable, or ""."""
        return self.library.undefined_operation().decode()

    def exponentiate(self, values: np.ndarray) -> float:
        """Replace contiguous float32 `values` by their exponentials, and return their sum."""
        return self.library.exponentiate_all(self.address, values, len(values))


def locate() -> Path:
    """The wheel's library. A checkout has none, so it compiles one into the cache, once."""
    folder = cache_folder("kernels")
    built = [path for place in (build.SOURCES, folder) for path in place.glob(build.library_name())]
    return built[0] if built else build.build(folder)


@cache
def install(path: Path) -> list[Kernels]:
    """Those of the library's kernels that this CPU can run, the fastest first, still unproven."""
    native.start()
    library = ctypes.CDLL(str(path))
    library.instruction_set.restype = ctypes.c_void_p
    library.choose.argtypes = [ctypes.c_void_p]
    library.undefined_operation.restype = ctypes.c_char_p
    floats = np.ctypeslib.ndpointer(np.float32, ndim=1, flags=("C", "W"))
    library.exponentiate_all.argtypes = [ctypes.c_void_p, floats, ctypes.c_int64]
    library.exponentiate_all.restype = ctypes.c_double
    functions = [ctypes.cast(native.ggml[name], ctypes.c_void_p) for name in _FUNCTIONS]
    library.install((ctypes.c_void_p * len(functions))(*functions))
    addresses = {name: library.instruction_set(name.encode()) for name in INSTRUCTION_SETS}
    return [Kernels(name, library, address) for name, address in addresses.items() if address]
