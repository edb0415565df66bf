"""Both protocols against a real llama-server, which these tests start on loopback."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest

import landwater
from tests.support.running import free_port, record

PROGRAM = shutil.which(os.environ.get("LANDWATER_TEST_LLAMA_SERVER") or "llama-server")
KEY = "key-of-this-test"


@pytest.fixture(scope="module")
def url(demo, tmp_path_factory):
    if not PROGRAM:
        pytest.skip("needs llama-server: put it on PATH, or in LANDWATER_TEST_LLAMA_SERVER")
    port, log = free_port(), tmp_path_factory.mktemp("server") / "log"
    command = [PROGRAM, "--model", demo, "--alias", "smol", "--host", "127.0.0.1", "--port", port]
    command += ["--api-key", KEY, "--threads", 1, "--ctx-size", 512, "--parallel", 1, "--seed", 1]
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


@pytest.fixture
def served(url, monkeypatch):
    monkeypatch.setenv("SERVER_KEY", KEY)
    return {"base_url": url, "key_env": "SERVER_KEY", "step": 90, "out": "served"}


def log_odds(run):
    table = pd.read_csv(Path(run) / "answers.csv")
    return table.logp_land - table.logp_water


def test_openai_log_odds_are_near_our_own_engines(served, demo):
    theirs = landwater.run("openai:smol", **served)
    ours = landwater.run(demo, step=90, threads=1, out="own")
    scores = landwater.score(theirs)
    assert (scores["points"], scores["readout"]) == (8, "logits") and "bounded" not in scores
    assert record(theirs)["prompt_tokens"] == record(ours)["prompt_tokens"]
    difference = (log_odds(theirs) - log_odds(ours)).abs()
    assert difference.mean() < 0.15 and difference.max() < 0.4


def test_anthropic_votes_make_a_scored_map(served, cli):
    run = landwater.run("anthropic:smol", temperature=0, params={"max_tokens": 12}, **served)
    scores = landwater.score(run)
    assert scores["readout"] == "votes" and scores["points"] + scores.get("unanswered", 0) == 8
    assert scores["usage"]["answered_by"] == ["smol"]
    cli("verify", run).ok()


def test_its_refusals_are_named(url, served, cli):
    asking = "run", "--base-url", url, "--step", 60
    cli(*asking, "--model", "openai:smol").refused("needs a key", code=1)
    other = cli(*asking, "--model", "openai:large", "--key-env", "SERVER_KEY")
    other.refused("smol answered", "--model openai:smol", code=1)
