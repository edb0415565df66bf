from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from landwater.asking.activations import ActivationReader
from landwater.backends.choose import choose_backend
from landwater.backends.llama import activations
from landwater.base.settings import Compute
from landwater.errors import InputError
from landwater.models.convert import convert
from tests.support.folders import CASES, write_folder

# Every 96th unit of the publisher's model in float32 under transformers, before its final norm.
REFERENCE = Path(__file__).with_name("smollm2-135m-hidden-states.csv")
NAMES = ["Oslo", "Rome", "Lima", "Bern", "Baku", "São Paulo", "X", "Xi", "Long " * 15, "<|im_end|>"]
TEXTS = [f"Where is {name}" for name in NAMES]


def reader(path, texts=TEXTS, bare=False, **compute):
    backend = choose_backend(path, Compute(threads=1, **{"lanes": 3} | compute))
    return ActivationReader(backend, texts, bare=bare)


def assert_batched_equals_alone(path, tolerance=0):
    batched, plain = reader(path), reader(path)
    alone = plain.read(TEXTS, "plain")
    assert len(np.unique(alone[-1], axis=0)) == len(TEXTS)
    np.testing.assert_allclose(batched.read(TEXTS), alone, rtol=0, atol=tolerance)


def test_an_f32_conversion_has_the_hidden_states_of_transformers(demo_files, tmp_path):
    convert(demo_files[1], tmp_path / "f32.gguf", "F32")
    expected = pd.read_csv(REFERENCE, index_col=["name", "layer"])
    names = list(expected.index.unique("name"))
    texts = [f"What are the lat/lon coordinates of {name}" for name in names]
    found = reader(tmp_path / "f32.gguf", texts).read(texts)
    (tmp_path / "f32.gguf").unlink()
    for (name, layer), values in expected.iterrows():
        difference = found[layer - 1, names.index(name), ::96] - values
        assert np.linalg.norm(difference) < 0.01 * np.linalg.norm(values)


@pytest.mark.parametrize("arch", ["llama", "gemma4", "qwen35", "olmo2", "gpt-oss", "mamba"])
def test_batched_equals_one_at_a_time(tiny, arch):
    assert_batched_equals_alone(tiny(arch))


@pytest.mark.parametrize("case", ["qwen2", "qwen3"])
def test_batched_equals_one_at_a_time_on_converted_folders(case, tmp_path):
    convert(write_folder(tmp_path / case, **CASES[case]), tmp_path / "m.gguf", "F32")
    assert_batched_equals_alone(tmp_path / "m.gguf", tolerance=1e-2)


def test_the_prompt_is_decoded_once(tiny):
    texts = [f"Where is {name}" for name in NAMES[:5]]
    backend = choose_backend(tiny(), Compute(threads=1, lanes=3))
    found = ActivationReader(backend, texts, bare=False)
    before = backend.decoded_tokens
    found.read(texts)
    assert backend.decoded_tokens - before <= len("Where is ") + 5 * len("Oslo")


def test_a_name_is_text_and_never_at_position_0(tiny):
    found = reader(tiny(), NAMES, bare=True)
    assert {tokens[0] for tokens in found.tokens.values()} == {
        choose_backend(tiny(), Compute()).tokenizer.bos
    }
    assert len(found.tokens["<|im_end|>"]) == 1 + len("<|im_end|>")


def test_an_architecture_that_names_no_layers_is_refused(tiny, monkeypatch):
    monkeypatch.setattr(activations, "LAYER_OUTPUT", "no_such_tensor-{}")
    with pytest.raises(InputError, match=r"cannot read the activations of .*\(llama\)"):
        reader(tiny())


def test_a_text_past_the_limit_is_refused(tiny):
    with pytest.raises(InputError, match="past the limit of 4,096"):
        reader(tiny(), ["x" * 5000])
