import shutil
from pathlib import Path

import numpy as np
import pytest

from landwater.backends.llama import runner
from landwater.base.hashing import file_sha256
from landwater.errors import LandwaterError
from landwater.models import hub
from landwater.models.catalog import HubModel, RemoteFile, catalog
from landwater.workflows.sweep_file import read_sweep
from tests.support.maps import raster
from tests.support.running import ROOT, answers, record

pytestmark = pytest.mark.usefixtures("blank_maps")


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
    monkeypatch.setattr(
        runner, "load_safely", lambda path, **k: loads.append(path) or load(path, **k)
    )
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
    ("more", "named"),
    [
        ("modles = []", "modles"),
        ("tasks = ['venus']", "venus"),
        ("readouts = ['bands']", "none of the tasks"),
        ("seed = [1, 2]", "--seed"),
        ("system = []", "empty list"),
        ("think = [8, 8]", "twice"),
        ("out = 'x'", "--out"),
        ("variants = [{ key-env = 'OPENAI_API_KEY' }]", "--key-env"),
        ("variants = ['a']", "tables"),
        ("model = 'x'", "two spellings"),
        (f"seed = {list(range(501))}", "1,002 runs"),
    ],
)
def test_a_bad_config_is_refused_before_any_run(cli, config, more, named):
    cli("sweep", config(["one.gguf"], more)).refused(named)


def test_the_shipped_sweeps_load():
    counts = {p.stem: len(read_sweep(p, {})) for p in (ROOT / "configs").glob("sweep-*.toml")}
    assert counts == {
        "sweep-sizes": 6,
        "sweep-planets": 6,
        "sweep-thinking": 4,
    }


def names(text):
    Path("sweep.toml").write_text(text)
    return [run.name for run in read_sweep(Path("sweep.toml"), {})]


def test_any_option_is_held_or_varied(cli, tiny, stored):
    shutil.copy(tiny(), "m.gguf")
    text = "models = ['m.gguf']\nstep = 30\nforce = true\nsystem = [false, 'Be brief.']"
    plain, brief = names(text)
    assert plain == "m-land-water-hemisphere-30deg" and brief.startswith(f"{plain}-system-be-brief")
    [board] = cli("sweep", "sweep.toml", "--json").json
    assert {run["run"] for run in board["runs"]} == {plain, brief}
    assert answers(Path("runs", brief)) == answers(stored(system="Be brief.")) != answers(stored())


def test_each_combination_has_its_own_folder():
    found = names("""
        models = "Qwen3-4B"
        prefill = ["A:", "a:"]
        variants = [{}, { think = 8, top-k = 5 }, { name = "base", completion = true }]
    """)
    assert len(set(found)) == 6 and found[1].startswith(
        "qwen3-4b-land-water-hemisphere-2deg-think8"
    )
    assert found[2] == f"{found[0]}-base"


def test_a_readout_applies_to_the_tasks_that_have_it():
    found = names("""
        models = ["qwen3-4b"]
        tasks = ["land-water", "moon"]
        readouts = ["bands", "number", "votes"]
    """)
    assert [name.removeprefix("qwen3-4b-").removesuffix("-hemisphere-2deg") for name in found] == [
        "land-water",
        "land-water-votes",
        "moon-bands",
        "moon-number",
        "moon-votes",
    ]


def test_models_of_one_name_get_a_folder_each(tiny):
    for folder in "ab":
        Path(folder).mkdir()
        shutil.copy(tiny(), f"{folder}/m.gguf")
    assert names("models = ['a/m.gguf', 'b/m.gguf']") == [
        "a-m-land-water-hemisphere-2deg",
        "b-m-land-water-hemisphere-2deg",
    ]


def test_files_are_found_from_the_config_and_flags_beat_it(config, tmp_path):
    (tmp_path / "study/chat.jinja").write_text("{{ messages[0].content }}")
    more = "template = 'chat.jinja'\nthreads = 3\nkernels = 'stock'"
    runs = read_sweep(Path(config(["QWEN3-4b"], more)), {"threads": 1, "kernels": "own"})
    options = runs[0].spec.options
    assert (options.template, options.threads, options.kernels) == ("study/chat.jinja", 1, "own")
    assert runs[0].name == "qwen3-4b-land-water-hemisphere-30deg"
    [first, _] = read_sweep(Path(config(["qwen3-4b"], more)), {"threads": 1})
    assert first.spec.options.kernels == "stock"


def test_an_option_must_act_in_some_run(cli, config):
    cli("sweep", config(["one.gguf"]), "--max-cost", 1).refused("--max-cost", "local model")
    assert len(read_sweep(Path(config(["one.gguf"], "seed = 3\njitter = [false, true]")), {})) == 4


@pytest.fixture
def swept(cli, tiny, monkeypatch):
    """A finished sweep of a catalog model whose weights are no longer here."""
    file = RemoteFile(name="m.gguf", sha256=file_sha256(tiny()), bytes=1)
    monkeypatch.setitem(catalog(), "gone", HubModel(repo="a/b", revision="c", files=(file,)))
    Path("sweep.toml").write_text("models = ['gone']\nstep = 30\nprefill = 'So:'\nforce = true")
    with monkeypatch.context() as patch:
        patch.setattr(hub, "download", lambda entry: [tiny()])
        cli("sweep", "sweep.toml").ok()

    def offline(entry):
        raise LandwaterError("the weights were fetched")

    monkeypatch.setattr(hub, "download", offline)
    return Path("runs/gone-land-water-hemisphere-30deg")


def test_a_new_truth_rescores_finished_runs_without_their_weights(cli, swept):
    before = answers(swept)
    land = np.zeros((180, 360), np.uint8)
    land[20:70, 180:300] = 1
    [board] = cli("sweep", "sweep.toml", "--truth", raster("mine.tif", land), "--json").json
    assert board["truth"]["name"] == record(swept)["truth"]["name"] == "mine.tif"
    assert answers(swept) == before
    cli("verify", swept).ok()


def test_a_run_with_another_prompt_is_not_taken_as_finished(cli, swept):
    cli("sweep", "sweep.toml").ok()
    Path("sweep.toml").write_text("models = ['gone']\nstep = 30")
    cli("sweep", "sweep.toml").refused("fetched", code=1)
