"""A GGUF loaded on the CPU: its vocabulary and, unless left out, its weights."""

import ctypes
import os
import weakref
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Literal

from landwater.backends.llama import native
from landwater.backends.llama.native import llama
from landwater.backends.tokenizer import Tokenizer, Tokens
from landwater.errors import InputError

# Weights stay in the page cache, go to this process's own memory, or have only their shapes read.
Storage = Literal["mapped", "copied", "unread"]

# Repacked weights are multiplied by kernels that change with the number of rows in the batch.
REPACK = False


class Model(Tokenizer):
    """`path` is the file, or the first part of a split one."""

    def __init__(self, path: Path, *, weights: bool = True, storage: Storage = "mapped") -> None:
        native.start()
        self.name = path.name
        self._no_devices = (ctypes.c_void_p * 1)()  # Keeps Metal and other GPUs out.
        params = llama.llama_model_default_params()
        params.devices = ctypes.addressof(self._no_devices)
        params.n_gpu_layers = 0
        params.vocab_only = not weights
        params.no_alloc = storage == "unread"
        if storage != "mapped":
            params.load_mode = llama.LLAMA_LOAD_MODE_NONE
        params.use_extra_bufts = REPACK
        params.progress_callback = native.should_go_on
        with native.native_call():
            handle = llama.llama_model_load_from_file(os.fsencode(path), params)
        if not handle:
            raise InputError(
                f"llama.cpp cannot load {path.name}: {native.reason()}; "
                "download it again if it is damaged, or use another GGUF"
            )
        self.handle = handle
        weakref.finalize(self, llama.llama_model_free, handle).atexit = False
        vocab = llama.llama_model_get_vocab(handle)
        if not vocab or llama.llama_vocab_type(vocab) == llama.LLAMA_VOCAB_TYPE_NONE:
            raise InputError(f"{path.name} has no tokenizer; use the GGUF of a language model")
        self._vocab = vocab
        self._pieces: dict[int, bytes] = {}
        self.n_vocab: int = llama.llama_vocab_n_tokens(vocab)
        self.bos: int = llama.llama_vocab_bos(vocab)
        self.eos: int = llama.llama_vocab_eos(vocab)
        self.adds_bos: bool = llama.llama_vocab_get_add_bos(vocab) and self.bos >= 0
        self.architecture = self.metadata("general.architecture")
        self.trained_length = int(self.metadata(f"{self.architecture}.context_length") or 0) or None
        template = llama.llama_model_chat_template(handle, None)
        self.chat_template = template.decode(errors="replace") if template else None

    def metadata(self, key: str) -> str:
        buffer = ctypes.create_string_buffer(256)
        llama.llama_model_meta_val_str(self.handle, key.encode(), buffer, len(buffer))
        return buffer.value.decode(errors="replace")

    def compile_template(self, source: str, today: date) -> Callable[..., str]:
        formatter = llama.llama_chat_format.Jinja2ChatFormatter(
            source, eos_token=self.piece(self.eos), bos_token=self.piece(self.bos)
        )
        formatter.strftime_now = today.strftime  # type: ignore[method-assign, assignment]
        return lambda **variables: formatter(**variables).prompt

    @property
    def rewinds(self) -> bool:
        """Recurrent state cannot be cut back to an earlier token."""
        return not (
            llama.llama_model_is_recurrent(self.handle) or llama.llama_model_is_hybrid(self.handle)
        )

    @property
    def weight_bytes(self) -> int:
        return llama.llama_model_size(self.handle)

    def tokenize(self, text: str, *, special: bool = True) -> Tokens:
        data = text.encode()
        room = len(data) + 8
        while True:
            buffer = (llama.llama_token * room)()
            count = llama.llama_tokenize(self._vocab, data, len(data), buffer, room, False, special)
            if count >= 0:
                return tuple(buffer[:count])
            room = -count

    def text(self, tokens: Tokens) -> str:
        return b"".join(map(self._bytes, tokens)).decode(errors="backslashreplace")

    def _bytes(self, token: int) -> bytes:
        if not 0 <= token < self.n_vocab:  # llama.cpp would abort.
            return b""
        if token not in self._pieces:
            size = -llama.llama_token_to_piece(self._vocab, token, None, 0, 0, True)
            buffer = ctypes.create_string_buffer(size)
            llama.llama_token_to_piece(self._vocab, token, buffer, size, 0, True)
            self._pieces[token] = buffer.raw
        return self._pieces[token]

    def ends_turn(self, token: int) -> bool:
        return llama.llama_vocab_is_eog(self._vocab, token)

    def is_control(self, token: int) -> bool:
        hidden = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_UNKNOWN
        return bool(llama.llama_vocab_get_attr(self._vocab, token) & hidden)
