import os
from functools import cache
from pathlib import Path

import pytest
import typer.main

from landwater.backends.hosted import pacing
from landwater.tasks.land_water.task import LandWater
from landwater.workflows import run as workflow
from tests.support.service import standing_in

_JOINED, _COMMAND = {}, cache(typer.main.get_command)
_SCORE_AND_DRAW = workflow._score_and_draw


@pytest.fixture(autouse=True)
def _no_keys_and_short_waits(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "XAI_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(pacing, "FIRST_WAIT_S", 0.002)


@pytest.fixture(autouse=True)
def _slow_steps_once(monkeypatch):
    """Reading the land key and building the CLI would take most of each test's time."""
    monkeypatch.setattr(typer.main, "get_command", _COMMAND)
    join = LandWater.join

    def remembered(task, truth, answers, options):
        if (key := answers.ids.tobytes()) not in _JOINED:
            _JOINED[key] = join(task, truth, answers, options)
        return _JOINED[key]

    monkeypatch.setattr(LandWater, "join", remembered)


@pytest.fixture
def service():
    with standing_in() as service:
        yield service


@pytest.fixture
def ask(cli, service, monkeypatch):
    """`landwater run` at the stand-in's 72 points. Only with `whole` is the slow picture drawn."""

    def call(model, *more, whole=False, out="run"):
        scoring = _SCORE_AND_DRAW if whole else lambda *_: None
        monkeypatch.setattr(workflow, "_score_and_draw", scoring)
        usual = "--base-url", service.url, "--step", 30, "--truth", "builtin", "--json"
        usual += "--concurrency", 16
        return cli("run", "--model", model, *usual, *["--out", Path(out)] * bool(out), *more)

    return call


@pytest.fixture(params=["openai:m", "anthropic:m"])
def model(request):
    return request.param
