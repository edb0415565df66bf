"""ggml's tensors, as far as reading a graph and repeating a part of it needs them."""

import ctypes
from ctypes import c_char, c_int, c_int32, c_int64, c_size_t, c_void_p

import numpy as np

from landwater.backends.llama.native import function

F32, I32 = 0, 26  # enum ggml_type
_GRAPH_BYTES = 1 << 18


class Tensor(ctypes.Structure):
    """How `struct ggml_tensor` begins. `ne` is the shape and `nb` the strides, innermost first."""

    _fields_ = (
        ("type", c_int),
        ("buffer", c_void_p),
        ("ne", c_int64 * 4),
        ("nb", c_size_t * 4),
        ("op", c_int),
        ("op_params", c_int32 * 16),
        ("flags", c_int32),
        ("src", c_void_p * 10),
        ("view_src", c_void_p),
        ("view_offs", c_size_t),
        ("data", c_void_p),
    )

    def rows(self, dtype: type = np.uint8) -> np.ndarray:
        """A view of a matrix, with all that lies between the start of one row and the next."""
        memory = (c_char * (self.ne[1] * self.nb[1])).from_address(self.data)
        return np.frombuffer(memory, dtype).reshape(self.ne[1], -1)


class _InitParams(ctypes.Structure):
    """`struct ggml_init_params`."""

    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_alloc", ctypes.c_bool))


name_of = function("ggml_get_name", ctypes.c_char_p, c_void_p)
operation_of = function("ggml_op_desc", ctypes.c_char_p, c_void_p)
_new_context = function("ggml_init", c_void_p, _InitParams)
_free_context = function("ggml_free", None, c_void_p)
_new_tensor = function("ggml_new_tensor", c_void_p, c_void_p, c_int, c_int, c_void_p)
_new_graph = function("ggml_new_graph", c_void_p, c_void_p)
_expand = function("ggml_build_forward_expand", None, c_void_p, c_void_p)
_new_backend = function("ggml_backend_cpu_init", c_void_p)
_free_backend = function("ggml_backend_free", None, c_void_p)
_set_threads = function("ggml_backend_cpu_set_n_threads", None, c_void_p, c_int)
_compute = function("ggml_backend_graph_compute", c_int, c_void_p, c_void_p)


class Graph:
    """A small graph over NumPy's memory, computed on the CPU. Tensors are named by address."""

    def __init__(self, threads: int) -> None:
        self.context = _new_context(_InitParams(_GRAPH_BYTES, None, no_alloc=True))
        self._graph, self._backend = _new_graph(self.context), _new_backend()
        self._arrays: list[np.ndarray] = []  # Kept alive for the tensors that point into them.
        _set_threads(self._backend, threads)

    def tensor(self, values: np.ndarray, kind: int = F32, width: int | None = None) -> int:
        """Wrap contiguous `values`. For rows of raw bytes, `width` is their number of elements."""
        shape = (width or values.shape[-1], *values.shape[:-1][::-1])
        address = _new_tensor(self.context, kind, len(shape), (c_int64 * len(shape))(*shape))
        Tensor.from_address(address).data = values.ctypes.data
        self._arrays.append(values)
        return address

    def compute(self, result: int) -> None:
        _expand(self._graph, result)
        if _compute(self._backend, self._graph):
            raise MemoryError

    def close(self) -> None:
        _free_backend(self._backend)
        _free_context(self.context)
