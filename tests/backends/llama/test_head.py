"""The logit lens and the chosen experts, as llama.cpp's graph gives them."""

import json

import numpy as np
import pytest

from landwater.backends.base import Cache, Request, Step
from landwater.backends.choose import choose_backend
from landwater.base.settings import Compute
from landwater.models.convert import convert
from tests.support.folders import CASES, write_folder
from tests.support.running import ROOT

REFERENCE = json.loads((ROOT / "tests/models/folders-transformers.json").read_text())


def outputs(path, prompts, **compute):
    def steps(prompt):
        output = yield Step(tuple(prompt))
        return output._replace(logits=output.logits.copy())

    backend = choose_backend(path, Compute(threads=1, **compute), Cache())
    requests = [Request(steps(prompt), activations=True) for prompt in prompts]
    list(backend.run(requests, "shared"))
    return backend, [request.take_result() for request in requests]


def converted(case, folder):
    convert(write_folder(folder / "tuned", **CASES[case]), folder / "m.gguf", "F32")
    return folder / "m.gguf"


@pytest.mark.parametrize("case", ["tied", "qwen2", "qwen3", "smollm3", "olmo3", "granite-moe"])
def test_the_lens_agrees_with_transformers(case, tmp_path):
    expected = REFERENCE[case]
    _backend, [output] = outputs(converted(case, tmp_path), [expected["tokens"]])
    lens = output.head(output.activations, tuple(range(0, 288, 32)))
    assert lens == pytest.approx(np.array([*expected["lens"], expected["logits"]]), abs=0.01)


def test_the_experts_agree_with_transformers_at_every_token(tmp_path):
    tokens, expected = (REFERENCE["granite-moe"][key] for key in ("tokens", "experts"))
    prompts = [tokens[: i + 1] for i in range(len(tokens))]
    _backend, each = outputs(converted("granite-moe", tmp_path), prompts)
    assert [[output.experts[layer].tolist() for output in each] for layer in (1, 2)] == expected


@pytest.mark.parametrize(
    ("arch", "quant", "keys"),
    [
        ("llama", "Q4_K_M", ()),
        ("llama", "F16", ()),
        ("olmo2", "Q8_0", ()),
        ("qwen35", "Q8_0", ()),
        ("gpt-oss", "Q8_0", ()),
        ("gemma4", "Q8_0", (("final_logit_softcapping", 3.0),)),
    ],
)
def test_the_last_layer_has_the_bits_of_the_models_logits(tiny, arch, quant, keys):
    _backend, each = outputs(tiny(arch, quant, keys=keys), [(5, 6, 7), (5, 9, 8)])
    for output in each:
        whole = output.head(output.activations, None)
        assert np.array_equal(whole[-1], output.logits)
        assert np.array_equal(output.head(output.activations, (200, 3)), whole[:, [200, 3]])
        assert list(output.experts) == [1, 2] * (arch in ("gpt-oss", "gemma4"))
