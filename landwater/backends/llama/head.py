"""A model's final norm and output head, applied to any layer's output: the logit lens.

The operations are copied from the end of llama.cpp's graph and computed by the same kernels, so
no architecture needs a case here, and the last layer gives the model's logits.
"""

from contextlib import closing, nullcontext
from typing import NamedTuple, Self

import numpy as np

from landwater.backends.llama.kernels.library import Kernels
from landwater.backends.llama.tensors import Graph, Tensor, name_of, operation_of
from landwater.backends.tokenizer import Tokens

_PRODUCT, _OUTPUT_ROWS = b"MUL_MAT", b"GET_ROWS"
_BY_ROW = (b"RMS_NORM", b"NORM", b"MUL", b"ADD", b"SCALE", b"TANH")


class _Operation(NamedTuple):
    node: Tensor  # A copy, since llama.cpp reuses the graph's memory.
    weights: Tensor | None
    is_product: bool


class Head:
    def __init__(self, operations: list[_Operation], kernels: Kernels | None) -> None:
        self._operations, self._kernels = operations, kernels

    @classmethod
    def of_graph(cls, logits: int, last_layer: bytes, kernels: Kernels | None) -> Self | None:
        """Follow the tensor at the address `logits` back to the one named `last_layer`.

        None unless that is a chain of operations on single rows, with one product.
        """
        operations, address = [], logits
        while name_of(address) != last_layer:
            node = Tensor.from_buffer_copy(Tensor.from_address(address))
            kind = operation_of(address)
            address, weights = node.src[1::-1] if kind == _PRODUCT else node.src[:2]
            if kind == _OUTPUT_ROWS:
                continue
            if kind not in (_PRODUCT, *_BY_ROW) or (weights and operation_of(weights) != b"NONE"):
                return None
            held = Tensor.from_address(weights) if weights else None
            operations.append(_Operation(node, held, kind == _PRODUCT))
        is_plain = sum(operation.is_product for operation in operations) == 1
        return cls(operations[::-1], kernels) if is_plain else None

    def __call__(self, activations: np.ndarray, tokens: Tokens | None) -> np.ndarray:
        """The (layer, token) logits of (layer, width) activations. None means every token."""
        with closing(Graph(threads=1)) as graph:  # Each lane is already read on a separate thread.
            values, chosen = np.ascontiguousarray(activations), np.s_[:]
            result = graph.tensor(values)
            for node, weights, is_product in self._operations:
                width, sources = values.shape[1], [result]
                if weights and is_product:
                    chosen = np.s_[:] if tokens is None else list(tokens)  # type: ignore[assignment]
                    rows = weights.rows()[chosen]
                    width, sources = len(rows), [graph.tensor(rows, weights.type, width), result]
                elif weights:  # After the product, a vector has one value for each token.
                    vector = weights.rows(np.float32)[0]
                    sources.append(graph.tensor(vector[chosen] if len(vector) > 1 else vector))
                values = np.empty((len(values), width), np.float32)
                made = Tensor.from_address(result := graph.tensor(values))
                made.op, made.op_params, made.src[: len(sources)] = node.op, node.op_params, sources
            with self._kernels.in_use() if self._kernels else nullcontext():
                graph.compute(result)
            return values
