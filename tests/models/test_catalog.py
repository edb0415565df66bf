import json

import pytest

from landwater.base import hashing
from landwater.models.catalog import catalog
from landwater.models.convert import converted_bytes
from landwater.models.weights import find_source


def test_a_hash_is_remembered_until_the_file_changes(tmp_path, monkeypatch):
    path = tmp_path / "big.gguf"
    path.write_bytes(b"a" * 2**25)
    first = hashing.file_sha256(path)
    with monkeypatch.context() as patch:
        patch.delattr("hashlib.file_digest")
        assert hashing.file_sha256(path) == first
    path.write_bytes(b"b" * 2**25)
    assert hashing.file_sha256(path) != first


def test_the_catalog_holds_the_reference_pins(data):
    reference = (data / "reference/models.csv").read_text()
    for entry in catalog().values():
        pins = [entry.repo, entry.revision, *(file.sha256 for file in entry.files)]
        assert entry.converted or all(pin in reference for pin in pins)


def test_every_catalog_model_is_pinned_and_listed(cli):
    for name, entry in catalog().items():
        assert find_source(name.upper()).hub_model == entry and len(entry.revision) == 40
        assert all(len(file.sha256) == 64 for file in entry.files)
    listed = json.loads(cli("models", "list", "--json").out)
    assert [model["name"] for model in listed if model["tested"]] == ["smollm2-135m"]


def test_the_catalog_has_every_size(cli):
    sizes = {model["name"]: model["bytes"] for model in cli("models", "list", "--json").json}
    assert all(sizes.values()) and sizes["qwen2.5-7b"] == 8_098_525_408
    assert all(bool(pin.converted) == bool(pin.converted_bytes) for pin in catalog().values())


def test_the_size_in_memory_is_known_before_converting(demo_files):
    gguf, folder = demo_files
    assert catalog()["smollm2-135m"].converted_bytes == gguf.stat().st_size
    assert converted_bytes(folder, "Q8_0") == pytest.approx(gguf.stat().st_size, rel=0.02)
