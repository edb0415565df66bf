"""Read every layer's output at the last token of plain texts."""

from collections.abc import Sequence

import numpy as np

from landwater.asking.prompts import token_limit
from landwater.backends.base import Backend, Request, Step, Steps
from landwater.backends.tokenizer import Tokens
from landwater.errors import InputError, brief

_WRONG_ROW = 0.1  # A relative difference that no rounding makes.


class ActivationReader:
    """Reads the given texts, which get no chat template.

    `bare` says that nothing comes before the part of interest. It then gets a start token even
    from a model that adds none, since activations at position 0 are outliers.
    """

    def __init__(self, backend: Backend, texts: Sequence[str], *, bare: bool) -> None:
        self._backend, model = backend, backend.tokenizer
        start = (model.bos if model.bos >= 0 else model.eos,) if model.adds_bos or bare else ()
        self.tokens = {text: start + model.tokenize(text, special=False) for text in texts}
        longest = max(texts, key=lambda text: len(self.tokens[text]))
        if (length := len(self.tokens[longest])) > (limit := token_limit(model)):
            raise InputError(
                f"{brief(repr(longest), 60)} is {length:,} tokens, past the limit of {limit:,}; "
                "shorten the prompt"
            )
        # An architecture could order a batch's rows in its own way.
        alone, together = (self.read(texts[:8], engine) for engine in ("plain", "shared"))
        difference, size = np.linalg.norm([together - alone, alone], axis=-1)
        if (difference > _WRONG_ROW * size).any():
            raise self._unreadable("they change with the batch")
        self.layers, _, self.width = alone.shape

    def read(self, texts: Sequence[str], engine: str = "shared") -> np.ndarray:
        """(layer, text, width), as float32."""
        requests = [Request(self._steps(self.tokens[text]), activations=True) for text in texts]
        list(self._backend.run(requests, engine))
        return np.stack([request.take_result() for request in requests], axis=1)

    def _steps(self, tokens: Tokens) -> Steps[np.ndarray]:
        activations = (yield Step(tokens)).activations
        if activations is None:
            raise self._unreadable("the back end does not give each layer's output")
        if not np.isfinite(activations).all():
            raise self._unreadable("some are not finite")
        return activations

    def _unreadable(self, reason: str) -> InputError:
        model = self._backend.tokenizer
        return InputError(
            f"cannot read the activations of {model.name} ({model.architecture}): "
            f"{reason}; probe another model"
        )
