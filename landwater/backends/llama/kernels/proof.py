"""Random matrix products, computed by ggml with our kernels and with its own, and compared."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_int, c_int64, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np

from landwater.backends.llama import native
from landwater.backends.llama.kernels.library import Kernels

BLOCK = 32
# ggml's number for each format, and the bytes of a block.
FORMATS = {"Q8_0": (8, 34), "Q4_0": (2, 18), "Q5_0": (6, 22), "MXFP4": (39, 17)}
_F32, _I32 = 0, 26


class _InitParams(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("buffer", c_void_p), ("no_alloc", ctypes.c_bool))


def _call(name: str, *arguments: Any) -> c_void_p:
    function = native.ggml[name]
    function.restype = c_void_p
    return c_void_p(function(*arguments))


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
        """A function that computes the product. Its result is a view that ends with the graph."""
        experts, rows, blocks, _ = self.weights.shape
        outputs = len(self.inputs) if self.ids is None else self.ids.size
        scratch = (4 << 20) + threads * (1 << 20) + 16 * experts * outputs
        size = self.weights.nbytes + 2 * self.inputs.nbytes + 4 * outputs * (rows + 8) + scratch
        context = _call("ggml_init", _InitParams(size, None, False))

        def tensor(kind: int, values: np.ndarray, shape: tuple[int, ...]) -> c_void_p:
            sizes = (c_int64 * len(shape))(*reversed(shape))
            made = _call("ggml_new_tensor", context, kind, len(shape), sizes)
            ctypes.memmove(_call("ggml_get_data", made), values.tobytes(), values.nbytes)
            return made

        def compute() -> np.ndarray:
            _call("ggml_backend_graph_compute", backend, graph)
            data = ctypes.cast(_call("ggml_get_data", result), ctypes.POINTER(ctypes.c_float))
            return np.ctypeslib.as_array(data, (outputs, rows))

        backend = _call("ggml_backend_cpu_init")
        try:
            _call("ggml_backend_cpu_set_n_threads", backend, c_int(threads))
            weights = tensor(FORMATS[self.format][0], self.weights, (experts, rows, blocks * BLOCK))
            inputs = tensor(_F32, self.inputs, self.inputs.shape)
            if self.ids is None:
                result = _call("ggml_mul_mat", context, weights, inputs)
            else:
                ids = tensor(_I32, self.ids, self.ids.shape)
                result = _call("ggml_mul_mat_id", context, weights, inputs, ids)
            graph = _call("ggml_new_graph", context)
            _call("ggml_build_forward_expand", graph, result)
            yield compute
        finally:
            _call("ggml_backend_free", backend)
            _call("ggml_free", context)


def random_product(
    rng: np.random.Generator,
    format: str,
    *,
    rows: int,
    blocks: int,
    tokens: int,
    experts: int = 0,
    slots: int = 1,
    input_per_slot: bool = False,
) -> Product:
    """Dense unless there are `experts`. Weights take every value that the format has."""
    shape = (experts or 1, rows, blocks)
    weights = rng.integers(0, 256, (*shape, FORMATS[format][1]), dtype=np.uint8)
    if format == "MXFP4":
        weights[..., 0] = rng.integers(118, 128, shape)
    else:
        weights[..., :2] = rng.normal(0, 0.01, (*shape, 1)).astype(np.float16).view(np.uint8)
    middle = (slots if input_per_slot else 1,) if experts else ()
    inputs = rng.standard_normal((tokens, *middle, blocks * BLOCK), dtype=np.float32)
    ids = rng.random((tokens, experts)).argsort()[:, :slots].astype(np.int32) if experts else None
    return Product(format, weights, inputs, ids)


def agrees(kernels: Kernels, product: Product, *, threads: int = 1) -> bool:
    """Whether the kernels took the product, and gave the bits that llama.cpp gives."""
    with product.graph(threads) as compute:
        result = compute()
        expected = result.tobytes()
        result.fill(np.nan)
        before = kernels.products
        with kernels.in_use():
            found = compute().tobytes()
    return kernels.products > before and found == expected


def first_difference(kernels: Kernels) -> str | None:
    """A format on which the kernels and this build of llama.cpp differ, if there is one.

    llama.cpp has code for one token, for several, and for experts, so each is tried.
    """
    rng = np.random.default_rng(0)
    for format in FORMATS:
        for tokens, experts in ((1, 0), (2, 0), (71, 0), (23, 5)):
            product = random_product(
                rng, format, rows=83, blocks=16, tokens=tokens, experts=experts, slots=2
            )
            if not agrees(kernels, product):
                return format
    return None
