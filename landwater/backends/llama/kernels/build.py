"""Compile the kernels. Imports only the standard library, since the wheel's build runs it too."""

import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

SOURCES = Path(__file__).parent
# Fusing a product with a sum would round differently from llama.cpp.
FLAGS = ["-std=c++17", "-O3", "-ffp-contract=off", "-fPIC", "-fvisibility=hidden"]
_AVX2 = ["-mavx2", "-mfma", "-mf16c"]
# Each file is compiled for its own CPU, so that one library runs on any of them.
UNITS = {
    "extension.cpp": [],
    "avx2.cpp": _AVX2,
    "avx512.cpp": [*_AVX2, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512vnni"],
}


class BuildError(Exception):
    """Says why, in a few words."""


def library_name() -> str:
    """Changes with the sources and the system, so that a stale library is never found."""
    digest = hashlib.sha256(repr((FLAGS, UNITS, platform.system(), platform.machine())).encode())
    for path in sorted([*SOURCES.glob("*.cpp"), *SOURCES.glob("*.h")]):
        digest.update(path.read_bytes())
    return f"kernels-{digest.hexdigest()[:16]}.so"


def build(folder: Path, extra_flags: Sequence[str] = ()) -> Path:
    """Compile with $CXX, or `c++`. The library appears in `folder` whole or not at all."""
    if platform.machine() != "x86_64":
        raise BuildError(f"they are written for x86-64, not {platform.machine()}")
    compiler = [*shlex.split(os.environ.get("CXX") or "c++"), *FLAGS, *extra_flags]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name, flags in UNITS.items():
            _run([*compiler, *flags, "-c", str(SOURCES / name), "-o", f"{name}.o"], scratch)
        _run([*compiler, "-shared", *(f"{name}.o" for name in UNITS), "-o", "library"], scratch)
        return Path(scratch, "library").replace(folder / library_name())


def _run(command: list[str], folder: str) -> None:
    try:
        subprocess.run(command, cwd=folder, capture_output=True, errors="replace", check=True)
    except OSError as error:
        raise BuildError(
            f"they were not built, for want of the compiler `{command[0]}`; install it or set CXX"
        ) from error
    except subprocess.CalledProcessError as error:
        cause = next((line for line in error.stderr.splitlines() if "error" in line), "")
        raise BuildError(
            f"they were not built, as `{command[0]}` failed "
            f"({cause.rpartition('error: ')[2] or f'exit code {error.returncode}'}); "
            "set CXX to a recent GCC or Clang"
        ) from error
