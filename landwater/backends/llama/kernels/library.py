"""Find the compiled kernels, or compile them, and hand them ggml's functions."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from landwater.backends.llama import native
from landwater.backends.llama.kernels import build
from landwater.base.files import cache_folder

LLAMA_CPP_PYTHON = "0.3.38"  # The version whose binary interface host.h declares.
INSTRUCTION_SETS = ("avx512-vnni", "avx2")  # The fastest first.
_FUNCTIONS = (  # host::Functions
    "_Z39ggml_backend_cpu_get_extra_buffer_typesv",
    "ggml_backend_cpu_buffer_type",
    "quantize_row_q8_0",
    "ggml_barrier",
    "ggml_threadpool_chunk_set",
    "ggml_threadpool_chunk_add",
    "ggml_is_numa",
)


@dataclass
class Kernels:
    """Our kernels for one instruction set. `operations` counts those that they have taken."""

    name: str
    library: ctypes.CDLL
    address: int
    operations: int = 0

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """For what this thread asks ggml to compute. Other threads are not affected."""
        self.library.choose(self.address)
        try:
            yield
        finally:
            self.operations += self.library.choose(None)


def locate() -> Path:
    """The wheel's library. A checkout has none, so it compiles one into the cache, once."""
    folder = cache_folder("kernels")
    found = [path for place in (build.SOURCES, folder) for path in place.glob(build.library_name())]
    return found[0] if found else build.build(folder)


@cache
def install(path: Path) -> list[Kernels]:
    """Those of the library's kernels that this CPU can run, the fastest first, still unproven."""
    native.start()
    library = ctypes.CDLL(str(path))
    library.instruction_set.restype = ctypes.c_void_p
    library.choose.argtypes, library.choose.restype = [ctypes.c_void_p], ctypes.c_int64
    functions = [ctypes.cast(native.ggml[name], ctypes.c_void_p) for name in _FUNCTIONS]
    library.install((ctypes.c_void_p * len(functions))(*functions))
    addresses = {name: library.instruction_set(name.encode()) for name in INSTRUCTION_SETS}
    return [Kernels(name, library, address) for name, address in addresses.items() if address]
