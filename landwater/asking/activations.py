"""Read every layer's output at the last token of plain texts, or of a question."""

from collections.abc import Sequence

import numpy as np

from landwater.asking.points import PointAsker
from landwater.asking.prompts import token_limit
from landwater.backends.base import Backend, Output, Request, Step, Steps
from landwater.backends.tokenizer import Tokenizer, Tokens
from landwater.errors import InputError, brief
from landwater.geo.grid import Point
from landwater.store.record import Record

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
        alone, together = (self.read(texts[:8], engine) for engine in ("plain", "shared"))
        _require_alike(model, alone, together)
        self.layers, _, self.width = alone.shape

    def read(self, texts: Sequence[str], engine: str = "shared") -> np.ndarray:
        """(layer, text, width), as float32."""
        requests = [Request(self._steps(self.tokens[text]), activations=True) for text in texts]
        list(self._backend.run(requests, engine))
        return np.stack([request.take_result() for request in requests], axis=1)

    def _steps(self, tokens: Tokens) -> Steps[np.ndarray]:
        return _activations(self._backend.tokenizer, (yield Step(tokens)))


class ActivationAsker(PointAsker):
    """Asks a question of one wording, and keeps the activations at each prompt's last token."""

    def __init__(self, backend: Backend, record: Record) -> None:
        super().__init__(backend, record)
        self._kept: dict[Point, np.ndarray] = {}
        self.watch = self._keep

    def take_activations(self, points: Sequence[Point]) -> np.ndarray:
        """Return those of points that have been asked, once, as float32 (layer, point, width)."""
        return np.stack([self._kept.pop(point) for point in points], axis=1)

    def _keep(self, point: Point, output: Output) -> None:
        values = _activations(self.backend.tokenizer, output)
        # The self-check asks some points a second time, alone.
        _require_alike(self.backend.tokenizer, values, self._kept.setdefault(point, values))


def _activations(model: Tokenizer, output: Output) -> np.ndarray:
    if output.activations is None:
        raise _unreadable(model, "the back end does not give each layer's output")
    if not np.isfinite(output.activations).all():
        raise _unreadable(model, "some are not finite")
    return output.activations


def _require_alike(model: Tokenizer, alone: np.ndarray, together: np.ndarray) -> None:
    """Raise if batching changes activations, as when an architecture reorders a batch's rows."""
    difference, size = np.linalg.norm([together - alone, alone], axis=-1)
    if (difference > _WRONG_ROW * size).any():
        raise _unreadable(model, "they change with the batch")


def _unreadable(model: Tokenizer, reason: str) -> InputError:
    return InputError(
        f"cannot read the activations of {model.name} ({model.architecture}): "
        f"{reason}; probe another model"
    )
