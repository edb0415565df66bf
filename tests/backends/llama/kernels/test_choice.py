import ctypes
import platform
import shutil

import numpy as np
import pytest

from landwater.backends.llama import native
from landwater.backends.llama.kernels import build, choice, library, proof
from landwater.backends.llama.runner import Runner
from landwater.base.settings import Compute
from landwater.errors import InputError
from tests.support.asking import branching, logp

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernels are for x86")
PROMPTS = branching(30, [3, 5, 8, 8, 1])


@pytest.fixture(autouse=True)
def _chosen_afresh():
    choice._choose.cache_clear()
    yield
    choice._choose.cache_clear()


@pytest.mark.parametrize("name", library.INSTRUCTION_SETS)
@pytest.mark.parametrize("weights", [("gemma4",), ("llama", "Q4_0"), ("gemma4", "MXFP4_MOE")])
def test_shared_alone_uses_our_kernels_and_gets_the_same_bits(tiny, monkeypatch, name, weights):
    if name not in [found.name for found in library.install(library.locate())]:
        pytest.skip(f"this CPU lacks {name}")
    monkeypatch.setenv("LANDWATER_KERNELS", name.upper())
    own, stock = (Runner(tiny(*weights), Compute(threads=1, kernels=k)) for k in ("own", "stock"))
    assert own.kernels("shared") == f"own ({name})"
    assert own.kernels("plain") == stock.kernels("shared") == "stock"
    assert own.kernels_notice("shared") is stock.kernels_notice("shared") is None

    kernels = choice.choose().kernels
    before = kernels.operations
    expected = logp(own, PROMPTS, "plain")
    assert np.array_equal(logp(stock, PROMPTS, "shared"), expected)
    assert kernels.operations == before
    assert np.array_equal(logp(own, PROMPTS, "shared"), expected)
    assert kernels.operations > before


def no_library(monkeypatch, tmp_path):
    monkeypatch.setattr(build, "library_name", lambda: "kernels-other.so")
    monkeypatch.setenv("LANDWATER_CACHE", str(tmp_path))


def no_compiler(monkeypatch, tmp_path):
    no_library(monkeypatch, tmp_path)
    monkeypatch.setenv("CXX", "absent++")


def failing_compiler(monkeypatch, tmp_path):
    no_library(monkeypatch, tmp_path)
    monkeypatch.setenv("CXX", "c++ -mno-such-flag")


def arm(monkeypatch, tmp_path):
    no_library(monkeypatch, tmp_path)
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")


def damaged_library(monkeypatch, tmp_path):
    no_library(monkeypatch, tmp_path)
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels/kernels-other.so").write_text("cut short")


def other_version(monkeypatch, _):
    monkeypatch.setattr(library, "LLAMA_CPP_PYTHON", "0.3.1")


def other_rounding(monkeypatch, tmp_path):
    """Kernels that add up a product's last eight sums in another order than llama.cpp."""
    sources = shutil.copytree(build.SOURCES, tmp_path / "copy")
    tile = sources / "tile.h"
    tile.write_text(
        tile.read_text().replace("(s[0] + s[4]) + (s[2] + s[6])", "s[0] + s[4] + s[2] + s[6]")
    )
    monkeypatch.setattr(build, "SOURCES", sources)
    build.build(sources, ["-O0"])


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [
        (no_compiler, "absent++"),
        (failing_compiler, "-mno-such-flag"),
        (arm, "aarch64"),
        (damaged_library, "cannot be loaded"),
        (other_version, "0.3.1,"),
        (other_rounding, "round Q8_0 differently"),
    ],
)
def test_a_run_goes_on_with_stock_and_says_why(tiny, monkeypatch, tmp_path, obstacle, words):
    runner = Runner(tiny(), Compute(threads=1))
    obstacle(monkeypatch, tmp_path)
    notice = runner.kernels_notice("shared")
    assert words in notice and "\n" not in notice
    assert runner.kernels("shared") == "stock"
    assert np.array_equal(logp(runner, PROMPTS, "shared"), logp(runner, PROMPTS, "plain"))


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("LANDWATER_KERNELS", "neon")
    with pytest.raises(InputError, match=r"'neon'.*avx2"):
        choice.choose()


def test_a_changed_source_makes_the_library_stale(monkeypatch, tmp_path):
    name = build.library_name()
    monkeypatch.setattr(build, "SOURCES", shutil.copytree(build.SOURCES, tmp_path / "copy"))
    assert build.library_name() == name
    with (build.SOURCES / "tile.h").open("a") as file:
        file.write("\n")
    assert build.library_name() != name


@pytest.mark.parametrize("experts", [0, 9])
def test_with_numa_the_fixed_shares_cover_every_tile(monkeypatch, tmp_path, experts):
    """A copy of the library is told that there are several nodes."""
    names = [name.replace("ggml_is_numa", "ggml_cpu_has_avx2") for name in library._FUNCTIONS]
    copy = shutil.copy(library.locate(), tmp_path)
    monkeypatch.setattr(library, "_FUNCTIONS", names)
    kernels, rng = library.install(copy)[0], np.random.default_rng(0)
    for threads, rows in ((1, 70), (3, 500), (60, 33), (64, 700)):
        product = proof.random_product(rng, "Q8_0", rows=rows, blocks=3, tokens=40, experts=experts)
        assert proof.agrees(kernels, product, threads=threads)


@pytest.mark.parametrize(("rows", "tokens"), [(192, 256), (192, 32), (1024, 32), (2048, 2)])
def test_narrow_matrices_have_a_tile_for_each_of_60_threads(monkeypatch, tmp_path, rows, tokens):
    """After each tile a thread asks ggml's counter for the next, so those calls are counted."""
    signature, calls = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int), []
    functions = {name: native.ggml[name] for name in library._FUNCTIONS}
    add = ctypes.cast(functions["ggml_threadpool_chunk_add"], signature)
    functions["ggml_threadpool_chunk_add"] = signature(lambda *a: calls.append(a) or add(*a))
    with monkeypatch.context() as patch:
        patch.setattr(native, "ggml", functions)
        kernels = library.install(shutil.copy(library.locate(), tmp_path))[0]
    rng = np.random.default_rng(0)
    product = proof.random_product(rng, "Q8_0", rows=rows, blocks=2, tokens=tokens)
    assert proof.agrees(kernels, product, threads=60)
    assert len(calls) >= 60
