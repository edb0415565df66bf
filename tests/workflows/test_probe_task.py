import json
import shutil
import signal
import time

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import landwater
from landwater.asking.activations import ActivationAsker, ActivationReader
from landwater.backends.choose import choose_backend
from landwater.base.settings import Compute
from landwater.geo.grid import Point
from landwater.store.read import stored_sha256
from landwater.store.record import read_record
from tests.support.running import answers, finish, record, start

RESULTS = ("predictions.csv", "scores.json", "spoken/answers.csv")


@pytest.fixture(scope="module", autouse=True)
def _quick():
    """Drawing and the control take most of a small probe's time. `plot` still really draws."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("workflows.probe_task.predicted_maps", "workflows.probe_task.layer_chart"):
            patch.setattr(f"landwater.{name}", lambda _: Figure(figsize=(1, 1)))
        patch.setattr("landwater.figures.maps.beside_truth", lambda _: Figure(figsize=(1, 1)))
        patch.setattr("landwater.probes.coordinates.KERNELS", [(2, 1)])
        yield


@pytest.fixture(scope="module")
def probed(tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("p") / "p"
    return landwater.probe(tiny(), task="land-water", step=30, force=True, threads=1, out=out)


@pytest.fixture
def folder(probed, tmp_path):
    return shutil.copytree(probed["folder"], tmp_path / "mine")


@pytest.fixture
def command(tiny):
    return ["probe", "--model", tiny(), "--force", "--threads", 1, "--step", 30, "--task"]


def test_the_command_prints_what_is_stored(cli, command, probed, folder, monkeypatch):
    monkeypatch.delattr(ActivationAsker, "take_activations")
    shutil.rmtree(folder / "activations")
    scores = cli(*command, "land-water", "--out", folder, "--json").json
    assert scores | {"folder": probed["folder"]} == probed
    assert scores == json.loads((folder / "scores.json").read_text())
    assert scores["auc_weighted_spoken"] == landwater.score(folder / "spoken")["auc_weighted"]
    gap = scores["auc_weighted"] - scores["auc_weighted_coordinates"]
    assert scores["auc_weighted_over_coordinates"] == pytest.approx(gap)
    assert [layer["layer"] for layer in scores["layers"]] == [1, 2]
    assert "not shown to add anything" in cli(*command, "land-water", "--out", folder).ok().out


def test_one_pass_gives_a_runs_answers_and_the_last_tokens_activations(probed, run, tiny):
    spoken = probed["folder"] / "spoken"
    assert answers(spoken) == answers(run)
    assert record(spoken)["decoded_tokens"] < 1.5 * record(run)["decoded_tokens"]
    backend, asked = choose_backend(str(tiny()), Compute(threads=1)), read_record(spoken)
    reader, prompter = (
        ActivationReader(backend, ["a"], bare=True),
        ActivationAsker(backend, asked).wordings[0].prompter,
    )
    lat, lon = pd.read_csv(spoken / "answers.csv").loc[17, ["lat", "lon"]]
    reader.tokens["a"] = prompter.tokens(asked.question.message_at(Point(lat, lon)))
    stored = np.load(probed["folder"] / "activations/00000.npy")
    assert np.array_equal(reader.read(["a"], "plain")[:, 0], stored[:, 17])


def test_a_killed_probe_resumes_to_the_same_bytes(cli, command, tmp_path):
    command = [*command, "land-water", "--step", 5, "--points", 260]
    process = start(*command, "--out", "killed")
    while not (tmp_path / "killed/activations/00000.npy").exists():
        assert process.poll() is None, finish(process).err
        time.sleep(0.002)
    process.send_signal(signal.SIGKILL)
    finish(process)
    assert "not finished" in cli("verify", "killed").out
    cli(*command, "--out", "killed", "--lanes", 3).ok()
    cli(*command, "--out", "whole").ok()
    for name in (*RESULTS, "activations/00000.npy", "activations/00001.npy"):
        assert (tmp_path / "killed" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


@pytest.mark.parametrize("kept", [20, None])
def test_lost_activations_and_rows_are_read_again(cli, command, probed, folder, kept):
    shutil.rmtree(folder / "activations")
    (folder / "predictions.csv").unlink()
    if kept is not None:
        lines = answers(folder / "spoken").splitlines(keepends=True)
        (folder / "spoken/answers.csv").write_bytes(b"".join(lines[: kept + 1]))
        (folder / "spoken/run.json").write_text(
            json.dumps(record(folder / "spoken") | {"sha256": {}})
        )
        for name in ("scores.json", "map.png"):
            (folder / "spoken" / name).unlink()
    cli(*command, "land-water", "--out", folder).ok()
    for name in RESULTS:
        assert (folder / name).read_bytes() == (probed["folder"] / name).read_bytes()
    cli("verify", folder).ok()


@pytest.mark.parametrize(
    ("task", "key"), [("continents", "accuracy_on_land_weighted"), ("earth", "skill")]
)
def test_classes_and_heights_are_probed_and_verified(cli, command, tiny, task, key):
    scores = cli(*command, task, "--step", 36, "--out", "p", "--json").json
    assert scores["metric"] == key and scores[f"{key}_coordinates"] > scores[f"{key}_spoken"]
    cli("verify", "p", "--model", tiny(), "--exact", "--threads", 1).ok()


def test_a_rating_is_probed_in_its_truths_unit(cli, tiny, tmp_path):
    lat, lon = np.random.default_rng(0).uniform([-80, -180], [80, 180], (40, 2)).round(1).T
    pd.DataFrame({"lat": lat, "lon": lon, "t": 30 - abs(lat) / 2}).to_csv("t.csv", index=False)
    (tmp_path / "t.toml").write_text(
        'message = "Rate the heat at {lat}, {lon}."\n[number]\nunit = "°C"\nscale = [0, 9]\n'
        '[truth]\nfile = "t.csv"\ncolumn = "t"'
    )
    command = ["probe", "--model", tiny(), "--task", "t.toml", "--force", "--out", "p", "--json"]
    scores = cli(*command).json
    assert scores["spearman_coordinates"] > 0.9 and scores["mae_coordinates"] < 3
    assert scores["mae_spoken"] is None
    (tmp_path / "t.csv").unlink()
    cli("verify", "p").ok()
    cli("probe", "--reuse", "p", "--seed", 1, "--out", "q").ok()


def test_a_fit_is_replaced_only_when_told(cli, command, folder, probed):
    same = [*command, "land-water", "--out", folder]
    cli(*same, "--seed", 1).refused("another --seed", "--overwrite")
    cli(*same, "--phrasing", "signed").refused("differs in", "phrasing")
    cli("probe", "--reuse", folder, "--seed", 1, "--out", "again").ok()
    cli("verify", "again", folder).ok()
    cli("probe", "--reuse", "again", "--overwrite").refused("does not hold all of its activations")
    scores = cli(*same, "--seed", 1, "--overwrite", "--json").json
    assert scores == json.loads((folder.parent / "again/scores.json").read_text())
    assert scores["auc_weighted"] != probed["auc_weighted"]


def test_what_cannot_be_probed_is_refused_before_asking(
    cli, command, tiny, folder, tmp_path, monkeypatch
):
    land = [*command, "land-water"]
    cli(*land, "--step", 60).refused("needs 30 points")
    cli(*land, "--step", 2, "--region=10,10,30,25").refused("truth is the same")
    cli(*land, "--mlp").refused("--mlp", "names")
    cli(*land, "--phrasing", "all").refused("one wording")
    cli("probe", "--model", "openai:x", "--task", "land-water").refused("no activations")
    cli("probe", "--model", tiny(), "--step", 10).refused("--step needs --task")
    cli("probe", "--reuse", folder, "--step", 10).refused("--step", "--reuse")
    cli("probe", "--model", tiny(), "--out", folder).refused("is a task probe")
    cli("score", folder).refused("is a task probe")
    monkeypatch.setattr("landwater.probes.task_probe.MAX_TABLE_MB", 0.001)
    cli(*land).refused("past the limit")
    assert not (tmp_path / "runs").exists()


def _forge_control(folder, values):
    """A weaker control would flatter the model."""
    table = pd.read_csv(folder / "predictions.csv").assign(coordinates_land=0.5)
    table.to_csv(folder / "predictions.csv", index=False)


def _forge_folds(folder, values):
    values["fitting"]["seed"] = 1


def _forge_layer(folder, values):
    values["fitting"]["layers"][0]["auc_weighted"] = 0.99


def _forge_activations(folder, values):
    values["reading"]["sha256"] = "0" * 64


@pytest.mark.parametrize(
    ("forge", "checks"),
    [
        (_forge_control, {"scores", "predictions"}),
        (_forge_folds, {"folds", "predictions"}),
        (_forge_layer, {"scores", "predictions"}),
        (_forge_activations, {"predictions"}),
    ],
)
def test_the_audit_finds_an_edit_even_with_new_hashes(folder, tiny, forge, checks):
    values = json.loads((path := folder / "task-probe.json").read_text())
    forge(folder, values)
    values["sha256"]["predictions.csv"] = stored_sha256(folder / "predictions.csv")
    path.write_text(json.dumps(values))
    [audit] = landwater.verify(folder, model=tiny(), threads=1)
    assert {each["check"] for each in audit["checks"] if not each["passed"]} == checks
    assert audit["verdict"] == "failed"


def test_the_audit_covers_the_spoken_answers(cli, folder, stored):
    shutil.rmtree(folder / "spoken")
    assert "spoken is missing" in cli("verify", folder).out
    shutil.copytree(stored(phrasing="signed"), folder / "spoken")
    assert "not the run that was probed" in cli("verify", folder).out


def test_plot_draws_the_probe_beside_its_control(cli, folder, tmp_path):
    cli("plot", folder, "--format", "svg").ok()
    for name in ("mine-map.svg", "mine-depth.svg"):
        drawn = (tmp_path / "figures" / name).read_text()
        assert "Coordinates alone" in drawn and "Spoken answers" in drawn
