"""Compile the kernels. Imports only the standard library, since the wheel's build runs it too."""

import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).parent
# A product and a sum are fused only where the source says so. The next two flags change no result.
FLAGS = ["-std=c++17", "-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
FLAGS += ["-fPIC", "-fvisibility=hidden", "-pthread"]
_AVX2 = ["-mavx2", "-mfma", "-mf16c"]
_AVX512 = [*_AVX2, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mprefer-vector-width=512"]
# Each tuned file is compiled for its own CPU, so that one library runs on any of them.
COMMON = ("definition/scalar.cpp", "operations.cpp", "cpu.cpp", "extension.cpp", "proof.cpp")
TUNED = {
    "x86_64": {
        "tuned/avx2.cpp": _AVX2,
        "tuned/avx512.cpp": _AVX512,
        "tuned/avx512_vnni.cpp": [*_AVX512, "-mavx512vnni"],
        "tuned/amx.cpp": [*_AVX512, "-mavx512vnni"],
    },
    "aarch64": {"tuned/neon.cpp": ["-march=armv8.2-a+dotprod"]},
}
TUNED["arm64"] = TUNED["aarch64"]  # As macOS calls it.


class BuildError(Exception):
    """Says why, in a few words."""


def library_name() -> str:
    """Changes with the sources and the system, so that a stale library is never found."""
    digest = hashlib.sha256(repr((FLAGS, TUNED, platform.system(), platform.machine())).encode())
    for path in sorted([*SOURCES.rglob("*.cpp"), *SOURCES.rglob("*.h")]):
        digest.update(path.read_bytes())
    return f"kernels-{digest.hexdigest()[:16]}.so"


def units_for(machine: str) -> dict[str, list[str]]:
    """Each source file with its flags. The linker prefers the first, which run on any CPU."""
    return {name: [] for name in COMMON} | TUNED.get(machine, {})


def build(folder: Path) -> Path:
    """Compile with $CXX, or `c++`. The library appears in `folder` whole or not at all."""
    compiler = [*shlex.split(os.environ.get("CXX") or "c++"), *FLAGS]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        objects = compile_units(compiler, units_for(platform.machine()), Path(scratch))
        _run([*compiler, "-shared", *objects, "-o", f"{scratch}/library"])
        return Path(scratch, "library").replace(folder / library_name())


def compile_units(
    compiler: Sequence[str], units: Mapping[str, Sequence[str]], folder: Path
) -> list[str]:
    """Compile the files side by side into `folder`, and return the object files."""
    objects = [str(folder / f"{Path(name).stem}.o") for name in units]
    commands = [
        [*compiler, *flags, "-c", str(SOURCES / name), "-o", target]
        for (name, flags), target in zip(units.items(), objects, strict=True)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(_run, reversed(commands)))  # The slowest first.
    return objects


def _run(command: list[str]) -> None:
    try:
        subprocess.run(command, capture_output=True, errors="replace", check=True)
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
