"""Both protocols against a real llama-server, which these tests start on loopback."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

import landwater
from landwater.workflows import run as workflow
from tests.support.running import free_port, record

PROGRAM = shutil.which(os.environ.get("LANDWATER_TEST_LLAMA_SERVER") or "llama-server")
pytestmark = pytest.mark.skipif(
    not PROGRAM, reason="needs llama-server: put it on PATH, or in LANDWATER_TEST_LLAMA_SERVER"
)


@pytest.fixture(autouse=True)
def _no_picture(monkeypatch):
    monkeypatch.setattr(workflow, "_score_and_draw", lambda *_: None)


@contextmanager
def llama_server(model, *more):
    port, log = free_port(), Path("server.log")
    command = [PROGRAM, "--model", model, "--alias", "smol", "--host", "127.0.0.1", "--port", port]
    command += ["--threads", 1, "--ctx-size", 512, "--parallel", 1, *more]
    with log.open("w") as file:
        server = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + 120
        while "listening on" not in log.read_text(errors="replace"):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def log_odds(run):
    table = pd.read_csv(run / "answers.csv")
    return table.logp_land - table.logp_water


def test_float_weights_give_our_own_engines_log_odds(tiny, cli, monkeypatch):
    """Builds of llama.cpp round quantized weights differently, but float ones nearly alike."""
    model, options = tiny(quant="F32"), {"step": 30, "force": True}
    monkeypatch.setenv("SERVER_KEY", "key-of-this-test")
    with llama_server(model, "--api-key", "key-of-this-test") as url:
        asking = "run", "--base-url", url, "--step", 30
        cli(*asking, "--model", "openai:smol").refused("needs a key", code=1)
        other = cli(
            *asking,
            "--model",
            "anthropic:large",
            "--key-env",
            "SERVER_KEY",
            "--param",
            "max_tokens=1",
        )
        other.refused("smol answered", "--model anthropic:smol", code=1)
        theirs = landwater.run(
            "openai:smol", base_url=url, key_env="SERVER_KEY", price="0,0", **options
        )
    ours = landwater.run(model, threads=1, **options)
    assert record(theirs)["prompt_tokens"] == record(ours)["prompt_tokens"]
    assert (log_odds(theirs) - log_odds(ours)).abs().max() < 0.01
    assert log_odds(theirs).corr(log_odds(ours)) > 0.9


def test_both_protocols_score_a_real_model(demo):
    with llama_server(demo) as url:
        listed = landwater.run("openai:smol", base_url=url, step=90, points=3)
        written = landwater.run(
            "anthropic:smol",
            base_url=url,
            step=90,
            points=3,
            temperature=0,
            params={"max_tokens": 4},
        )
    scores = [landwater.score(run) for run in (listed, written)]
    assert [each["readout"] for each in scores] == ["logits", "votes"]
    assert all(each["points"] >= 1 and each["accuracy"] is not None for each in scores)
    assert scores[0]["bounded"] == 0
