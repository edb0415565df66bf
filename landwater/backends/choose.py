"""Choose the back end for a model's weights."""

from pathlib import Path
from pkgutil import resolve_name

from landwater.backends.base import Backend, Cache
from landwater.base.options import PathLike
from landwater.base.settings import Compute

# By the model's suffix. Each is imported when chosen, since each needs its own libraries.
BACKENDS = {".gguf": "landwater.backends.llama.backend:LlamaBackend"}


def choose_backend(
    model: PathLike, compute: Compute, cache: Cache | None = None, scheduler: str | None = None
) -> Backend:
    """Any other name, such as a folder's or a catalog model's, is fetched as a GGUF."""
    arguments = str(model), compute, cache or Cache()
    if scheduler:
        return resolve_name("landwater.backends.dask:DaskBackend")(*arguments, scheduler)
    return resolve_name(BACKENDS.get(Path(model).suffix, BACKENDS[".gguf"]))(*arguments)
