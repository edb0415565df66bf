import json
import shutil
import signal
import time
from pathlib import Path

import pytest

from landwater.asking.weights import describe_weights, is_pinned_to
from landwater.errors import InputError, LandwaterError
from landwater.models.convert import convert
from landwater.models.weights import find_source
from tests.support.folders import write_folder
from tests.support.running import files_up_to, finish, record, start

COMPANIONS = [
    "mmproj-m-Q8_0.gguf",
    "m.mmproj-Q8_0.gguf",
    "mtp-m-Q8_0.gguf",
    "MTP/m-Q8_0.gguf",
    "eagle3-m-Q8_0.gguf",
    "m-DRAFT-0.5B-Q8_0.gguf",
    "imatrix_unsloth.gguf",
    "README.md",
]
SPLIT = ["Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"]
RUN = ("run", "--step=90", "--threads=1", "--force")


def stored_files(folder):
    return [path for path in folder.glob("m/[!.]*/**/*") if path.is_file()]


@pytest.mark.parametrize(
    ("files", "tag", "chosen", "name"),
    [
        (["m-Q4_K_M.gguf", "m-Q8_0.gguf"], "", ["m-Q8_0.gguf"], "repo-Q8_0"),
        (["m-Q4_K_M.gguf", "m-Q4_K.gguf"], ":q4_k", ["m-Q4_K.gguf"], "repo-Q4_K"),
        (["m-BF16.gguf", "m-F16.gguf"], ":F16", ["m-F16.gguf"], "repo-F16"),
        (["m-UD-Q4_K_XL.gguf", *SPLIT], ":Q4_K_XL", ["m-UD-Q4_K_XL.gguf"], "repo-UD-Q4_K_XL"),
        (["m-Q4_0.gguf", *SPLIT], "", SPLIT, "repo-Q8_0"),
        (["m-MXFP4.gguf"], "", ["m-MXFP4.gguf"], "repo-MXFP4"),
        (["m.gguf"], "", ["m.gguf"], "repo"),
    ],
)
def test_the_file_that_a_name_selects(hub, files, tag, chosen, name):
    hub.push(COMPANIONS + files)
    source = find_source(f"owner/repo{tag}")
    assert source.name == name and not hub.downloads
    assert [path.read_text()[4:] for path in source.fetch()] == chosen


@pytest.mark.parametrize(
    ("files", "model", "words"),
    [
        (["m-Q4_0.gguf", "m-Q6_K.gguf"], "owner/repo", "no Q8_0 .*QUANT with one of Q4_0, Q6_K$"),
        (["m-Q8_0.gguf"], "owner/repo:Q4_0", "no Q4_0 .* one of Q8_0$"),
        (["a-Q8_0.gguf", "b-Q8_0.gguf"], "owner/repo", "several .*repo/a-Q8_0.gguf, hf:.*b-Q8_0"),
        (SPLIT[:1], "owner/repo", "no .*00002-of-00002"),
        (SPLIT[:1], f"hf:owner/repo/{SPLIT[0]}", "no .*00002-of-00002"),
        (["config.json", "pytorch_model.bin"], "owner/repo", "neither .*GGUF nor model.safet"),
        (["adapter_config.json"], "owner/repo", "LoRA"),
        (["config.json", "model.safetensors"], "owner/repo:Q4_0", "Q8_0, F16, F32 but not to Q4_0"),
        (["m.gguf"], "owner/other", "no owner/other that you may read"),
        (["m.gguf"], "owner/repo@v9", "no such revision"),
    ],
)
def test_a_name_that_selects_no_one_model_is_refused(hub, tmp_path, files, model, words):
    hub.push(COMPANIONS + files)
    with pytest.raises(InputError, match=words):
        find_source(model)
    assert not hub.downloads and not (tmp_path / "m").exists()


def test_a_gated_model_needs_a_token(hub, cli, monkeypatch):
    hub.push(["m.gguf"])
    hub.token = "made-up"
    cli("models", "pull", "owner/repo").refused("gated", "accept its terms", "HF_TOKEN")
    monkeypatch.setenv("HF_TOKEN", hub.token)
    cli("models", "pull", "owner/repo").ok()


