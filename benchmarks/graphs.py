"""One matrix product of numpy arrays, computed by ggml."""

import ctypes
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_float, c_int, c_int64, c_void_p
from dataclasses import dataclass
from typing import Any

import gguf
import numpy as np

from landwater.backends.llama import native
from landwater.backends.llama.tensors import InitParams

FORMATS = ("Q8_0", "Q4_0", "Q5_0", "MXFP4")  # Those that `random_product` makes.
_TYPES = {"float32": 0, "int32": 26}


def _call(name: str, *arguments: Any) -> c_void_p:
    function = native.ggml[name]
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def _block(format: str) -> tuple[int, int]:
    """The number of weights in a block, and its bytes."""
    return gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[format]]


def _tensor(context: c_void_p, values: np.ndarray, format: str | None = None) -> c_void_p:
    """With a `format`, the last two axes are a row's blocks and a block's bytes."""
    kind = int(gguf.GGMLQuantizationType[format]) if format else _TYPES[values.dtype.name]
    shape = (*values.shape[:-2], values.shape[-2] * _block(format)[0]) if format else values.shape
    sizes = (c_int64 * len(shape))(*reversed(shape))
    made = _call("ggml_new_tensor", context, kind, len(shape), sizes)
    ctypes.memmove(_call("ggml_get_data", made), values.tobytes(), values.nbytes)
    return made


@dataclass(frozen=True)
class Product:
    """`weights` is bytes: (experts, rows, blocks, bytes of a block).

    Dense: `inputs` is (tokens, columns). By experts: `ids` is (tokens, slots), and `inputs` is
    (tokens, 1 or slots, columns).
    """

    format: str
    weights: np.ndarray
    inputs: np.ndarray
    ids: np.ndarray | None = None

    @contextmanager
    def graph(self, threads: int) -> Iterator[Callable[[], np.ndarray]]:
        """A function that computes the result, as a view that ends with the graph."""
        given = sum(getattr(value, "nbytes", 0) for value in vars(self).values())
        size = given + 4 * math.prod(self.shape) + (1 << 20)
        context = _call("ggml_init", InitParams(size, None, False))

        def compute() -> np.ndarray:
            _call("ggml_backend_graph_compute", backend, graph)
            data = ctypes.cast(_call("ggml_get_data", result), ctypes.POINTER(c_float))
            return np.ctypeslib.as_array(data, self.shape)

        backend = _call("ggml_backend_cpu_init")
        try:
            _call("ggml_backend_cpu_set_n_threads", backend, c_int(threads))
            result, graph = self._result(context), _call("ggml_new_graph", context)
            _call("ggml_build_forward_expand", graph, result)
            yield compute
        finally:
            _call("ggml_backend_free", backend)
            _call("ggml_free", context)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.inputs) if self.ids is None else self.ids.size, self.weights.shape[1]

    def _result(self, context: c_void_p) -> c_void_p:
        weights, inputs = _tensor(context, self.weights, self.format), _tensor(context, self.inputs)
        if self.ids is None:
            return _call("ggml_mul_mat", context, weights, inputs)
        return _call("ggml_mul_mat_id", context, weights, inputs, _tensor(context, self.ids))


def random_product(format: str, *, rows: int, columns: int, tokens: int, experts: int) -> Product:
    """Dense unless there are `experts`, of which a token uses eight."""
    rng, shape = np.random.default_rng(0), (experts or 1, rows, columns // _block(format)[0])
    weights = rng.integers(0, 256, (*shape, _block(format)[1]), dtype=np.uint8)
    if format == "MXFP4":
        weights[..., 0] = rng.integers(118, 128, shape)
    else:
        weights[..., :2] = rng.normal(0, 0.01, (*shape, 1)).astype(np.float16).view(np.uint8)
    inputs = rng.standard_normal((tokens, *[1] * bool(experts), columns), dtype=np.float32)
    ids = rng.random((tokens, experts)).argsort()[:, :8].astype(np.int32) if experts else None
    return Product(format, weights, inputs, ids)
