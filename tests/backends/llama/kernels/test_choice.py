import shutil
import subprocess

import numpy as np
import pytest

from landwater.backends.llama.kernels import build, choice, library, proof
from landwater.backends.llama.runner import Runner
from landwater.base.settings import Compute
from landwater.errors import InputError
from tests.support.asking import branching, logp

PROMPTS = branching(30, [3, 5, 8, 8, 1])


@pytest.fixture(autouse=True)
def _chosen_afresh():
    choice._choose.cache_clear()
    yield
    choice._choose.cache_clear()


@pytest.fixture
def runnable():
    return [kernels.name for kernels in library.install(library.locate())]


def test_the_fastest_is_the_default(runnable):
    assert (choice.choose().kernels.name, runnable[-1]) == (runnable[0], "scalar")


@pytest.mark.parametrize("name", library.INSTRUCTION_SETS)
def test_a_named_instruction_set_is_used_if_this_cpu_has_it(monkeypatch, runnable, name):
    monkeypatch.setenv("LANDWATER_KERNELS", name.upper())
    chosen = choice.choose()
    if name in runnable:
        assert (chosen.kernels.name, chosen.notice) == (name, None)
    else:
        assert chosen.kernels.name == runnable[0] and f"lacks {name}" in chosen.notice


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("LANDWATER_KERNELS", "sse2")
    with pytest.raises(InputError, match=r"'sse2'.*avx2"):
        choice.choose()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('return "attention";', "differ from the reference in attention"),
        ("__builtin_trap();", "crashed"),
    ],
)
def test_kernels_that_fail_their_self_test_are_passed_over(monkeypatch, runnable, body, words):
    if len(runnable) == 1:
        pytest.skip("this CPU has no tuned kernels")
    source = f"void instruction_set() {{}}\nconst char* first_difference() {{ {body} }}"
    command = ["c++", "-shared", "-fPIC", "-x", "c", "-", "-o", "faulty.so"]
    subprocess.run(command, input=source, text=True, check=True)
    failure = proof.failure
    monkeypatch.setattr(proof, "failure", lambda _, name: failure("./faulty.so", name))
    chosen = choice.choose()
    assert chosen.kernels.name == "scalar" and words in chosen.notice


@pytest.mark.slow
def test_the_self_test_sees_one_rounding_too_many(monkeypatch, tmp_path, runnable):
    if len(runnable) == 1:
        pytest.skip("this CPU has no tuned kernels")
    monkeypatch.setattr(build, "SOURCES", shutil.copytree(build.SOURCES, tmp_path / "copy"))
    header = build.SOURCES / "tuned/floats.h"
    fused = "fused(m[v], splat(inputs[t][k]), totals[t][v])"
    header.write_text(header.read_text().replace(fused, "m[v] * inputs[t][k] + totals[t][v]"))
    monkeypatch.setattr(build, "FLAGS", [*build.FLAGS, "-O1"])
    assert "a matrix product" in proof.failure(str(build.build(tmp_path)), runnable[0])


def no_library(monkeypatch, tmp_path):
    monkeypatch.setattr(build, "library_name", lambda: "kernels-other.so")
    monkeypatch.setenv("LANDWATER_CACHE", str(tmp_path))


def no_compiler(monkeypatch, tmp_path):
    no_library(monkeypatch, tmp_path)
    monkeypatch.setenv("CXX", "absent++")


def failing_compiler(monkeypatch, tmp_path):
    no_library(monkeypatch, tmp_path)
    monkeypatch.setenv("CXX", "c++ -mno-such-flag")


def damaged_library(monkeypatch, tmp_path):
    no_library(monkeypatch, tmp_path)
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels/kernels-other.so").write_text("cut short")


def other_version(monkeypatch, _):
    monkeypatch.setattr(library, "LLAMA_CPP_PYTHON", "0.3.1")


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [
        (no_compiler, "absent++"),
        (failing_compiler, "-mno-such-flag"),
        (damaged_library, "cannot be loaded"),
        (other_version, "0.3.1,"),
    ],
)
def test_a_run_goes_on_with_stock_and_says_why(tiny, monkeypatch, tmp_path, obstacle, words):
    path = tiny()
    obstacle(monkeypatch, tmp_path)
    runner = Runner(path, Compute(threads=1))
    notice = runner.notice
    assert words in notice and "not portable" in notice and "\n" not in notice
    assert runner.arithmetic == "stock"
    assert np.array_equal(logp(runner, PROMPTS, "shared"), logp(runner, PROMPTS, "plain"))


def test_a_changed_source_makes_the_library_stale(monkeypatch, tmp_path):
    name = build.library_name()
    monkeypatch.setattr(build, "SOURCES", shutil.copytree(build.SOURCES, tmp_path / "copy"))
    assert build.library_name() == name
    with (build.SOURCES / "tuned/tile.h").open("a") as file:
        file.write("\n")
    assert build.library_name() != name