def test_verify_fetches_the_recorded_weights_after_the_repository_moved_on(hub, cli, tiny):
    commit = hub.push({"m-Q4_0.gguf": tiny().read_bytes(), "m-Q8_0.gguf": b"GGUF"})
    ran = cli(*RUN, "--model", "owner/repo:Q4_0", "--out=out").ok()
    assert "Downloading owner/repo (1 MB)" in ran.err
    model = record(Path("out"))["model"]
    assert (model["repo"], model["revision"]) == ("owner/repo", commit)
    hub.push(["m-Q4_0.gguf", "m-Q8_0.gguf"])
    shutil.rmtree("m")
    cli("verify", "out", "--model", "owner/repo", "--threads=1").ok()
    wrong = cli("verify", "out", "--model", "owner/repo@main")
    assert wrong.code == 1 and f"hf:owner/repo:Q4_0@{commit}" in "".join(wrong.out.split())


def test_safetensors_are_converted_once_for_each_checkpoint(hub, cli, tmp_path):
    early = hub.push(write_folder(tmp_path / "early", seed=1), "step-100")
    main = hub.push(write_folder(tmp_path / "final"))
    cli(*RUN, "--model", "hf.co/owner/repo@step-100").ok()
    (run,) = Path("runs").glob("repo-step-100-*")
    assert record(run)["model"]["revision"] == early
    cli("verify", run, "--model", "owner/repo", "--threads=1").ok()
    for quantization in ("F16", "Q8_0"):
        convert(tmp_path / "final", tmp_path / "m.gguf", quantization)
        (path,) = find_source(f"owner/repo:{quantization}").fetch()
        assert path.read_bytes() == (tmp_path / "m.gguf").read_bytes()
    hub.push(hub.commits[main] | {"README.md": b"Edited."})
    source = find_source("owner/repo")
    assert source.is_here and source.fetch() == (path,) and len(hub.downloads) == 4


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("config.json", b"Llama", b"Gemma3", "Gemma3ForCausalLM.*repository of its GGUFs"),
        ("config.json", b"vocab_size", b"x", "^owner/repo/config.json lacks .*vocab_size"),
        ("config.json", b"rms_norm", b"x", "^owner/repo lacks .*rms_norm_eps"),
        ("config.json", b"{", b"", "^owner/repo/config.json is not valid JSON"),
        ("tokenizer.json", b"Digits", b"Metaspace", "its tokenizer is not"),
    ],
)
def test_what_cannot_be_converted_is_refused_before_the_weights(
    hub, tmp_path, file, old, new, words
):
    files = hub.commits[hub.push(write_folder(tmp_path / "tuned"))]
    files[file] = files[file].replace(old, new)
    with pytest.raises(InputError, match=words):
        find_source("owner/repo")
    assert not hub.downloads and not (tmp_path / "m").exists()


def test_weights_that_turn_out_unconvertible_are_deleted(hub, tmp_path):
    files = hub.commits[hub.push(write_folder(tmp_path / "tuned"))]
    files["a.safetensors"] = files["a.safetensors"].replace(b"up_proj", b"xx_proj")
    with pytest.raises(InputError, match=r"cannot convert owner/repo.*unknown tensor"):
        find_source("owner/repo").fetch()
    assert not stored_files(tmp_path) and not (tmp_path / "m/converted").exists()


def test_sizes_and_smaller_quantizations_are_known_before_downloading(hub):
    sizes = dict.fromkeys(SPLIT, 400) | {"m-Q2_K.gguf": 200, "m-Q4_0.gguf": 450, "m-F16.gguf": 999}
    commit = hub.push({name: name.encode().ljust(size) for name, size in sizes.items()})
    source = find_source("owner/repo")
    assert (source.download_bytes, source.weights_bytes) == (800, 800)
    assert list(source.smaller_quantizations().items()) == [
        (f"hf:owner/repo:Q4_0@{commit}", 450),
        (f"hf:owner/repo:Q2_K@{commit}", 200),
    ]
    assert not hub.downloads
    source.fetch()
    hub.stop()
    assert (source.download_bytes, source.weights_bytes) == (0, 800)
    assert source.smaller_quantizations() == {}


def test_a_conversions_size_is_estimated_from_its_settings(hub, tmp_path):
    folder = write_folder(
        tmp_path / "tuned", family="GraniteMoe", num_local_experts=8, num_experts_per_tok=2
    )
    commit = hub.push(folder)
    source = find_source("owner/repo:F32")
    assert source.download_bytes == sum(path.stat().st_size for path in folder.iterdir())
    assert source.smaller_quantizations() == {
        f"hf:owner/repo:Q8_0@{commit}": find_source("tuned").weights_bytes
    }
    estimate = source.weights_bytes
    assert estimate == pytest.approx(source.fetch()[0].stat().st_size, rel=0.02)


