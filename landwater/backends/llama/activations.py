"""A context that also gives every layer's output and experts, through ggml's evaluation callback.

llama.cpp's own call for this aborts the process on most architectures. The callback only looks
at tensors by name, so on an architecture without them it finds nothing.
"""

from typing import Any

import numpy as np

from landwater.backends.base import Output
from landwater.backends.llama.context import Context
from landwater.backends.llama.head import Head
from landwater.backends.llama.model import Model
from landwater.backends.llama.native import llama
from landwater.backends.llama.tensors import F32, I32, Tensor, name_of

LAYER_OUTPUT, CHOSEN_EXPERTS, LOGITS = "l_out-{}", "ffn_moe_topk-{}", b"result_output"


class ActivationContext(Context):
    def __init__(self, model: Model, **options: Any) -> None:
        self._count, kernels = llama.llama_model_n_layer(model.handle), options.get("kernels")
        # For each token of a decode whether it is an output, and each layer's values at those.
        # The callback does not hold `self`, which would delay its freeing.
        is_output: list[bool] = []
        layers: dict[int, np.ndarray] = {}
        experts: dict[int, np.ndarray] = {}
        heads: list[Head | None] = []
        self._is_output, self._layers, self._experts = is_output, layers, experts
        self._heads, last = heads, LAYER_OUTPUT.format(self._count - 1).encode()
        watched = {
            name.format(i).encode(): (i, kept, kind)
            for name, kept, kind in ((LAYER_OUTPUT, layers, F32), (CHOSEN_EXPERTS, experts, I32))
            for i in range(self._count)
        }

        def watch(address: int, asking: bool, _: object) -> bool:
            name = name_of(address)
            if asking:
                if name == LOGITS and not heads:
                    heads.append(Head.of_graph(address, last, kernels))
                return name in watched
            tensor, (layer, kept, kind) = Tensor.from_address(address), watched[name]
            size, rows, *more = tensor.ne
            if rows and (tensor.type, tensor.nb[0], more) == (kind, 4, [1, 1]):
                values = tensor.rows(np.float32 if kind == F32 else np.int32)[:, :size]
                if rows == len(is_output):
                    kept[layer] = values[is_output]
                elif rows == sum(is_output):  # Late layers may compute only the outputs.
                    kept[layer] = values.copy()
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
        self._experts.clear()
        super()._run()

    def output(self, lane: int, logits: np.ndarray) -> Output:
        """Has no activations or experts unless llama.cpp names every layer's output."""
        output, row = super().output(lane, logits), sum(self._is_output[: self.ends[lane]])
        if len(self._layers) < self._count:
            return output
        return output._replace(
            activations=np.stack([self._layers[layer][row] for layer in range(self._count)]),
            head=next(iter(self._heads), None),
            experts={layer + 1: chosen[row] for layer, chosen in self._experts.items()},
        )
