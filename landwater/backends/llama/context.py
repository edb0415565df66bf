"""A llama.cpp context whose results do not depend on how tokens are batched.

A lane is a sequence with a separate KV stream. Every decode is one rectangle, adjacent lanes by
an equal number of tokens, so it is exactly one micro-batch. In the portable arithmetic a token's
logits depend only on its own lane. llama.cpp's kernels need the two limits below for that.
"""

import time
import weakref
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from landwater.backends.base import Exponentiate, Output, numpy_exponentiate
from landwater.backends.llama import native
from landwater.backends.llama.kernels.library import Kernels
from landwater.backends.llama.model import Model
from landwater.backends.llama.native import llama
from landwater.backends.tokenizer import Tokens
from landwater.errors import InputError, LandwaterError

# From 64 tokens a lane, flash attention switches to a tiled kernel with other rounding.
STOCK_MAX_WIDTH = 63
# A lone token takes other paths: attention over more than 256 cells is split across threads, and
# float products (an expert router, F16 weights) round differently. So filler is added.
STOCK_MIN_ROWS = 2
# A cache that keeps only the sliding window loses tokens that a rewind needs, and reports success.
FULL_WINDOW = True
BATCH_TOKENS = 512
CELL_MULTIPLE = 256  # llama.cpp rounds a lane's length up to this.


@dataclass
class Work:
    """A running total of what was given to `llama_decode`."""

    tokens: int = 0
    decodes: int = 0
    seconds: float = 0.0


