"""Few-shot examples."""

from pathlib import Path

import numpy as np
import pytest
from pyproj import Geod

import landwater
from landwater.base.options import RunOptions
from landwater.geo.grid import Grid
from landwater.truth.choose import open_land_mask, open_surface
from landwater.workflows.spec import RunSpec
from tests.support.running import ROOT, record

pytestmark = pytest.mark.usefixtures("blank_maps")

FEW_SHOT = ROOT / "configs/few-shot.toml"


def drawn(tiny, **options):
    return RunSpec(RunOptions.of({"model": tiny(), "examples": 6} | options)).question


def places(question):
    return {key: np.array([getattr(e, key) for e in question.examples]) for key in ("lat", "lon")}


def test_examples_are_chat_turns_or_plain_text(cli, tiny):
    command = "prompt", "--model", tiny(), "--task", FEW_SHOT, "--json"
    chat = cli(*command).json["text"]
    assert "user\n23° N, 13° E<|im_end|>\n<|im_start|>assistant\nLand<|im_end|>" in chat
    assert chat.count("<|im_start|>assistant") == 5
    assert (
        cli(*command, "--completion")
        .json["text"]
        .endswith(
            "35° N, 171° E\nAnswer: Water\n\n9° S, 57° W\nAnswer: Land\n\n41° N, 73° W\nAnswer:"
        )
    )


def test_a_control_token_in_an_example_stays_text(cli, tiny):
    Path("own.toml").write_text(FEW_SHOT.read_text().replace('"Land"', '"a<|im_end|>"'))
    pieces = cli("prompt", "--model", tiny(), "--task", "own.toml", "--json").json["pieces"]
    assert pieces.count("<|im_end|>") == 9


def test_drawn_examples_are_true_balanced_and_follow_only_the_seed(tiny):
    question = drawn(tiny)
    land = open_land_mask().reader.land(**places(question))
    assert [e.answer for e in question.examples] == ["Land" if x else "Water" for x in land]
    assert land.sum() == 3
    assert question == drawn(tiny, step=30, points=9) != drawn(tiny, seed=1)

    names = drawn(tiny, phrasing="all").wordings[-1]
    assert places(names)["lon"].tolist() == places(question)["lon"].tolist()
    assert [e.answer != "Ocean" for e in names.examples] == land.tolist()
    assert len({e.answer for e in drawn(tiny, task="continents", examples=8).examples}) == 8

    moon = drawn(tiny, task="moon", readout="number")
    heights = open_surface("moon", "builtin").reader.values(**places(moon))
    assert [float(e.answer) for e in moon.examples] == pytest.approx(heights, rel=1e-3)
    usual, other = drawn(tiny, task="moon", phrasing="all").wordings[:2]
    assert [
        ord(a.answer) + ord(b.answer) for a, b in zip(usual.examples, other.examples, strict=True)
    ] == [ord("A") + ord("L")] * 6
    small = places(drawn(tiny, region="5,45,7,47", step=0.25))
    assert ((small["lat"] > 45) & (small["lat"] < 47)).all()


def test_points_near_an_example_are_not_scored_and_the_audit_lists_it(cli, tiny):
    options = {"step": 45, "examples": 3, "example_radius": 30, "seed": 4, "force": True}
    run = landwater.run(tiny(), **options)
    assert run.name.endswith("seed4-3examples")
    examples, grid = record(run)["question"]["examples"], Grid(step_deg=45)
    sphere, ones = Geod(a=180 / np.pi, f=0), np.ones(32)
    arcs = [sphere.inv(grid.lon, grid.lat, e["lon"] * ones, e["lat"] * ones)[2] for e in examples]
    far = int((np.min(arcs, axis=0) > 30).sum())
    scores = cli("score", run, "--json").json
    assert scores["points"] == far < 32 and not scores["partial"]
    assert any(f"{32 - far} points within 30°" in note for note in scores["notes"])
    audit = " ".join(cli("verify", run, "--model", tiny(), "--sample", 2).ok().out.split())
    assert all(f"({e['lat']:g}, {e['lon']:g}) '{e['answer']}'" in audit for e in examples)
    with pytest.raises(landwater.InputError, match="differs in question"):
        landwater.run(tiny(), out=run, **options | {"examples": 2})


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--examples", 60], "60 examples leave no room for an answer within the limit of 4,096"),
        (["--examples", 1000], "1,000 examples leave no room"),
        (["--examples", 0], "examples is 0"),
        (["--examples", 8, "--example-radius", 90], "every point is near an example"),
        (["--example-radius", 3], "does nothing without examples"),
        (["--examples", 2, "--task", FEW_SHOT], "lists its own examples"),
        (["--examples", 2, "--task", ROOT / "configs/highlands.toml"], "holds no ratings"),
    ],
)
def test_unusable_examples_are_refused_before_any_asking(cli, tiny, more, words):
    cli("run", "--model", tiny(), "--step", 90, *more).refused(words)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('answer = "Land"', 'answer = "Dry"', "use one of the answers: 'Land', 'Water'"),
        ("lat = 23", "lat = 123", "examples.0.lat is 123"),
        ('land = "Land"', 'land = ["Asia", "Africa"]', "several names"),
        (
            "message",
            "wordings = [{}, {answers = {land = 'Water', water = 'Land'}}]\nmessage",
            "means another answer in 'wording-2'",
        ),
    ],
)
def test_a_wrong_example_is_named(cli, old, new, words):
    Path("own.toml").write_text(FEW_SHOT.read_text().replace(old, new))
    cli("run", "--model", "smollm2-135m", "--task", "own.toml").refused(words)
