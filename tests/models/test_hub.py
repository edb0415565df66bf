import json
import os
import signal
import time

import huggingface_hub as hf
import pytest

from landwater.base import hashing
from landwater.errors import LandwaterError
from landwater.models.catalog import catalog
from landwater.models.weights import find_source
from tests.support.running import files_up_to, finish, free_port, record, start
from tests.support.web import COMMIT, serving


@pytest.fixture
def hub(tiny, tmp_path):
    """huggingface-hub reads its endpoint on import, so commands get a process of their own."""
    files = {"m.gguf": tiny().read_bytes(), "s-00001-of-00002.gguf": b"GGUF"}
    with serving(files) as server:
        env = os.environ | {"HF_ENDPOINT": server.url, "LANDWATER_MODELS": str(tmp_path / "m")}
        server.cli = lambda *arguments: finish(start(*arguments, env=env))
        server.env = env
        yield server


def test_a_model_is_downloaded_once_and_its_revision_recorded(hub, tiny, tmp_path):
    pulled = hub.cli("models", "pull", "hf:owner/repo/m.gguf").ok()
    assert "Downloading owner/repo (1 MB)" in pulled.err
    assert (tmp_path / pulled.out.splitlines()[-1]).read_bytes() == tiny().read_bytes()
    hub.cli("run", "--model", "hf:owner/repo/m.gguf", "--step=90", "--threads=1", "--out=out").ok()
    assert hub.downloads == [f"/owner/repo/resolve/{COMMIT}/m.gguf"]
    model = record(tmp_path / "out")["model"]
    assert (model["repo"], model["revision"]) == ("owner/repo", COMMIT)


def test_a_damaged_download_is_refused_and_can_be_retried(hub):
    hub.corrupt = True
    hub.cli("models", "pull", "hf:owner/repo/m.gguf").refused("sha256", code=1)
    hub.corrupt = False
    hub.cli("models", "pull", "hf:owner/repo/m.gguf").ok()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_download_resumes(hub, tmp_path, stop):
    body = hub.files["m.gguf"] = b"GGUF" + bytes(range(251)) * 100_000
    hub.stall_after = 15_000_000
    process = start("models", "pull", "hf:owner/repo/m.gguf", env=hub.env)
    deadline = time.monotonic() + 60
    while not any(path.stat().st_size for path in tmp_path.glob("m/*/blobs/*.partial")):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    process.send_signal(stop)
    assert finish(process).code
    (kept,) = [path.stat().st_size for path in tmp_path.glob("m/*/blobs/*.partial")]
    hub.stall_after = None
    pulled = hub.cli("models", "pull", "hf:owner/repo/m.gguf").ok()
    assert hub.sent == [15_000_000, len(body) - kept]
    assert (tmp_path / pulled.out.splitlines()[-1]).read_bytes() == body


def test_a_downloaded_model_needs_no_network(hub, tmp_path, monkeypatch):
    def use(url):
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(hf.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    monkeypatch.setenv("LANDWATER_MODELS", str(tmp_path / "m"))
    use(hub.url)
    specs = [f"hf:owner/repo{revision}/m.gguf" for revision in ("", "@v1", f"@{COMMIT}")]
    with files_up_to(100_000), pytest.raises(OSError, match=r"too large.*blobs"):
        find_source(specs[0]).fetch()
    online = [(source, source.fetch()) for source in map(find_source, specs)]
    use(f"http://127.0.0.1:{free_port()}")
    assert [(source, source.fetch()) for source in map(find_source, specs)] == online
    for other in ("hf:owner/repo@v2/m.gguf", "hf:owner/repo/other.gguf"):
        with pytest.raises(LandwaterError, match="check the network"):
            find_source(other)


def test_a_part_missing_on_the_hub_is_named(hub):
    hub.cli("models", "pull", "hf:owner/repo/s-00001-of-00002.gguf").refused(
        "s-00002-of-00002.gguf"
    )
    assert not hub.downloads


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
        assert find_source(name.upper()).entry == entry and len(entry.revision) == 40
        assert all(len(file.sha256) == 64 for file in entry.files)
    listed = json.loads(cli("models", "list", "--json").out)
    assert [model["name"] for model in listed if model["tested"]] == ["smollm2-135m"]


def test_the_catalog_has_every_size(cli):
    sizes = {model["name"]: model["bytes"] for model in cli("models", "list", "--json").json}
    assert all(sizes.values()) and sizes["qwen2.5-7b"] == 8_098_525_408