def cells_for(length: int) -> int:
    return -(-length // CELL_MULTIPLE) * CELL_MULTIPLE


class Context:
    """`lanes` lanes of `length` tokens. Lane i is sequence i + 1; sequence 0 only takes filler.

    `portable` promises that the `kernels` compute all of this model, and every decode checks it.
    """

    def __init__(
        self,
        model: Model,
        *,
        lanes: int,
        length: int,
        threads: int,
        work: Work | None = None,
        kernels: Kernels | None = None,
        portable: bool = False,
    ) -> None:
        self.model, self.lanes, self.cells = model, lanes, cells_for(length)
        self.work, self.kernels, self.portable = work or Work(), kernels, portable
        self.exponentiate: Exponentiate = kernels.exponentiate if kernels else numpy_exponentiate
        self.min_rows = 1 if portable else STOCK_MIN_ROWS
        self.held = dict.fromkeys(range(-1, lanes), 0)
        self.ends: dict[int, int] = {}  # The row of each lane that the last decode read.
        refusal = InputError(
            f"{model.name} ({model.architecture}) does not predict a next token; "
            "use a chat or base model, not an embedding, encoder or diffusion model"
        )
        weights = model.handle
        if llama.llama_model_has_encoder(weights) or llama.llama_model_is_diffusion(weights):
            raise refusal
        with native.native_call():
            handle = llama.llama_init_from_model(weights, self._params(threads))
        if not handle:
            raise LandwaterError(
                f"llama.cpp cannot set up {lanes} lanes of {self.cells} tokens: {native.reason()}; "
                "if memory is short, lower --lanes"
            )
        self._handle = handle
        self._batch = llama.llama_batch_init(BATCH_TOKENS, 0, 1)
        weakref.finalize(self, _free, handle, self._batch, model).atexit = False
        memory = llama.llama_get_memory(handle)
        if not memory or llama.llama_pooling_type(handle) > llama.LLAMA_POOLING_TYPE_NONE:
            raise refusal
        self._memory = memory
        self._batch_tokens = min(BATCH_TOKENS, llama.llama_n_ubatch(handle))

    def _params(self, threads: int) -> "llama.llama_context_params":
        params = llama.llama_context_default_params()
        params.n_seq_max = params.n_outputs_max = self.lanes + 1
        params.n_ctx = (self.lanes + 1) * self.cells
        params.n_batch = params.n_ubatch = BATCH_TOKENS
        params.n_threads = params.n_threads_batch = threads
        params.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_ENABLED
        params.kv_unified = params.op_offload = params.offload_kqv = False
        params.swa_full = FULL_WINDOW
        params.abort_callback = native.should_abort
        return params

    def max_width(self, lanes: int) -> int:
        return min(BATCH_TOKENS if self.portable else STOCK_MAX_WIDTH, self._batch_tokens // lanes)

    def decode(self, pieces: Mapping[int, Tokens], read: Collection[int]) -> dict[int, np.ndarray]:
        """Append equally long pieces to their lanes; return the last logits of the `read` lanes.

        Filler overwrites the lanes between the given ones, and any that `min_rows` needs before.
        The logits are views that the next decode overwrites.
        """
        first, last = min(pieces), max(pieces)
        filler = pieces[first]
        width = len(filler)
        if first == last and width < self.min_rows:
            first -= 1
        if width > self.max_width(last - first + 1) or any(
            len(p) != width for p in pieces.values()
        ):
            raise ValueError("the pieces do not form a rectangle that fits one micro-batch")
        batch, row, ends = self._batch, 0, {}
        for lane in range(first, last + 1):
            if lane not in pieces:
                self.rewind(lane, 0)
            for position, token in enumerate(pieces.get(lane, filler), self.held[lane]):
                batch.token[row], batch.pos[row], batch.logits[row] = token, position, False
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, lane + 1
                row += 1
            self.held[lane] += width
            if lane in read:
                ends[lane] = row - 1
                batch.logits[row - 1] = True
        if 0 < len(ends) < self.min_rows:  # The last layer computes only the output rows.
            batch.logits[1 if batch.logits[0] else 0] = True
        batch.n_tokens, self.ends = row, ends
        self._run()
        shape = (self.model.n_vocab,)
        return {
            lane: np.ctypeslib.as_array(llama.llama_get_logits_ith(self._handle, end), shape)
            for lane, end in ends.items()
        }

    def output(self, lane: int, logits: np.ndarray) -> Output:
        """What a request is sent of a lane that the last decode read."""
        return Output(logits, self.exponentiate)

    def _run(self) -> None:
        with native.native_call(), self.kernels.in_use() if self.kernels else nullcontext():
            started = time.perf_counter()
            status = llama.llama_decode(self._handle, self._batch)
            self.work.seconds += time.perf_counter() - started
        if status:
            raise LandwaterError(
                f"llama_decode failed with status {status}: {native.reason()}; "
                "try fewer --lanes, or --engine plain"
            )
        if self.portable and self.kernels and (operation := self.kernels.undefined_operation()):
            raise LandwaterError(
                f"{self.model.name} needs {operation} for some batches, which is not portable; "
                "use --kernels stock with another --out"
            )
        self.work.tokens += self._batch.n_tokens
        self.work.decodes += 1

    def feed(self, lane: int, tokens: Tokens) -> np.ndarray:
        """Append one or more tokens to one lane, and return the logits after the last."""
        count = -(-len(tokens) // self.max_width(1))
        for i in range(count):  # Even pieces, so that none is a lone token.
            piece = tokens[i * len(tokens) // count : (i + 1) * len(tokens) // count]
            logits = self.decode({lane: piece}, [lane] if i == count - 1 else [])
        return logits[lane]

    def rewind(self, lane: int, keep: int) -> None:
        if keep and not self.model.rewinds:
            raise ValueError("a recurrent lane can only be emptied")
        if not llama.llama_memory_seq_rm(self._memory, lane + 1, keep, -1):
            raise LandwaterError(f"llama.cpp cannot rewind {self.model.name}; use --engine plain")
        self.held[lane] = keep

    def copy(self, source: int, target: int) -> None:
        self.rewind(target, 0)
        if self.held[source]:
            llama.llama_memory_seq_cp(self._memory, source + 1, target + 1, -1, -1)
            self.held[target] = self.held[source]

    def state_bytes(self, lane: int) -> int:
        return llama.llama_state_seq_get_size(self._handle, lane + 1)


def _free(handle: "llama.llama_context_p", batch: "llama.llama_batch", _model: Model) -> None:
    """Takes the model so that it outlives its context."""
    llama.llama_batch_free(batch)
    llama.llama_free(handle)