def test_a_damaged_download_is_refused_and_can_be_retried(hub, cli):
    hub.push(["m.gguf"])
    hub.corrupt = True
    cli("models", "pull", "owner/repo").refused("sha256", code=1)
    hub.corrupt = False
    cli("models", "pull", "owner/repo").ok()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_download_resumes(hub, tmp_path, stop):
    body = b"GGUF" + bytes(range(251)) * 10_000
    hub.push({"m.gguf": body})
    hub.stall_after = 1_500_000
    process = start("models", "pull", "owner/repo")
    deadline = time.monotonic() + 60
    while not any(path.stat().st_size for path in tmp_path.glob("m/*/blobs/*.partial")):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    process.send_signal(stop)
    assert finish(process).code
    (kept,) = [path.stat().st_size for path in tmp_path.glob("m/*/blobs/*.partial")]
    hub.stall_after = None
    source = find_source("owner/repo")
    assert source.download_bytes == len(body) - kept
    assert source.fetch()[0].read_bytes() == body
    assert hub.downloads[1:] == [("m.gguf", len(body) - kept)]


def test_a_dropped_connection_is_resumed_while_that_makes_progress(hub):
    body = bytes(range(250)) * 4
    hub.push({"m.gguf": body})
    hub.drop_after, hub.takes_ranges = 300, False
    with pytest.raises(LandwaterError, match="check the network"):
        find_source("owner/repo").fetch()
    hub.takes_ranges = True
    assert find_source("owner/repo").fetch()[0].read_bytes() == body


def test_a_full_disk_is_not_blamed_on_the_network(hub):
    hub.push({"m.gguf": bytes(200_000)})
    with files_up_to(100_000), pytest.raises(OSError, match=r"too large.*blobs"):
        find_source("owner/repo").fetch()


def test_a_downloaded_model_needs_no_network(hub, tmp_path):
    first = hub.push({"m-Q4_0.gguf": b"1", "m-Q8_0.gguf": b"2"}, "v1")
    hub.push(write_folder(tmp_path / "tuned"), "tuned")
    hub.push({"m-Q4_0.gguf": b"3", "m-Q8_0.gguf": b"4"})
    models = ["owner/repo:Q4_0", "owner/repo@v1", "owner/repo@tuned"]
    online = [find_source(model).fetch() for model in models]
    for weights in tmp_path.glob("m/*/snapshots/*/*.safetensors"):
        weights.unlink()  # A conversion no longer needs them.
    hub.push({"m-Q4_0.gguf": b"5"})
    find_source("owner/repo:Q4_0")  # Looked up, as in a dry run, but never downloaded.
    before = hub.requests
    assert find_source(f"owner/repo@{first}").fetch() == online[1] and hub.requests == before
    hub.stop()
    assert [find_source(model).fetch() for model in models] == online
    assert find_source("hf:owner/repo@main/m-Q4_0.gguf").fetch() == online[0]
    # What is on disk never stands in for another quantization or revision.
    for other in ("owner/repo", "owner/repo@v2", "owner/repo:Q4_0@v1", "owner/repo:F16@tuned"):
        with pytest.raises(LandwaterError, match="check the network"):
            find_source(other)


def test_a_sweep_takes_names_on_the_hub(hub, cli, tiny):
    hub.push({"m-Q8_0.gguf": tiny().read_bytes()})
    Path("sweep.toml").write_text("models = ['owner/repo']\nstep = 90")
    planned = cli("sweep", "sweep.toml", "--dry-run", "--json").json
    assert f'"download_bytes": {tiny().stat().st_size}' in json.dumps(planned)


@pytest.mark.parametrize("safetensors", [False, True])
def test_another_quantization_of_the_same_commit_is_another_model(hub, tmp_path, safetensors):
    hub.push(write_folder(tmp_path / "tuned") if safetensors else ["m-F16.gguf", "m-Q8_0.gguf"])
    source = find_source("owner/repo")
    recorded = describe_weights(source, source.fetch())
    assert is_pinned_to(source, recorded)
    assert not is_pinned_to(find_source("owner/repo:F16"), recorded)
