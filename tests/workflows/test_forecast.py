"""What `run --dry-run` times."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from landwater.backends.llama.context import Context
from landwater.workflows import forecast
from tests.support.running import record


@pytest.fixture
def clock(monkeypatch):
    """The dry run's clock, on which decoding a token takes a second."""
    decode, clock = Context.decode, SimpleNamespace(now=0)

    def counted(context, pieces, *more):
        clock.now += sum(map(len, pieces.values()))
        return decode(context, pieces, *more)

    monkeypatch.setattr(Context, "decode", counted)
    monkeypatch.setattr(forecast, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


@pytest.mark.parametrize("options", [[], ["--task", "continents"], ["--engine", "plain"]])
def test_a_few_tokens_give_the_whole_runs_time(cli, tiny, clock, blank_maps, options):
    command = ["run", "--model", tiny(), "--step", 45, "--threads", 1, *options]
    seconds, dry = cli(*command, "--dry-run", "--json").json["seconds"], clock.now
    cli(*command, "--force", "--out", "run").ok()
    decoded = record(Path("run"))["decoded_tokens"]
    assert dry < seconds / 2 and decoded <= seconds * 1.1 < (clock.now - dry) * 1.1


def test_thinking_is_timed_by_whole_thoughts(cli, tiny, clock):
    command = ["run", "--model", tiny(), "--think", 2, "--lanes", 2, "--dry-run", "--json"]
    assert cli(*command, "--step", 10).json["seconds"] > 20 * clock.now


def test_an_unknown_model_is_refused_before_any_slow_import():
    script = "import sys; from landwater.cli.app import main; print(main(), *sys.modules)"
    command = [sys.executable, "-c", script, "run", "--model", "nothing"]
    code, *loaded = subprocess.run(command, capture_output=True, text=True).stdout.split()
    assert code == "2" and not {"huggingface_hub", "llama_cpp", "numpy", "pandas"} & set(loaded)
