"""One matrix product of numpy arrays, computed by ggml."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from ctypes import c_void_p
from dataclasses import dataclass

import gguf
import numpy as np

from landwater.backends.llama.native import function
from landwater.backends.llama.tensors import I32, Graph, Tensor

FORMATS = ("Q8_0", "Q4_0", "Q5_0", "MXFP4")  # Those that `random_product` makes.
_dense = function("ggml_mul_mat", c_void_p, *[c_void_p] * 3)
_by_experts = function("ggml_mul_mat_id", c_void_p, *[c_void_p] * 4)


def _block(format: str) -> tuple[int, int]:
    """The number of weights in a block, and its bytes."""
    return gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[format]]


def _aligned(values: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, as a model's tensors do."""
    memory = np.empty(values.nbytes + 64, np.uint8)
    copy = memory[-memory.ctypes.data % 64 :][: values.nbytes].view(values.dtype)
    copy[:] = values.ravel()
    return copy.reshape(values.shape)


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
        """Yield a function that computes the result, into the same array each time."""
        experts, rows, blocks, _ = self.weights.shape
        kind, columns = gguf.GGMLQuantizationType[self.format], blocks * _block(self.format)[0]
        values = _aligned(np.zeros(self.shape, np.float32))

        def compute() -> np.ndarray:
            graph.compute(result)
            return values

        with closing(Graph(threads)) as graph:
            weights = graph.tensor(_aligned(self.weights).reshape(experts, rows, -1), kind, columns)
            sources = graph.context, weights, graph.tensor(_aligned(self.inputs))
            if self.ids is None:
                result = _dense(*sources)
            else:
                result = _by_experts(*sources, graph.tensor(_aligned(self.ids), I32))
            Tensor.from_address(result).data = values.ctypes.data
            yield compute

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.inputs) if self.ids is None else self.ids.size, self.weights.shape[1]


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
