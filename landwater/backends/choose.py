"""Which back end a run's options call for."""

from collections.abc import Callable
from pkgutil import resolve_name

from landwater.backends.base import Backend, Cache
from landwater.backends.hosted.services import service_of
from landwater.base.options import RunOptions

# The first that fits. Each is imported when chosen, since each needs libraries of its own.
_BACKENDS: dict[str, Callable[[RunOptions], bool]] = {
    "hosted.backend:HostedBackend": lambda options: bool(service_of(options.model)),
    "dask:DaskBackend": lambda options: bool(options.scheduler),
    "llama.backend:LlamaBackend": lambda options: True,
}


def choose_backend(options: RunOptions, cache: Cache) -> Backend:
    name = next(name for name, fits in _BACKENDS.items() if fits(options))
    return resolve_name(f"landwater.backends.{name}")(options, cache)
