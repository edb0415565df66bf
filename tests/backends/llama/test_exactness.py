import os
import platform
import subprocess
import sys
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landwater.backends.llama import context, model
from landwater.backends.llama.native import describe_machine
from landwater.backends.llama.runner import Runner
from landwater.base.settings import Compute
from tests.support.asking import branching, drift, logp, tree_size
from tests.support.running import ROOT

FLOAT_ROUNDING = 1e-5
x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the break is in x86 kernels")


@pytest.mark.parametrize("arch", ["llama", "gemma4", "qwen35", "mamba"])
def test_each_architecture_matches_plain(tiny, arch):
    assert drift(tiny(arch)) == drift(tiny(arch), kernels="stock") == 0
    assert drift(tiny(arch, "F32")) <= FLOAT_ROUNDING * (arch == "mamba")  # It is not portable.


@pytest.mark.parametrize(
    ("arch", "quant"),
    [
        ("llama", "Q4_K_M"),
        ("gemma4", "Q4_K_M"),
        ("qwen35", "Q4_K_M"),
        ("llama", "Q4_0"),
        ("gemma4", "MXFP4_MOE"),
    ],
)
def test_other_quantizations_match_plain(tiny, arch, quant):
    assert drift(tiny(arch, quant)) == drift(tiny(arch, quant), kernels="stock") == 0


def test_stock_float_products_differ_by_float_rounding_at_most(tiny):
    assert drift(tiny("llama", "F16"), kernels="stock") < FLOAT_ROUNDING


def test_the_lanes_are_freed_for_the_plain_engine(tiny):
    runner, prompts = Runner(tiny(), Compute(threads=1)), branching(5, [2, 3])
    logp(runner, prompts, "shared")
    lanes = weakref.ref(runner._contexts.get("context", (context.Context, "shared", 256), None))
    logp(runner, prompts, "plain")
    assert lanes() is None


@pytest.fixture(scope="module", params=["gemma4", "qwen35"])
def runner(tiny, request):
    return Runner(tiny(request.param), Compute(threads=2, lanes=4))


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=9), min_size=1, max_size=12),
    st.sampled_from([0, 70]),
)
def test_any_prompts_give_the_same_bits(runner, tails, stem):
    prompts = [[7] * stem + tail for tail in tails]
    assert np.array_equal(logp(runner, prompts, "shared"), logp(runner, prompts, "plain"))


@pytest.mark.parametrize("kernels", ["own", "stock"])
@pytest.mark.parametrize("arch", ["llama", "qwen35"])
def test_a_prefix_of_only_some_lanes_is_decoded_once(tiny, arch, kernels):
    runner = Runner(tiny(arch), Compute(threads=1, lanes=8, kernels=kernels))
    prompts = [(7, 7, *prompt) for seed in (1, 2) for prompt in branching(70, [3] * 8, seed)]
    before = runner.work.tokens
    shared = logp(runner, prompts, "shared")
    assert runner.work.tokens - before <= tree_size(prompts)
    assert np.array_equal(shared, logp(runner, prompts, "plain"))


def test_a_hybrid_forgets_the_prompt_in_between(tiny):
    runner = Runner(tiny("qwen35"), Compute(lanes=1))
    a, b = branching(30, [8, 8])
    first, other, again = (logp(runner, [prompt], "shared")[0] for prompt in (a, b, a))
    together = logp(runner, [a, b, a], "shared")
    assert not np.array_equal(first, other)
    for found in (again, together[0], together[2], logp(runner, [a], "plain")[0]):
        assert np.array_equal(found, first)


def test_rows_decode_little_more_than_their_prefix_tree(tiny):
    runner = Runner(tiny(), Compute())
    prompts = [(*[1] * 40, row, 2, 3, column, 4, 5, 6) for row in range(12) for column in range(30)]
    runner.lanes(64)
    before = runner.work.tokens
    logp(runner, prompts, "shared")
    assert tree_size(prompts) == 40 + 12 * 3 + 360 * 4
    assert tree_size(prompts) <= runner.work.tokens - before <= 1.05 * tree_size(prompts)


# Each cure is switched off in turn, to show that its case does break without it. Float weights
# show a last-bit change that two quantized layers would mostly round away.
CURES = {
    "64 tokens a lane": (
        ("llama", "F32"),
        branching(100, [9] * 4),
        1,
        context,
        "STOCK_MAX_WIDTH",
        512,
    ),
    "lone token past 256": (
        ("llama", "F32"),
        branching(600, [1] * 4),
        1,
        context,
        "STOCK_MIN_ROWS",
        1,
    ),
    "lone token, experts": (
        ("gemma4", "F32"),
        branching(20, [1] * 20),
        1,
        context,
        "STOCK_MIN_ROWS",
        1,
    ),
    "short window": (("gemma4",), branching(40, [1000] * 2), 1, context, "FULL_WINDOW", False),
    "repacking": (("llama", "Q4_K_M"), branching(20, [2, 3, 5, 9] * 4), 4, model, "REPACK", True),
}


@x86
@pytest.mark.parametrize("case", CURES)
def test_stock_kernels_need_each_cure(tiny, monkeypatch, case):
    weights, prompts, lanes, module, cure, off = CURES[case]
    assert drift(tiny(*weights), prompts, lanes, "stock") == 0
    if cure == "REPACK" and "AMX_INT8 = 1" in describe_machine()["cpu_features"]:
        pytest.skip("AMX kernels take the repacked kernels' place, and do not drift in this case")
    monkeypatch.setattr(module, cure, off)
    assert drift(tiny(*weights), prompts, lanes, "stock") > 0
    if module is context and cure != "FULL_WINDOW":
        assert drift(tiny(*weights), prompts, lanes) == 0


@x86
def test_stock_k_quants_need_one_kernel_for_every_batch(tiny):
    """ggml reads its switch once, so this needs a process of its own."""
    script = (
        "import os, sys, pathlib; from tests.support.asking import *\n"
        "del os.environ['GGML_CPU_TILED_MM_FORCE']\n"
        "print(drift(pathlib.Path(sys.argv[1]), branching(40, [2, 3] * 8), 1, 'stock'))"
    )
    path = tiny("llama", "Q4_K_M")
    assert drift(path, branching(40, [2, 3] * 8), 1, "stock") == 0
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    assert float(subprocess.check_output([sys.executable, "-c", script, path], env=env)) > 0
