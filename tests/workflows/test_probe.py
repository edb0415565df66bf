import json
import shutil

import pandas as pd
import pytest
from matplotlib.figure import Figure

import landwater
from landwater.asking.activations import ActivationReader
from landwater.probes.places import BUILTIN
from landwater.store.read import stored_sha256
from tests.support.running import ROOT


@pytest.fixture(scope="module", autouse=True)
def _quick():
    """Drawing and resampling take most of a small probe's time. `plot` still really draws."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("landwater.probes.scores.RESAMPLES", 20)
        for name in ("predicted_map", "depth_chart"):
            patch.setattr(f"landwater.workflows.probe.{name}", lambda _: Figure(figsize=(1, 1)))
        yield


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    table = pd.read_csv(BUILTIN, keep_default_na=False)[::20].copy()
    table.iloc[:2, 0] = ["=1+1", "'s-Gravenhage"]
    table.to_csv(path := tmp_path_factory.mktemp("places") / "towns.csv", index=False)
    return path


@pytest.fixture(scope="module")
def probed(tiny, places, tmp_path_factory):
    return landwater.probe(tiny(), places=places, out=tmp_path_factory.mktemp("p") / "p", threads=1)


@pytest.fixture
def folder(probed, tmp_path):
    return shutil.copytree(probed["folder"], tmp_path / "mine")


def test_the_command_prints_what_is_stored(cli, probed, folder, tiny, places, monkeypatch):
    monkeypatch.delattr(ActivationReader, "__init__")
    command = ["probe", "--model", tiny(), "--places", places, "--out", folder]
    found = cli(*command, "--json").json
    assert found | {"folder": probed["folder"]} == probed
    assert found == json.loads((folder / "scores.json").read_text())
    assert {"best_layer", "r2", "median_km", "r2_spelling", "r2_shuffled"} < set(found)
    assert (found["places"], len(found["layers"])) == (368, 2)
    assert f"adds {found['r2'] - found['r2_spelling']:z.3f} of R² to" in cli(*command).ok().out
    assert "\n'=1+1," in (folder / "predictions.csv").read_text()


def test_an_interrupted_probe_resumes(cli, probed, tiny, places, tmp_path, monkeypatch):
    sizes, read = [], ActivationReader.read

    def interrupted(self, texts, *engine):
        if engine:  # The reader's check of itself.
            return read(self, texts, *engine)
        sizes.append(len(texts))
        if len(sizes) == 2:
            raise KeyboardInterrupt
        return read(self, texts)

    monkeypatch.setattr(ActivationReader, "read", interrupted)
    command = ["probe", "--model", tiny(), "--places", places, "--threads", 1]
    assert cli(*command).code == 130
    [folder] = (tmp_path / "runs").iterdir()
    assert "not finished" in cli("verify", folder).out
    cli(*command, "--lanes", 5).ok()
    assert sizes[0] == 256 and sizes[2:] == [sizes[1]]
    for name in ("predictions.csv", "scores.json"):
        assert (folder / name).read_bytes() == (probed["folder"] / name).read_bytes()


def test_refitting_needs_no_model(cli, folder, monkeypatch):
    monkeypatch.delattr("landwater.workflows.probe.describe_weights")
    options = ["--hold-out", "countries", "--target", "sphere", "--mlp", "--out", "again"]
    assert "r2_mlp" in cli("probe", "--reuse", folder, *options, "--json").json
    table = pd.read_csv("again/predictions.csv")
    assert (table["split"] == "test").groupby(table["country"]).nunique().max() == 1
    cli("verify", "again", folder).ok()
    cli("probe", "--reuse", "again").refused("does not hold all of its activations")


def test_a_folder_is_never_mixed_with_other_work(cli, folder, tiny, places, run):
    same = ["probe", "--model", tiny(), "--places", places]
    cli(*same, "--prompt", "", "--out", folder).refused("differs in its prompt", "--out")
    cli("probe", "--model", tiny(seed=1), "--reuse", folder).refused("differs in its model")
    cli(*same, "--out", run).refused("is a run")
    cli("run", "--model", tiny(), "--out", folder).refused("is a probe")
    cli("score", folder).refused("is a probe")
    cli("probe").refused("--model")
    cli(*same, "--prompt", "Where is {name}?").refused("follows the prompt")
    cli("verify", folder).ok()


def test_a_fit_is_replaced_only_when_told(cli, folder, tiny, places):
    before = (folder / "predictions.csv").read_bytes()
    same = ["probe", "--model", tiny(), "--places", places, "--out", folder]
    cli(*same, "--seed", 1).refused("another --seed", "--overwrite")
    cli("probe", "--reuse", folder, "--mlp").refused("another --mlp")
    (folder / "map.png").write_text("mine")
    cli(*same).refused("edited map.png")
    (folder / "map.png").unlink()
    cli(*same).ok()
    assert (folder / "predictions.csv").read_bytes() == before
    cli("verify", folder).ok()


@pytest.mark.parametrize("name", ["00000.npy", "places.csv", "names.json"])
def test_other_activations_are_left_alone(cli, tiny, places, tmp_path, name):
    (mine := tmp_path / "out/activations" / name).parent.mkdir(parents=True)
    mine.write_text("mine")
    cli("probe", "--model", tiny(), "--places", places, "--out", "out").refused("activations")
    assert mine.read_text() == "mine"


def test_options_that_do_nothing_for_a_probe_are_refused(cli, folder):
    cli("probe", "--reuse", folder, "--lanes", 2).refused("--lanes", "--reuse")
    cli("plot", folder, "--region", "Africa").refused("--region", "probes")
    cli("verify", folder, "--truth", "builtin").refused("--truth", "probes")


def test_probes_may_lie_among_runs(cli, folder, run, tmp_path):
    (runs := tmp_path / "runs").mkdir()
    (runs / "README.md").write_text("# Runs")
    folder, run = folder.rename(runs / "probe"), run.rename(runs / "run")
    assert len(cli("quadrants", "--json").json) == 1
    for command in ("compare", "report"):
        assert "holds no answers" in cli(command, *runs.iterdir()).ok().err
        cli(command, folder).refused("is a probe")
    cli("export", folder).refused("is a probe")
    cli("verify", run, folder).ok()


def test_a_config_gives_options_and_flags_beat_it(cli, probed, folder, tiny, places, tmp_path):
    (home := tmp_path / "configs").mkdir()
    shutil.copy(places, home)
    (config := home / "p.toml").write_text(
        f"model = '{tiny()}'\nplaces = 'towns.csv'\nout = '../mine'\ntarget = 'sphere'\nseed = 1"
    )
    cli("probe", "--config", config, "--seed", 2, "--overwrite").ok()
    method = json.loads((folder / "probe.json").read_text())["fitting"]["method"]
    assert (method["target"], method["seed"]) == ("sphere", 2)
    flags = ["--seed", 0, "--target", "degrees", "--overwrite", "--json"]
    assert cli("probe", "--config", config, *flags).json | {"folder": probed["folder"]} == probed
    config.write_text("overwrite = true")
    cli("probe", "--config", config).refused("--overwrite")
    config.write_text("modle = 'x'")
    cli("probe", "--config", config).refused("p.toml: unknown key 'modle'")


def test_the_audit_with_the_model_repeats_the_probe(cli, folder, tiny):
    shutil.rmtree(folder / "activations")
    command = ["verify", folder, "--threads", 1, "--model"]
    assert "passed, exact" in cli(*command, tiny(), "--exact").ok().out
    assert "FAIL weights" in cli(*command, tiny(seed=1)).out
    record = json.loads((folder / "probe.json").read_text())
    record["inputs"]["prompt"] = ""
    (folder / "probe.json").write_text(json.dumps(record))
    assert "FAIL predictions: read again, the activations" in cli(*command, tiny()).out


def _moved(table):
    return table.assign(predicted_lat=table["lat"].where(table["split"] == "test"))


def _swapped(table):
    table.loc[table.index[table["split"] == "train"][0], "split"] = "unused"
    return table


@pytest.mark.parametrize(
    ("name", "forge", "check"),
    [
        ("predictions.csv", _moved, "scores"),
        ("predictions.csv", _swapped, "split"),
        ("predictions.csv", lambda table: table.replace("'s-Gravenhage", "Paris"), "places"),
    ],
)
def test_the_audit_finds_an_edit_even_with_new_hashes(cli, folder, name, forge, check):
    def failed():
        [found] = json.loads(cli("verify", folder, "--json").out)
        return {each["check"] for each in found["checks"] if not each["passed"]}

    shutil.rmtree(folder / "activations")
    forge(pd.read_csv(folder / name)).to_csv(folder / name, index=False)
    assert {"hashes", check} <= failed()
    record = json.loads((folder / "probe.json").read_text())
    record["sha256"][name] = stored_sha256(folder / name)
    (folder / "probe.json").write_text(json.dumps(record))
    assert check in (left := failed()) and "hashes" not in left


def test_several_probes_share_one_chart(cli, folder, tmp_path):
    shutil.rmtree(folder / "activations")
    committed = ROOT / "runs/smollm2-135m-probe"
    cli("plot", folder, committed, "--format", "svg").ok()
    drawn = {path.name: path.read_text() for path in (tmp_path / "figures").iterdir()}
    assert set(drawn) == {
        "mine-map.svg",
        "smollm2-135m-probe-map.svg",
        "probes-depth.svg",
        "probes-overview.svg",
    }
    assert all(word in drawn["probes-depth.svg"] for word in ("mine:", "135m-probe:", "Not tested"))
    assert "South America" in drawn["mine-map.svg"]


def test_edited_activations_are_not_fitted(cli, folder):
    block = folder / "activations/00000.npy"
    block.write_bytes(block.read_bytes()[:-4] + bytes(4))
    cli("probe", "--reuse", folder, "--out", "again").refused("activations has changed")
