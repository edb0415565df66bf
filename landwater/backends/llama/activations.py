"""Every layer's output at the last token of a text, through ggml's evaluation callback.

llama.cpp's own call for this aborts the process on most architectures. The callback only looks
at tensors by name, so on an architecture without them it finds nothing.
"""

import ctypes
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from landwater.backends.llama import native, resources
from landwater.backends.llama.arithmetic import try_model
from landwater.backends.llama.context import Context, Work, cells_for
from landwater.backends.llama.loading import load_safely
from landwater.backends.llama.model import Model, Tokens
from landwater.backends.llama.native import llama
from landwater.backends.llama.plan import shared_length
from landwater.backends.llama.prompts import MAX_PROMPT_TOKENS
from landwater.base.settings import Compute
from landwater.errors import InputError, brief

CACHE_BYTES = 10**9  # For the lanes together, unless their number is given.
LAYER_OUTPUT = "l_out-{}"
_F32 = 0  # enum ggml_type
_WRONG_ROW = 0.1  # A relative difference that no rounding makes.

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


@dataclass
class _Seen:
    """Each layer's output at the last token of each of a decode's `lanes`."""

    lanes: int = 1
    layers: dict[int, np.ndarray] = field(default_factory=dict)


class _WatchedContext(Context):
    def __init__(self, model: Model, **options: Any) -> None:
        self.width: int = llama.llama_model_n_embd(model.handle)
        self.layers: int = llama.llama_model_n_layer(model.handle)
        names = {LAYER_OUTPUT.format(i).encode(): i for i in range(self.layers)}
        # A callback that held `self` would delay its freeing.
        seen, width = _Seen(), self.width
        self._seen = seen

        def watch(address: int, asking: bool, _: object) -> bool:
            if asking:
                return _name(address) in names
            tensor = _Tensor.from_address(address)
            size, rows, *more = tensor.ne
            if rows and (tensor.type, size, tensor.nb[1], more) == (_F32, width, 4 * width, [1, 1]):
                values = ctypes.cast(_data(address), ctypes.POINTER(ctypes.c_float))
                lanes = seen.lanes
                if rows % lanes == 0:  # Late layers may have kept only each lane's last token.
                    found = np.ctypeslib.as_array(values, (lanes, rows // lanes, width))
                    seen.layers[names[_name(address)]] = found[:, -1].copy()
            return True

        self._callback = llama.ggml_backend_sched_eval_callback(watch)
        super().__init__(model, **options)

    def _params(self, threads: int) -> "llama.llama_context_params":
        params = super()._params(threads)
        params.cb_eval = self._callback
        return params

    def append(self, tails: Sequence[Tokens]) -> np.ndarray | None:
        """Add equally long tails to the first lanes. Gives (layer, lane, width), if all is seen."""
        step = self.max_width(len(tails))
        for start in range(0, len(tails[0]), step):
            pieces = {lane: tail[start : start + step] for lane, tail in enumerate(tails)}
            self._seen.lanes, self._seen.layers = len(tails), {}
            self.decode(pieces, pieces if start + step >= len(tails[0]) else ())
        if len(self._seen.layers) < self.layers:
            return None
        return np.stack([self._seen.layers[layer] for layer in range(self.layers)])


class ActivationReader:
    """Reads the given texts, which are plain text with no chat template.

    `bare` says that nothing comes before the part of interest. It then gets a start token even
    from a model that adds none, since activations at position 0 are outliers.
    """

    def __init__(self, path: Path, compute: Compute, texts: Sequence[str], *, bare: bool) -> None:
        model = self.model = load_safely(path, numa=compute.numa)
        self.threads, self.work = compute.threads or resources.usable_cores(), Work()
        start = (model.bos if model.bos >= 0 else model.eos,) if model.adds_bos or bare else ()
        self.tokens = {text: start + model.tokenize(text, special=False) for text in texts}
        longest = max(texts, key=lambda text: len(self.tokens[text]))
        length = len(self.tokens[longest])
        if length > (limit := min(MAX_PROMPT_TOKENS, model.trained_length or MAX_PROMPT_TOKENS)):
            raise InputError(
                f"{brief(repr(longest), 60)} is {length:,} tokens, past the limit of {limit:,}; "
                "shorten the prompt"
            )
        first, last = min(self.tokens.values()), max(self.tokens.values())
        self._prefix = first[: min(shared_length(first, last), len(first) - 1)]
        self.arithmetic = try_model(model, threads=self.threads, stock=compute.kernels == "stock")
        self.lanes = max(2, compute.lanes or self._lanes_that_fit(length))
        self._context = _WatchedContext(  # The last lane keeps the prefix.
            model,
            lanes=self.lanes + 1,
            length=length,
            threads=self.threads,
            work=self.work,
            kernels=self.arithmetic.kernels,
            portable=self.arithmetic.is_portable,
        )
        self.layers, self.width = self._context.layers, self._context.width
        if self._prefix:
            self._context.append([self._prefix] * 2)
            self._context.copy(0, self.lanes)
        self._holding = 0  # The first lanes, which begin with the prefix.
        self._check()

    def _lanes_that_fit(self, length: int) -> int:
        fixed, per_token = self.arithmetic.fixed_bytes, self.arithmetic.token_bytes
        lane = fixed + per_token * cells_for(length) + 8 * self.model.n_vocab
        return min(2 * resources.DEFAULT_LANES, CACHE_BYTES // lane - 2)

    def _check(self) -> None:
        """An architecture could order a batch's rows in a way of its own."""
        [(length, _)] = Counter(map(len, self.tokens.values())).most_common(1)
        texts = [text for text, tokens in self.tokens.items() if len(tokens) == length][:3]
        together = self.read(texts)
        alone = np.stack([self.read_alone(text) for text in texts], axis=1)
        difference, size = np.linalg.norm([together - alone, alone], axis=-1)
        if (difference > _WRONG_ROW * size).any():
            raise self._unreadable("they change with the batch")

    def read(self, texts: Sequence[str]) -> np.ndarray:
        """(layer, text, width), as float32. Texts with equally many tokens go together."""
        tails = [self.tokens[text][len(self._prefix) :] for text in texts]
        found = np.empty((self.layers, len(texts), self.width), np.float32)
        order = sorted(range(len(texts)), key=lambda i: len(tails[i]))
        for _, group in groupby(order, key=lambda i: len(tails[i])):
            alike = list(group)
            for batch in np.array_split(alike, -(-len(alike) // self.lanes)):
                for lane in range(max(2, len(batch))):
                    self._restore(lane)
                found[:, batch] = self._outputs([tails[i] for i in batch])
        return found

    def read_alone(self, text: str) -> np.ndarray:
        """(layer, width), from the whole text and an empty cache."""
        for lane in range(2):
            self._context.rewind(lane, 0)
        self._holding = 0
        return self._outputs([self.tokens[text]])[:, 0]

    def _restore(self, lane: int) -> None:
        if lane < self._holding and self.model.rewinds:
            self._context.rewind(lane, len(self._prefix))
        else:
            self._context.copy(self.lanes, lane)
            self._holding = max(self._holding, lane + 1)

    def _outputs(self, tails: list[Tokens]) -> np.ndarray:
        """A lone tail is doubled for kernels that round a product with one row differently."""
        found = self._context.append(tails * self._context.min_rows if len(tails) == 1 else tails)
        if found is None:
            raise self._unreadable("llama.cpp does not name each layer's output")
        if not np.isfinite(found).all():
            raise self._unreadable("some are not finite")
        return found[:, : len(tails)]

    def _unreadable(self, reason: str) -> InputError:
        return InputError(
            f"cannot read the activations of {self.model.name} ({self.model.architecture}): "
            f"{reason}; probe another model"
        )
