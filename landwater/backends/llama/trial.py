"""The child process that tries a GGUF. Its arguments are the path, `weights` and `storage`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import cast

from landwater.backends.llama.context import Context
from landwater.backends.llama.model import Model, Storage
from landwater.errors import LandwaterError

if __name__ == "__main__":
    path, weights, storage = Path(sys.argv[1]), sys.argv[2] == "True", cast(Storage, sys.argv[3])
    with suppress(LandwaterError):  # The parent meets the same error, and reports it.
        model = Model(path, weights=weights, storage=storage)
        tokens = model.tokenize("Land or Water?\n41° N, -73")
        if weights:
            context = Context(model, lanes=1, length=2, threads=1)
            if storage != "unread":
                context.feed(0, tokens[:2])
