"""Draw the world as an open-weight language model knows it.

The names in `__all__` are the public API. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from landwater.errors import InputError, LandwaterError

if TYPE_CHECKING:
    from landwater.workflows.export import open_run
    from landwater.workflows.judge import score
    from landwater.workflows.run import run

__version__ = "1.0.0"
__all__ = ["InputError", "LandwaterError", "open_run", "run", "score"]

# Imported on first use, so that `--help` is quick and scoring needs no llama.cpp.
_HOMES = {"open_run": "export", "run": "run", "score": "judge"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'landwater' has no attribute {name!r}")
    return getattr(import_module(f"landwater.workflows.{_HOMES[name]}"), name)
