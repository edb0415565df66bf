import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from landwater.backends.llama.context import Context
from landwater.backends.llama.model import Model
from landwater.base.hashing import file_sha256
from landwater.errors import InputError
from landwater.models.convert import convert
from landwater.models.weights import find_source
from tests.support.folders import CASES, TEXT, write_folder

REFERENCE = json.loads(Path(__file__).with_name("folders-transformers.json").read_text())


@pytest.mark.parametrize("case", CASES)
def test_tokens_and_logits_agree_with_transformers(case, tmp_path):
    convert(write_folder(tmp_path / "tuned", **CASES[case]), tmp_path / "m.gguf", "F32")
    model = Model(tmp_path / "m.gguf")
    tokens = (model.bos,) * model.adds_bos + model.tokenize(TEXT)
    assert list(tokens) == REFERENCE[case]["tokens"]
    context = Context(model, lanes=1, length=len(tokens), threads=1)
    assert context.feed(0, tokens)[::32] == pytest.approx(REFERENCE[case]["logits"], abs=0.01)


def test_a_folder_is_a_model_with_its_own_template(cli, tmp_path):
    write_folder(tmp_path / "tuned")
    assert "<|im_end|>" in cli("prompt", "--model", "tuned/", "--threads", 1).ok().out


def test_a_conversion_is_kept_until_the_model_changes(tmp_path):
    source = find_source(str(write_folder(tmp_path / "tuned")))
    assert source.name == "tuned" and not source.is_here
    (first,) = source.fetch()
    before = first.read_bytes()
    (tmp_path / "tuned/trainer_state.json").write_text("{}")
    assert source.is_here and source.fetch() == (first,)
    find_source(str(write_folder(tmp_path / "other/tuned", seed=2))).fetch()
    assert source.is_here
    write_folder(tmp_path / "tuned", seed=1)
    assert source.fetch()[0].read_bytes() != before
    assert not first.exists()


@pytest.mark.parametrize(
    "change",
    [
        {"family": "Gemma3"},
        {"rope_scaling": {"rope_type": "yarn", "factor": 4.0}},
        {"quantization_config": {"quant_method": "bitsandbytes"}},
        {"hidden_act": "gelu"},
        {"rope_scaling": CASES["yarn"]["rope_scaling"] | {"beta_fast": 16}},
        {"family": "SmolLM3", "no_rope_layers": [0, 1]},
        {"family": "Olmo2", "attention_bias": True},
        {"family": "Qwen3", "rope_scaling": CASES["llama3"]["rope_parameters"]},
        {"family": "Qwen2", "use_sliding_window": True},
    ],
)
def test_what_is_unchecked_gets_llama_cpps_command(change, tmp_path):
    folder = write_folder(tmp_path / "my model", **change)
    with pytest.raises(InputError) as error:
        find_source("my model").fetch()
    assert str(error.value).endswith(
        f"python convert_hf_to_gguf.py '{folder}' --outtype q8_0 --outfile 'my model-Q8_0.gguf'"
    )


def _edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def _diverge(path):
    save_file({name: values * np.nan for name, values in load_file(path).items()}, path)


def _untie(folder):
    write_folder(folder, tie_word_embeddings=True)
    _edit(folder / "config.json", "true", "false")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "config.json").rename(f / "adapter_config.json"), "LoRA.*merge_and_unload"),
        (lambda f: (f / "config.json").unlink(), "no config.json"),
        (lambda f: (f / "tokenizer.json").unlink(), "no tokenizer.json"),
        (lambda f: (f / "b.safetensors").unlink(), "cannot read .*b.safetensors"),
        (lambda f: (f / "b.safetensors").write_text("version https://git-lfs"), "cannot read"),
        (lambda f: _edit(f / "config.json", "288", "270"), "resize_token_embeddings"),
        (lambda f: _edit(f / "config.json", "rms_norm", "x"), "lacks the setting 'rms_norm_eps'"),
        (lambda f: _edit(f / "tokenizer.json", "Digits", "Metaspace"), "tokenizer.*convert_hf"),
        (lambda f: _diverge(f / "a.safetensors"), "not finite"),
        (lambda f: _edit(f / "config.json", "288", "290"), "288 rows of 64, where.* 290"),
        (lambda f: _edit(f / "config.json", 'layers": 2', 'layers": 3'), "2 layers, where.* 3"),
        (lambda f: (f / "config.json").write_text("[]"), "JSON object"),
        (_untie, "no lm_head"),
    ],
)
def test_a_broken_folder_is_a_clear_error(damage, message, tmp_path, monkeypatch):
    monkeypatch.setenv("LANDWATER_MODELS", str(tmp_path / "m"))
    damage(write_folder(tmp_path / "tuned"))
    with pytest.raises(InputError, match=message):
        find_source("tuned").fetch()
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("case", "sha256"),
    [
        ("llama3", "96e1cff1c1bd3c81"),
        ("smollm3", "5c40d53b694bc976"),
        ("olmo2", "fdec8cde2d136ccd"),
        ("olmo3", "89b9172d83fb2ae5"),
        ("granite", "3070d3e4e5ac7feb"),
        ("granite-moe", "17ace343b239be8e"),
    ],
)
def test_a_conversion_has_the_same_bytes_on_every_cpu(case, sha256, tmp_path):
    convert(write_folder(tmp_path / "tuned", **CASES[case]), tmp_path / "m.gguf")
    assert file_sha256(tmp_path / "m.gguf").startswith(sha256)
