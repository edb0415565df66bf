"""Our kernels against llama.cpp's, through ggml, for each instruction set that this CPU has."""

import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from landwater.backends.llama.kernels.graphs import FORMATS

from landwater.backends.llama.kernels import build, library
from landwater.backends.llama.kernels.proof import agrees, random_product, random_scaling
from tests.support.running import ROOT

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernels are for x86")
SANITIZED = os.environ.get("SANITIZED_KERNELS")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
formats = st.sampled_from(list(FORMATS))
threads = st.sampled_from([1, 2, 3, 7, 60, 64]) | st.integers(1, 8)


@pytest.fixture(scope="module", params=library.INSTRUCTION_SETS)
def kernels(request):
    for found in library.install(Path(SANITIZED or library.locate())):
        if found.name == request.param:
            return found
    pytest.skip(f"this CPU lacks {request.param}")


def even_for_mxfp4(format, blocks):
    return blocks + blocks % 2 * (format == "MXFP4")


@seeded
@given(seeds, formats, st.integers(1, 200), st.integers(1, 40), st.integers(1, 600), threads)
def test_dense_products(kernels, rng, format, rows, blocks, tokens, threads):
    blocks = even_for_mxfp4(format, blocks)
    product = random_product(rng, format, rows=rows, blocks=blocks, tokens=tokens)
    assert agrees(kernels, product, threads=threads)


@pytest.mark.parametrize(
    ("rows", "blocks", "tokens"), [(1, 1, 1), (1, 1, 600), (600, 3, 600), (65, 700, 3)]
)
@pytest.mark.parametrize("threads", [1, 64])
def test_the_largest_and_smallest_shapes(kernels, rows, blocks, tokens, threads):
    rng = np.random.default_rng(0)
    product = random_product(rng, "Q8_0", rows=rows, blocks=blocks, tokens=tokens)
    assert agrees(kernels, product, threads=threads)


@seeded
@given(seeds, formats, st.integers(1, 100), st.integers(1, 600), st.integers(1, 130), threads)
def test_products_by_experts(kernels, rng, format, rows, tokens, experts, threads):
    product = random_product(
        rng,
        format,
        rows=rows,
        blocks=even_for_mxfp4(format, int(rng.integers(1, 8))),
        tokens=tokens,
        experts=experts,
        slots=min(experts, int(rng.integers(1, 9))),
        input_per_slot=rng.random() < 0.5,
    )
    if rng.random() < 0.3:  # A few experts get every token, and the rest none.
        product.ids[:] = product.ids[0]
    if rng.random() < 0.3:  # Slots without an expert.
        product.ids[rng.random(product.ids.shape) < 0.3] = -1
    assert agrees(kernels, product, threads=threads)


@seeded
@given(seeds, formats, st.sampled_from([0, 1e-42, 1e-30, 1e-5, 1, 8e6]), st.sampled_from([0, 3]))
def test_extreme_values(kernels, rng, format, size, experts):
    """The largest integers on both sides, with scales from zero and subnormal to the largest."""
    product = random_product(rng, format, rows=37, blocks=4, tokens=9, experts=experts)
    weights, shape = product.weights, product.weights.shape[:3]
    weights[:] = rng.choice([0x80, 0x7F, 0x81, 0x00, 0xFF, 0x77], (*shape, 1))
    if format == "MXFP4":
        weights[..., 0] = rng.choice([0, 1, 2, 127, 200], shape)
    else:
        scales = rng.choice([0, -0.0, 6e-8, -6e-5, 1, 65504, -65504], (*shape, 1))
        weights[..., :2] = scales.astype(np.float16).view(np.uint8)
    product.inputs[:] = size * np.sign(product.inputs)
    product.inputs[:2] = size
    assert agrees(kernels, product)


def test_what_is_not_a_number_stays_so(kernels):
    product = random_product(np.random.default_rng(0), "Q8_0", rows=40, blocks=2, tokens=3)
    product.inputs[1, 5] = np.inf
    product.weights[0, 7, 0, :2] = np.array([np.nan], np.float16).view(np.uint8)
    with product.graph(1) as compute:
        expected = compute().copy()
        with kernels.in_use():
            assert np.array_equal(compute(), expected, equal_nan=True)
    assert np.isnan(expected).sum() == 40 + 2


@seeded
@given(seeds, st.lists(st.integers(1, 4), max_size=3), st.integers(1, 300), threads)
def test_scaled_rows(kernels, rng, rows, columns, threads):
    assert agrees(kernels, random_scaling(rng, (*rows, columns)), threads=threads)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: random_product(rng, "MXFP4", rows=8, blocks=3, tokens=4),
        lambda rng: replace(random_scaling(rng, (4, 9)), factors=np.ones((2, 1), np.float32)),
        lambda rng: replace(random_scaling(rng, (4, 9)), factors=np.ones((4, 9), np.float32)),
    ],
)
def test_what_llama_cpp_computes_another_way_is_left_to_it(kernels, make):
    before = kernels.operations
    with make(np.random.default_rng(0)).graph(1) as compute, kernels.in_use():
        assert compute().any()
    assert kernels.operations == before


def test_each_thread_has_its_own_choice_and_its_own_tiles(kernels):
    product = random_product(np.random.default_rng(0), "Q8_0", rows=300, blocks=8, tokens=50)

    def stock():
        with product.graph(2) as compute:
            return compute().tobytes()

    def own(_):
        with kernels.in_use():
            return stock()

    with ThreadPoolExecutor(3) as pool:
        before = kernels.operations
        with kernels.in_use():
            expected = pool.submit(stock).result()
        assert kernels.operations == before
        assert set(pool.map(own, range(30))) == {expected}
        assert kernels.operations > before


def test_all_of_these_under_the_sanitizers(tmp_path):
    """ggml allocates the work buffer apart from all else, so an overrun of it is seen."""
    runtimes = [
        subprocess.check_output(["c++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    if not Path(runtimes[0]).is_file():
        pytest.skip("needs GCC's sanitizers")
    flags = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    env = os.environ | {
        "SANITIZED_KERNELS": str(build.build(tmp_path, flags)),
        "LD_PRELOAD": " ".join(runtimes),
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    command = [sys.executable, "-m", "pytest", "-qs", "--noconftest", __file__]
    command += ["-k", "not sanitizers"]
    env["HYPOTHESIS_STORAGE_DIRECTORY"] = str(tmp_path)
    child = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)
    assert child.returncode == 0, child.stdout[-2000:] + child.stderr[-2000:]
