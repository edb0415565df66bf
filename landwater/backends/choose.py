"""Choose the back end for a model's weights."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from landwater.backends.hosted.services import service_of
from landwater.base.options import PathLike
from landwater.base.settings import Compute
from landwater.models.names import require_known

if TYPE_CHECKING:
    from landwater.backends.base import Backend, Cache

# By the model's suffix. Each is imported when chosen, since each needs its own libraries.
BACKENDS = {".gguf": "landwater.backends.llama.backend:LlamaBackend"}


def require_model(model: PathLike) -> None:
    """Refuse a --model that names nothing. This is quick, as it loads no large library."""
    if not service_of(model):
        require_known(str(model))


def choose_backend(
    model: PathLike, compute: Compute, cache: "Cache | None" = None, scheduler: str | None = None
) -> "Backend":
    """Any other name, such as a folder's or a catalog model's, is fetched as a GGUF."""
    arguments = str(model), compute, cache
    if scheduler:
        return resolve_name("landwater.backends.dask:DaskBackend")(*arguments, scheduler)
    return resolve_name(BACKENDS.get(Path(model).suffix, BACKENDS[".gguf"]))(*arguments)
