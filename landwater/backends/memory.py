"""Whether a model fits this machine's memory, as far as can be told before it is downloaded."""

from landwater.backends import resources
from landwater.errors import InputError
from landwater.models.catalog import format_size
from landwater.models.weights import Source

_PROCESS_BYTES = 500_000_000  # Python, its libraries, the truth and a few lanes.


def least_memory(source: Source) -> int:
    """The bytes that a run needs. It takes more for lanes if there is room."""
    return source.weights_bytes + _PROCESS_BYTES


def require_memory(source: Source) -> None:
    """Refuse to download a model that cannot fit. One that is here may still run from the disk."""
    if not source.download_bytes:
        return
    needed, usable = least_memory(source), resources.usable_memory()
    if needed <= usable:
        return
    smaller = source.smaller_quantizations().items()
    fitting = (
        f"--model {name} ({format_size(size)})"
        for name, size in smaller
        if size + _PROCESS_BYTES <= usable
    )
    raise InputError(
        f"{source.name} needs {format_size(needed)} of memory, and {format_size(usable)} is "
        f"available; use {next(fitting, 'a smaller model or quantization')}, or to run it slowly "
        "from the disk, download it first with `landwater models pull`"
    )
