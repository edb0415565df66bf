"""A whole back end: a table of logits for the byte that follows each byte."""

import platform
from functools import cached_property
from pathlib import Path

import numpy as np

from landwater.backends.base import Backend, Output
from landwater.backends.tokenizer import Tokenizer
from landwater.models.weights import Source
from landwater.store.arithmetic import Machine, Origin

MACHINE = Machine(cpu=platform.machine(), cpu_features="", platform=platform.system(), versions={})


class Bytes(Tokenizer):
    n_vocab, eos = 256, 0

    def tokenize(self, text, *, special=True):
        return tuple(text.encode())

    def text(self, tokens):
        return bytes(tokens).decode(errors="backslashreplace")


class Bigram(Backend):
    tokenizer, origin = Bytes(), Origin("numpy", [MACHINE])

    @cached_property
    def source(self):
        return Source(Path(self.model).stem, paths=(Path(self.model),))

    def run(self, requests, engine):
        table = np.load(self.paths[0])
        for index, request in enumerate(requests):
            while tokens := request.tokens:
                request.send(Output(table[tokens[-1]] + table[sum(tokens) % 256] / 10))
            yield [index]
