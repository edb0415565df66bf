"""A context that also gives every layer's output, through ggml's evaluation callback.

llama.cpp's own call for this aborts the process on most architectures. The callback only looks
at tensors by name, so on an architecture without them it finds nothing.
"""

import ctypes
from typing import Any

import numpy as np

from landwater.backends.base import Output
from landwater.backends.llama import native
from landwater.backends.llama.context import Context
from landwater.backends.llama.model import Model
from landwater.backends.llama.native import llama

LAYER_OUTPUT = "l_out-{}"
_F32 = 0  # enum ggml_type

_name = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_void_p)(("ggml_get_name", native.ggml))
_data = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(("ggml_get_data", native.ggml))


class _Tensor(ctypes.Structure):
    """How `struct ggml_tensor` begins."""

    _fields_ = (
        ("type", ctypes.c_int),
        ("buffer", ctypes.c_void_p),
        ("ne", ctypes.c_int64 * 4),
        ("nb", ctypes.c_size_t * 4),
    )


class ActivationContext(Context):
    def __init__(self, model: Model, **options: Any) -> None:
        width, self._count = (
            llama.llama_model_n_embd(model.handle),
            llama.llama_model_n_layer(model.handle),
        )
        names = {LAYER_OUTPUT.format(i).encode(): i for i in range(self._count)}
        # For each token of a decode whether it is an output, and each layer's values at those.
        # The callback does not hold `self`, which would delay its freeing.
        is_output: list[bool] = []
        layers: dict[int, np.ndarray] = {}
        self._is_output, self._layers = is_output, layers

        def watch(address: int, asking: bool, _: object) -> bool:
            if asking:
                return _name(address) in names
            tensor = _Tensor.from_address(address)
            size, rows, *more = tensor.ne
            if rows and (tensor.type, size, tensor.nb[1], more) == (_F32, width, 4 * width, [1, 1]):
                data = ctypes.cast(_data(address), ctypes.POINTER(ctypes.c_float))
                values = np.ctypeslib.as_array(data, (rows, width))
                if rows == len(is_output):
                    layers[names[_name(address)]] = values[is_output]
                elif rows == sum(is_output):  # Late layers may compute only the outputs.
                    layers[names[_name(address)]] = values.copy()
            return True

        self._callback = llama.ggml_backend_sched_eval_callback(watch)
        super().__init__(model, **options)

    def _params(self, threads: int) -> "llama.llama_context_params":
        params = super()._params(threads)
        params.cb_eval = self._callback
        return params

    def _run(self) -> None:
        self._is_output[:] = map(bool, self._batch.logits[: self._batch.n_tokens])
        self._layers.clear()
        super()._run()

    def output(self, lane: int, logits: np.ndarray) -> Output:
        """Has no activations unless llama.cpp names every layer's output."""
        output, row = super().output(lane, logits), sum(self._is_output[: self.ends[lane]])
        if len(self._layers) < self._count:
            return output
        layers = [self._layers[layer][row] for layer in range(self._count)]
        return output._replace(activations=np.stack(layers))
