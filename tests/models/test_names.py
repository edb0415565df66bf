from pathlib import Path

import pytest

from landwater.errors import InputError
from landwater.models.names import HubName, locate_model, parse_hub_name
from landwater.models.parts import is_language_model, quantization_of


@pytest.mark.parametrize("prefix", ["", "hf:", "hf.co/", "https://hf.co/", "HF://"])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("a/b-1.5", HubName("a/b-1.5")),
        ("a/b/", HubName("a/b")),
        ("a/b:latest", HubName("a/b")),
        ("a/b:q4_k_m", HubName("a/b", "Q4_K_M")),
        ("a/b@stage1-step140", HubName("a/b", revision="stage1-step140")),
        ("a/b:F16@refs/pr/1", HubName("a/b", "F16", "refs/pr/1")),
        ("a/b@v1:F16", HubName("a/b", "F16", "v1")),
        ("a/b/tree/v1", HubName("a/b", revision="v1")),
    ],
)
def test_the_ways_to_name_a_repository(prefix, text, name):
    assert parse_hub_name(prefix + text) == name == parse_hub_name(str(name))


@pytest.mark.parametrize(
    "text", ["hf:a/b@v1/q/m.gguf", "hf.co/a/b/blob/v1/q/m.gguf", "hf.co/a/b/resolve/v1/q/m.gguf"]
)
def test_the_ways_to_name_a_file(text):
    assert parse_hub_name(text) == HubName("a/b", revision="v1", file="q/m.gguf")


@pytest.mark.parametrize(
    "path", ["a/m.gguf", "./a/b", "../b", "/a/b", "~/b", "a/b/c", "tuned/step-9", "openai:a/b", ""]
)
def test_a_mistyped_path_is_not_looked_for_on_the_hub(path):
    Path("tuned").mkdir()
    assert parse_hub_name(path) is None


@pytest.mark.parametrize("text", ["hf:", "hf:a", "hf:a/b/c.bin", "hf:a/b@", "hf:../b"])
def test_a_malformed_name_gets_the_forms(text):
    with pytest.raises(InputError, match=r"OWNER/REPO\[:QUANT\]"):
        parse_hub_name(text)


def test_a_settings_file_names_paths_from_its_folder(tmp_path):
    (folder := tmp_path / "configs").mkdir()
    (folder / "tuned").mkdir()
    Path("owner").mkdir()
    for same in ("smollm3-3b", "a/b:Q4_0", "hf.co/a/b", "openai:a/b"):
        assert locate_model(same, folder) == same
    for path in ("tuned/step-9", "a/m.gguf"):
        assert locate_model(path, folder) == str(folder / path)
    assert locate_model("owner/b", folder) == "hf:owner/b"
    assert locate_model("./a/b", Path()) == "./a/b"


@pytest.mark.parametrize(
    ("file", "quantization"),
    [
        ("Qwen3-0.6B-Q8_0.gguf", "Q8_0"),
        ("llama-2-7b.Q4_K_M.gguf", "Q4_K_M"),
        ("qwen2.5-7b-instruct-q8_0-00001-of-00003.gguf", "Q8_0"),
        ("UD-Q4_K_XL/m-UD-Q4_K_XL-00001-of-00002.gguf", "UD-Q4_K_XL"),
        ("Q6_K/model.gguf", "Q6_K"),
        ("m.i1-IQ2_XXS.gguf", "IQ2_XXS"),
        ("m-BF16.gguf", "BF16"),
        ("m-fp16.gguf", "F16"),
        ("m_q4_0_imatrix.gguf", "Q4_0"),
        ("m-27B-MTP-MXFP4_MOE.gguf", "MXFP4_MOE"),
        ("model.gguf", None),
    ],
)
def test_a_files_quantization(file, quantization):
    assert quantization_of(file) == quantization and is_language_model(file)


@pytest.mark.parametrize("model", ["", "llama3:8b", "~nobody-at-all/m.gguf", "m" * 300])
def test_a_name_of_nothing_is_refused_in_one_line(cli, model):
    cli("models", "pull", model).refused("neither a file nor a catalog model")


def test_a_path_in_a_settings_file_may_start_with_an_unknown_user():
    assert locate_model("~nobody-at-all/m.gguf", Path("a")) == "a/~nobody-at-all/m.gguf"
