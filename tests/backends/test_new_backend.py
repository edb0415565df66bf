"""A back end in one file serves every readout, thinking and the audit."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from landwater.backends.choose import BACKENDS
from landwater.base.options import RunOptions
from landwater.geo.grid import Point
from landwater.store.record import TruthUsed
from landwater.workflows.spec import RunSpec


@pytest.fixture
def model(tmp_path, monkeypatch):
    """It says " Land" or " Water", and ends its turn."""
    monkeypatch.setitem(BACKENDS, ".npy", "tests.backends.bigram:Bigram")
    table = np.random.default_rng(0).normal(0, 1, (256, 256)).astype(np.float32)
    for text in (": Land\0", ": Water\0", "'Land", "'Water"):
        for pair in pairwise(text.encode()):
            table[pair] = 12
    np.save(tmp_path / "bigram.npy", table)
    return tmp_path / "bigram.npy"


@pytest.mark.parametrize(
    "options",
    [
        ["--readout", "whole"],
        ["--readout", "votes", "--samples", 8],
        ["--think", 6, "--samples", 2],
    ],
    ids=["logits", "votes", "thinking"],
)
def test_it_is_asked_scored_and_verified(cli, model, tmp_path, options):
    command = ["run", "--model", model, "--step", 45, "--force", "--out", "run", "--json"]
    assert 0 < cli(*command, *options).json["auc"] < 1
    table = pd.read_csv(tmp_path / "run/answers.csv")
    assert len(table) == 32 and table["p_land"].nunique() > 2
    if "--think" in options:
        lines = (tmp_path / "run/thoughts.jsonl").read_text().splitlines()
        assert len(lines) == 64 and len({json.loads(line)["text"] for line in lines}) > 2

    [audit] = cli("verify", "run", "--model", model, "--all", "--exact", "--json").json
    assert audit["verdict"] == "exact"
    np.save(model, np.load(model) + 1)
    assert cli("verify", "run", "--model", model).code == 1


def test_its_notice_is_shown_once_for_all_wordings(model, caplog, monkeypatch):
    spec = RunSpec(RunOptions(model, phrasing="all"))
    asker = spec.asker
    monkeypatch.setattr(type(asker.backend), "notice", "Not portable.")
    record = asker.prepare(spec.grid, TruthUsed(source="builtin", name="none"))
    assert len(asker.preview(record, [Point(1, 2)])) == 10
    assert caplog.messages == ["Not portable."]
