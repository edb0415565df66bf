"""`run --layers` and `run --experts`, from asking to the audit."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import landwater
from landwater.asking.inside import InsideReader
from landwater.asking.prompts import Prompter
from landwater.backends.llama.model import Model
from landwater.base.hashing import file_sha256
from landwater.geo.grid import Point
from landwater.store.record import read_record
from tests.support.running import answers, finish, record, start, wait_for_rows

ARRAYS = ("layers.npy", "experts.npy")
QUICK = {"step": 30, "truth": "builtin", "force": True, "threads": 1}
FLAGS = ("--step", 30, "--truth", "builtin", "--force", "--threads", 1)


@pytest.fixture
def copy(inside_run, tmp_path):
    return Path(shutil.copytree(inside_run, tmp_path / "run"))


@pytest.fixture
def ask(tiny, monkeypatch):
    """Runs a tiny model, and skips the scores and pictures."""
    monkeypatch.setattr("landwater.workflows.run._score_and_draw", lambda *_: None)
    return lambda out, arch="gpt-oss", **more: landwater.run(tiny(arch), out=out, **QUICK | more)


def files(run):
    return [(run / name).read_bytes() for name in ("answers.csv", *ARRAYS)]


def edit(run, name, change):
    """Change an array and its recorded hash, as a forger would."""
    change(values := np.load(run / name))
    np.save(run / name, values)
    values = record(run)
    values["sha256"][name] = file_sha256(run / name, afresh=True)
    (run / "run.json").write_text(json.dumps(values))


def test_the_last_layer_is_the_answer_and_looking_changes_nothing(inside_run, ask):
    assert answers(inside_run) == answers(plain := ask("plain"))
    assert record(inside_run)["prompt_tokens"] == record(plain)["prompt_tokens"]
    scores = json.loads((inside_run / "scores.json").read_text())
    first, last = scores["layers"]
    assert (first["layer"], last.pop("layer")) == (1, 2) and first["auc"] != last["auc"]
    assert last == {key: scores[key] for key in last}
    assert {"depth.png", "layers.png", "experts.png", *ARRAYS} < set(record(inside_run)["sha256"])


def test_the_arrays_have_the_same_bits_on_every_cpu(inside_run):
    assert [file_sha256(inside_run / name)[:12] for name in ARRAYS] == [
        "8e87d190d878",
        "b2488c51647b",
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"arch": "gemma4", "task": "continents"},  # Answers of many tokens.
        {"task": "moon", "kernels": "stock"},
        {"think": 3},
        {"arch": "qwen35", "task": "continents", "experts": False},
        {"think": 2, "samples": 2, "experts": False},
        {"readout": "votes", "layers": False},
    ],
)
def test_both_engines_read_the_same_and_the_scores_follow(ask, options):
    options = {"layers": True, "experts": True, "step": 90} | options
    shared, plain = ask("shared", lanes=3, **options), ask("plain", engine="plain", **options)
    assert record(shared)["self_check"]["passed"]
    for name in read_record(shared).arrays:
        assert np.load(shared / name) == pytest.approx(np.load(plain / name), abs=1e-4)
    if options["layers"]:
        scores = landwater.score(shared)
        assert ("experts" in scores) == options["experts"]
        last = scores["layers"][-1]
        assert (
            last.pop("layer") == 2 and last.pop("intervals").items() <= scores["intervals"].items()
        )
        assert last.items() <= scores.items()


def test_an_earlier_layer_answers_as_the_model_cut_off_there_would(tiny, ask, tmp_path):
    import gguf

    run = ask("whole", "llama", task="continents", layers=True, step=90)
    reader, writer = gguf.GGUFReader(tiny("llama")), gguf.GGUFWriter("cut.gguf", "llama")
    for name, field in reader.fields.items():
        if not name.startswith(("GGUF.", "general.")):
            value = 1 if name == "llama.block_count" else field.contents()
            writer.add_key_value(name, value, *field.types[:2])
    for tensor in (each for each in reader.tensors if not each.name.startswith("blk.1.")):
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    cut = landwater.run("cut.gguf", task="continents", out="cut", **QUICK | {"step": 90})
    expected = pd.read_csv(cut / "answers.csv").filter(like="logp_").to_numpy()
    assert np.ptp(np.load(run / "layers.npy")[:, 0] - expected, axis=1).max() < 1e-5


@pytest.mark.parametrize(
    ("wording", "point", "ending"),
    [
        ({}, Point(41, -73), "41° N, 73° W"),
        ({}, Point(5, 0), "5° N, 0°"),
        ({"message": "{lon} and {lat}. Is it 5° N?"}, Point(5, 7), "user\n7° E and 5° N"),
        ({"message": "{lat} {lon}。", "coordinates": "signed"}, Point(1, -7.25), "1 -7.25"),
        ({"compass": ("Nord", "Süd", "Ost", "West")}, Point(1, 2), "2° Ost"),
    ],
)
def test_experts_are_read_at_the_coordinates_last_token(inside_run, tiny, wording, point, ending):
    stored, model = read_record(inside_run), Model(tiny("gpt-oss"), weights=False)
    question = stored.question.model_copy(update=wording)
    prompter = Prompter(model, stored.prompt.options)
    reader = InsideReader(prompter, stored.model_copy(update={"question": question}))
    tokens = reader.up_to_coordinate(prompter.tokens(question.message_at(point)))
    assert model.text(tokens).endswith(ending)


def test_a_killed_run_resumes_to_the_same_bytes(tiny, ask):
    flags = (*FLAGS, "--step", 15, "--lanes", 1, "--layers", "--experts", "--out", "killed")
    process = start("run", "--model", tiny("gpt-oss"), *flags)
    wait_for_rows(Path("killed"), process)
    process.kill()
    finish(process)
    assert len(answers(Path("killed")).splitlines()) < 289
    layers = np.load("killed/layers.npy", mmap_mode="r+")  # A power cut can lose a written entry.
    layers.view(np.int64)[np.isfinite(layers).all(axis=(1, 2)).argmax(), 0, 1] = -1
    layers.flush()
    options = {"layers": True, "experts": True, "step": 15}
    assert files(ask("killed", **options)) == files(ask("whole", **options))


def test_reuse_takes_the_arrays_too(inside_run, ask):
    options = {"layers": True, "experts": True}
    part = ask("part", stride=2, **options)
    assert files(ask("rest", reuse=part, **options)) == files(inside_run)


def test_the_audit_checks_the_arrays(copy, tiny, cli):
    def failed():
        [result] = landwater.verify(copy, model=tiny("gpt-oss"), all=True, threads=1)
        return {each["check"]: each["detail"] for each in result["checks"] if not each["passed"]}

    def nudge(values):
        values[5, 0, 0] += 1e-12

    def swap(values):
        values[7, 0, 1] = values[7, 0, 1, ::-1].copy()

    assert failed() == {}
    edit(copy, "layers.npy", nudge)
    edit(copy, "experts.npy", swap)
    detail = failed()["answers"]
    assert all(f"1 disagree in {name}" in detail for name in ARRAYS)
    edit(copy, "experts.npy", lambda values: values.fill(1))
    assert "no router could make" in cli("verify", copy).out
    edit(copy, "layers.npy", lambda values: values.fill(-2))
    assert "is not the run's answer" in cli("verify", copy).out


def test_a_damaged_array_is_named_and_left_alone(copy, tiny, cli):
    (copy / "layers.npy").write_bytes(cut := (copy / "layers.npy").read_bytes()[:-9])
    cli("score", copy).refused("layers.npy is missing or damaged")
    again = ("run", "--model", tiny("gpt-oss"), *FLAGS, "--out", copy)
    cli(*again, "--layers", "--experts").refused("layers.npy has changed")
    cli(*again).refused("differs in --layers, --experts")
    assert (copy / "layers.npy").read_bytes() == cut


def test_both_are_exported_and_shown(inside_run, cli):
    cli("export", inside_run, "--out", "run.nc").ok()
    data = xr.open_dataset("run.nc", engine="h5netcdf")
    assert np.array_equal(data["log_odds_by_layer"].sel(layer=2), data["log_odds"])
    at_point = data["experts_at_answer"].sel(lat=75, lon=-135)
    assert at_point.dims == ("router", "rank")
    assert np.array_equal(at_point, np.load(inside_run / "experts.npy")[1, 1])
    south = landwater.open_run(inside_run).sel(lat=slice(0, -90))
    scores = landwater.score(south)
    assert scores["layers"][-1]["auc"] == scores["auc"] and scores["experts"]["points"] == 36
    text = cli("score", inside_run).ok().out
    assert "as each layer would give it" in text and "Digits and letters" in text


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--experts"], "is a dense model"),
        (["--layers", "--readout", "votes"], "fixed answers"),
        (["--layers", "--phrasing", "all"], "reads one wording"),
        (["--experts", "--think", 5, "--samples", 2], "drop --samples"),
        (["--layers", "--model", "openai:gpt-4o"], "needs the weights"),
    ],
)
def test_what_cannot_be_read_is_refused(tiny, cli, flags, words):
    cli("run", "--model", tiny(), *FLAGS, "--out", "run", *flags).refused(words)
    assert not Path("run").exists()


def test_an_unknown_head_is_refused(tiny, cli, monkeypatch):
    monkeypatch.setattr("landwater.backends.llama.head._BY_ROW", ())
    cli("run", "--model", tiny(), *FLAGS, "--layers").refused("cannot read the layers", "(llama)")
