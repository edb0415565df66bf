import shutil

import pytest

from landwater.backends.llama import runner
from landwater.workflows.sweep import read_sweep
from tests.support.running import ROOT, answers, record


@pytest.fixture
def config(tiny, tmp_path):
    (tmp_path / "study").mkdir()
    shutil.copy(tiny(), tmp_path / "study/one.gguf")

    def write(models, more=""):
        text = f"models = {models}\nphrasings = ['hemisphere', 'signed']\ngrids = [{{step = 30}}]\n"
        (tmp_path / "study/sweep.toml").write_text(text + more)
        return "study/sweep.toml"

    return write


def test_a_model_loads_once_and_a_failure_stops_nothing(cli, config, stored, tmp_path, monkeypatch):
    loads, load = [], runner.load_safely
    monkeypatch.setattr(runner, "load_safely", lambda path: loads.append(path) or load(path))
    path = config(["absent.gguf", "one.gguf"])
    for _ in range(2):
        result = cli("sweep", path)
        result.refused("2 of 4 runs failed", "absent.gguf", code=1)
        assert "one-land-water-signed-30deg" in result.out and "72 shared points" in result.out
    assert len(loads) == 1 and result.err.count("nothing to ask") == 2
    assert answers(tmp_path / "runs/one-land-water-hemisphere-30deg") == answers(stored())


def test_a_dry_run_counts_and_writes_nothing(cli, config, stored, tmp_path):
    path = config(["one.gguf", "qwen3-4b"])
    here, _, away, again = cli("sweep", path, "--dry-run", "--json").json
    assert (here["points"], here["prompt_tokens"]) == (72, record(stored())["prompt_tokens"])
    assert away["estimated"] and away["download_bytes"] > 4e9 and again["download_bytes"] == 0
    assert "4.3 GB" in cli("sweep", path, "--dry-run").out
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("more", "named"), [("modles = []", "modles"), ("tasks = ['venus']", "venus")]
)
def test_a_bad_config_is_refused_before_any_run(cli, config, more, named):
    cli("sweep", config(["one.gguf"], more)).refused(named)


def test_the_shipped_sweeps_load():
    counts = {p.stem: len(read_sweep(p, {})) for p in (ROOT / "configs").glob("sweep-*.toml")}
    assert counts == {"sweep-phrasings": 5, "sweep-sizes": 6, "sweep-planets": 6}
