from pathlib import Path

import pytest

from landwater.backends import resources
from landwater.backends.llama.backend import LlamaBackend
from landwater.workflows import forecast
from tests.support.running import answers


def test_a_model_at_hand_is_timed_on_its_first_points(cli, tiny, monkeypatch):
    run, asked = LlamaBackend.run, []
    monkeypatch.setattr(forecast, "_MEASURED_S", 0)
    monkeypatch.setattr(LlamaBackend, "run", lambda *a: asked.extend(a[1]) or run(*a))
    dry = cli("run", "--model", tiny(), "--dry-run", "--json").json
    assert (dry["points"], dry["download_bytes"]) == (16_200, 0) and len(asked) < 200
    assert dry["seconds"] > 0 and dry["memory_bytes"] > tiny().stat().st_size
    assert not list(Path().iterdir())


def test_only_the_missing_points_count(cli, tiny, run):
    command = "run", "--model", tiny(), "--out", run, "--dry-run", "--step"
    before = answers(run)
    assert "Points    0 to ask" in cli(*command, 30).ok().out and answers(run) == before
    cli(*command, 10).refused("differs in grid")


def test_nothing_is_downloaded_or_bought(cli, hub):
    hub.push({"m-Q8_0.gguf": bytes(3000)})
    dry = cli("run", "--model", "owner/repo", "--step", 10, "--dry-run", "--json").json
    assert dry == {
        "points": 648,
        "seconds": None,
        "memory_bytes": 500_003_000,
        "download_bytes": 3000,
    }
    before = hub.requests
    served = cli("run", "--model", "openai:m", "--base-url", hub.url, "--dry-run", "--json").json
    assert served == {"points": 16_200, "seconds": None, "memory_bytes": 0, "download_bytes": 0}
    assert not hub.downloads and hub.requests == before


@pytest.mark.parametrize("command", [("run", "--step", 30), ("run", "--dry-run"), ("prompt",)])
def test_a_model_too_large_for_memory_is_refused_before_its_download(
    cli, hub, monkeypatch, command
):
    sizes = {"Q8_0": 3000, "Q6_K": 2500, "Q4_0": 1500, "Q2_K": 900}
    hub.push({f"m-{name}.gguf": bytes(size) for name, size in sizes.items()})
    monkeypatch.setattr(resources, "usable_memory", lambda: 500_002_000)
    cli(*command, "--model", "owner/repo").refused("memory", "--model hf:owner/repo:Q4_0@")
    assert not hub.downloads and not Path("runs").exists()
