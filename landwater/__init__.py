"""Draw the world as an open-weight language model knows it.

The names in `__all__` are the public API. Every submodule is private.
"""

from landwater.api import compare, open_run, plot, probe, run, score, verify
from landwater.errors import InputError, LandwaterError

__version__ = "1.0.0"
__all__ = [
    "InputError",
    "LandwaterError",
    "compare",
    "open_run",
    "plot",
    "probe",
    "run",
    "score",
    "verify",
]
