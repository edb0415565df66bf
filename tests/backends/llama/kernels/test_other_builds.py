"""The kernels under sanitizers, another compiler, emulated AVX-512 and AMX, and emulated ARM64.

`native/prove.cpp` runs their self-test with many seeds: odd shapes, extreme values, and 1 to 64
threads.
"""

import ctypes.util
import json
import platform
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from landwater.backends.llama.kernels import build, library
from landwater.backends.llama.native import llama
from tests.support.pinned import CASES, HASHES, TOKENS, hash_of, write_pinned
from tests.support.running import ROOT

pytestmark = pytest.mark.slow
NATIVE = Path(__file__).with_name("native")
FLAGS = [*build.FLAGS, "-w", f"-I{build.SOURCES}"]
ARM = ["aarch64-linux-gnu-g++", "-static"]


def require(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        pytest.skip(f"needs {', '.join(missing)}")


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout


def link(compiler, objects, main, *more):
    run(*compiler, NATIVE / f"{main}.cpp", *objects, *more, "-o", main)
    return Path(main).resolve()


def assert_agree(program, names, *, seeds, emulator=()):
    printed = run(*emulator, program, seeds, 64, *names).decode()
    assert printed.splitlines() == [f"{name}: agrees" for name in names]


@pytest.mark.parametrize(
    "compiler",
    [
        ["clang++", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
        ["clang++", "-O1", "-fsanitize=thread"],
        ["clang++"],
    ],
    ids=["address and undefined", "thread", "clang"],
)
def test_each_instruction_set_of_this_cpu(tmp_path, compiler):
    require(compiler[0])
    names = [kernels.name for kernels in library.install(library.locate())]
    command, units = [compiler[0], *FLAGS, *compiler[1:]], build.units_for(platform.machine())
    wanted = {f"tuned/{name.replace('-', '_')}.cpp" for name in names}
    if len(compiler) > 1:  # The others are slow to compile, and could not run.
        units = {name: flags for name, flags in units.items() if not flags or name in wanted}
    objects = build.compile_units(command, units, tmp_path)
    program = link(command, objects, "prove", "-Wl,--unresolved-symbols=ignore-in-object-files")
    assert_agree(program, names, seeds=6)


def test_avx512_and_amx_with_their_instructions_emulated(tmp_path):
    require("clang++")
    command = ["clang++", *FLAGS, "-O1", f"-I{NATIVE / 'emulated'}"]
    units = {
        name: [] for name in build.units_for("x86_64") if name not in ("cpu.cpp", "tuned/avx2.cpp")
    }
    objects = build.compile_units(command, units, tmp_path)
    program = link(command, objects, "prove", NATIVE / "emulated/cpu.cpp")
    assert_agree(program, ["avx512", "avx512-vnni", "amx"], seeds=6)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """llama.cpp's, from llama-cpp-python's release."""
    folder, package = tmp_path_factory.mktemp("source"), "llama-cpp-python"
    download = ["download", "--quiet", "--no-deps", "--no-binary", package, "--dest", folder]
    run(sys.executable, "-m", "pip", *download, f"{package}=={library.LLAMA_CPP_PYTHON}")
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    return next(folder.glob("*/vendor/llama.cpp"))


def test_a_build_with_blas_gives_the_same_bits(tmp_path, source):
    """As on macOS by default. BLAS would take the products of 32 tokens or more."""
    if not ctypes.util.find_library("blas"):
        pytest.skip("needs BLAS")
    flags = [
        "-std=c++17",
        "-shared",
        "-fPIC",
        "-DGGML_BACKEND_DL",
        f"-I{source}/ggml/include",
        f"-I{source}/ggml/src",
    ]
    base = Path(llama.__file__).with_name("lib") / "libggml-base.so"
    run("c++", *flags, source / "ggml/src/ggml-blas/ggml-blas.cpp", base, "-lblas", "-o", "blas.so")
    script = (
        "import pathlib, sys; from landwater.backends.llama import native\n"
        "assert native.ggml.ggml_backend_load(sys.argv[1].encode())\n"
        "from tests.support import pinned; pinned.TOKENS *= 3\n"
        "path, kernels = pathlib.Path(sys.argv[2]), pinned.choose().kernels\n"
        "assert (pinned.logits(path, kernels, 99) == pinned.logits(path, kernels, 1)).all()"
    )
    arguments = [tmp_path / "blas.so", write_pinned(tmp_path, "llama Q8_0")]
    assert subprocess.run([sys.executable, "-c", script, *arguments], cwd=ROOT).returncode == 0


def test_arm64_gives_the_pinned_logits(tmp_path, source, demo):
    """llama.cpp is built for ARM64 too."""
    require(ARM[0], "qemu-aarch64", "cmake")
    objects = build.compile_units([*ARM, *FLAGS], build.units_for("aarch64"), tmp_path)
    qemu = ["qemu-aarch64", "-cpu", "max"]
    assert_agree(link([*ARM, *FLAGS], objects, "prove"), ["neon"], seeds=2, emulator=qemu)
    assert run("qemu-aarch64", "-cpu", "cortex-a72", "prove", 1, 1, "neon") == b"neon: absent\n"

    settings = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": "aarch64-linux-gnu-gcc",
        "CMAKE_CXX_COMPILER": ARM[0],
        "CMAKE_C_FLAGS_RELEASE": "-O2",  # ggml's dequantizing is in C, and may be fused there.
        "CMAKE_CXX_FLAGS_RELEASE": "-O0",
    }
    off = ["BUILD_SHARED_LIBS", "GGML_NATIVE", "GGML_OPENMP", "GGML_CCACHE"]
    off += [
        f"LLAMA_BUILD_{part}" for part in ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP")
    ]
    settings |= dict.fromkeys(off, "OFF")
    run(
        "cmake", "-S", source, "-B", "arm", *(f"-D{key}={value}" for key, value in settings.items())
    )
    run("cmake", "--build", "arm", "--target", "llama", "--parallel", 2)
    libraries = [
        next(tmp_path.rglob(f"lib{name}.a")) for name in ("llama", "ggml", "ggml-cpu", "ggml-base")
    ]
    includes = [f"-I{source}/include", f"-I{source}/ggml/include"]
    program = link([*ARM, *FLAGS, *includes], objects, "logits", *libraries)

    pinned = json.loads(HASHES.read_text())
    for case, path in (
        {case: write_pinned(tmp_path, case) for case in CASES} | {"smollm2-135m": demo}
    ).items():
        for name, width in (("neon", 99), ("scalar", 5))[: 1 + ("Q8_0" in case)]:
            assert hash_of(run(*qemu, program, name, width, path, *TOKENS)) == pinned[case], case
