"""Compare an instruction set's kernels with the scalar reference, on random operations.

It runs this file in a child process, so that a kernel that crashes is only passed over.
"""

import ctypes
import subprocess
import sys


def failure(library: str, name: str) -> str | None:
    """Why the kernels called `name` must not be used, or None if they gave the reference's bits."""
    child = subprocess.run(
        [sys.executable, "-I", "-S", __file__, library, name],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if child.returncode:
        return f"crashed in their self-test (exit code {child.returncode})"
    return f"differ from the reference in {what}" if (what := child.stdout.strip()) else None


def _first_difference(path: str, name: str) -> str:
    library = ctypes.CDLL(path)
    library.instruction_set.restype = ctypes.c_void_p
    library.first_difference.restype = ctypes.c_char_p
    kernels = ctypes.c_void_p(library.instruction_set(name.encode()))
    ordinary, extreme = (library.first_difference(kernels, seed, 1) for seed in (0, 1))
    return (ordinary or extreme).decode()


if __name__ == "__main__":
    print(_first_difference(*sys.argv[1:]))
