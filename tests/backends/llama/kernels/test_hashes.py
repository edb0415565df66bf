"""Every instruction set on this machine gives the pinned logits, in batches of any size."""

import json
from concurrent.futures import ThreadPoolExecutor

import gguf
import numpy as np
import pytest

from benchmarks.graphs import Product
from landwater.backends.llama.kernels import library
from tests.support.pinned import CASES, HASHES, TYPES, hash_of, logits, random_weights, write_pinned

PINNED = json.loads(HASHES.read_text())


@pytest.fixture(scope="module")
def instruction_sets():
    return library.install(library.locate())


@pytest.mark.parametrize("case", CASES)
def test_each_architecture_and_weight_type(instruction_sets, tmp_path, case):
    path = write_pinned(tmp_path, case)
    for kernels in instruction_sets:
        for width, threads in ((99, 3), (1, 1)):
            ours = logits(path, kernels, width, threads)
            assert hash_of(ours) == PINNED[case], kernels.name
    # They compute what llama.cpp does. It rounds activations too, unless the weights are F32.
    stock = logits(path, None)
    assert np.std(ours - stock) < (0.002 if "F32" in case else 0.1) * np.std(stock)


@pytest.mark.parametrize("name", TYPES)
def test_each_weight_is_what_the_gguf_library_reads(instruction_sets, name):
    kind, inputs = gguf.GGMLQuantizationType[name], 127 * np.eye(512, dtype=np.float32)
    data = random_weights(np.random.PCG64(1), (9, 512), name)
    blocks = data.view(np.uint8).reshape(1, 9, -1, gguf.GGML_QUANT_SIZES[kind][1])
    for kernels in instruction_sets:
        with Product(name, blocks, inputs).graph(1) as compute, kernels.in_use():
            np.testing.assert_allclose(compute().T / 127, gguf.dequantize(data, kind), atol=1e-7)


def test_a_real_model_as_the_converter_writes_it(instruction_sets, demo):
    for kernels in instruction_sets:
        assert hash_of(logits(demo, kernels)) == PINNED["smollm2-135m"], kernels.name


def test_each_thread_has_its_own_choice(instruction_sets, tmp_path):
    path, fastest = write_pinned(tmp_path, "gemma4 Q8_0"), instruction_sets[0]
    stock = hash_of(logits(path, None))
    with ThreadPoolExecutor(3) as pool:
        hashes = pool.map(lambda k: hash_of(logits(path, k, threads=2)), [fastest, None] * 6)
        assert list(hashes) == [PINNED["gemma4 Q8_0"], stock] * 6
    assert stock != PINNED["gemma4 Q8_0"]


def test_exponentials_are_within_three_units_in_the_last_place(instruction_sets):
    x = np.linspace(-79.9, 87.9, 200_001, dtype=np.float32)
    expected = np.exp(x.astype(np.float64))
    for kernels in instruction_sets:
        total = kernels.exponentiate(ours := x.copy())
        assert (abs(ours - expected) <= 3 * np.spacing(ours)).all()
        assert total == pytest.approx(expected.sum(), rel=1e-6)
        kernels.exponentiate(limits := np.array([-np.inf, -81, 0, 89, np.nan], np.float32))
        np.testing.assert_array_equal(limits, [0, 0, 1, np.inf, np.nan])
