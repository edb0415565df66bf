"""Task files that bring their own classes and truth."""

import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from tests.support.maps import earth, raster
from tests.support.running import answers, record

ZONES = {"Tropical": (-30, 30), "Temperate": (30, 60), "Cold": (60, 90)}
POLYGONS = 'file = "zones.geojson"\ncolumn = "zone"'


def zone_at(lat):
    return next((name for name, (south, north) in ZONES.items() if south < lat < north), None)


@pytest.fixture(autouse=True)
def _truths(_temporary_folder):
    """The same zones in each form. None of them says anything south of 30° S."""
    boxes = [shapely.box(-180, south, 180, north) for south, north in ZONES.values()]
    table = {"zone": list(ZONES), "note": list("abc")}
    gpd.GeoDataFrame(table, geometry=boxes, crs=4326).to_file("zones.geojson")
    raster("zones.tif", np.repeat(np.uint8([[7], [2], [1], [1]]), 12, axis=1), west=-180, step=30)
    points = earth(30)[["lat", "lon"]]
    points.assign(Zone=points["lat"].map(zone_at)).dropna().to_csv(
        "zones.csv", sep=";", index=False
    )


def task(truth=POLYGONS, names=tuple(ZONES), more=""):
    head = f'message = "Which zone is {{lat}}, {{lon}} in?"\nanswers = {json.dumps(list(names))}'
    Path("zones.toml").write_text(f"{head}\n{more}\n" + (truth and f"[truth]\n{truth}\n"))
    return "zones.toml"


@pytest.fixture
def ask(cli, tiny):
    common = ("--model", tiny(), "--threads", 1, "--force", "--out", "run")
    return lambda file, *more: cli("run", "--task", file, *common, *more)


@pytest.mark.parametrize(
    ("truth", "grid"),
    [
        (POLYGONS, ["--step", 30]),
        (
            'file = "zones.tif"\nvalues = {Tropical = 1, Temperate = 2, Cold = [7, 8]}',
            ["--step", 30],
        ),
        ('file = "zones.csv"', []),
    ],
)
def test_each_form_of_truth_is_asked_where_it_speaks(cli, ask, truth, grid):
    assert "Temperate" in ask(task(truth), *grid).ok().out
    table, scores = pd.read_csv("run/answers.csv"), cli("score", "run", "--json").json
    assert len(table) == scores["points"] == 48 and not scores["partial"]
    assert scores["accuracy"] == pytest.approx(
        (table["answer"] == table["lat"].map(zone_at)).mean()
    )
    assert scores["baselines"]["latitude_only"]["accuracy"] == 1
    assert scores["baselines"]["commonest_class"]["accuracy"] == 0.5


def test_the_rest_of_the_world_can_be_a_class_and_the_sea_left_out(cli, ask):
    truth = POLYGONS + '\nelsewhere = "Other"\nskip = ["cold"]\nland_only = true'
    ask(task(truth, ["Tropical", "Temperate", "Other"]), "--step", 30).ok()
    land = earth(30).query("is_land and lat < 60")
    assert pd.read_csv("run/answers.csv")[["lat", "lon"]].equals(
        land[["lat", "lon"]].astype(int).reset_index(drop=True)
    )
    assert cli("score", "run", "--json").json["true_share"]["Other"] > 0


def test_a_stranger_audits_it_without_the_truths_file(cli, ask):
    ask(task(), "--step", 30).ok()
    scores = cli("score", "run", "--json").json
    Path("zones.geojson").rename("theirs.geojson")
    assert cli("score", "run", "--json").json == scores
    assert "the author's own" in cli("verify", "run").ok().out
    assert "author's file" in cli("verify", "run", "--truth", "theirs.geojson").ok().out
    carried = Path("run/truth.csv")
    carried.write_text(carried.read_text().replace("75.0,-165.0,2", "75.0,-165.0,0"))
    assert cli("verify", "run").code == 1
    Path("theirs.geojson").unlink()
    cli("score", "run").refused("truth.csv", "restore it")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"names": [*ZONES, "Desert"]}, ["no class 'Desert'", "Tropical"]),
        ({"names": ["Tropical", "Cold"]}, ["'Temperate'", "skip"]),
        ({"names": [*ZONES, "Cold"]}, ["two answers", "'Cold'"]),
        ({"names": [*ZONES, "cold"]}, ["two classes", "'cold'"]),
        ({"names": [*ZONES, "=1+1"]}, ["'=1+1'", "letter"]),
        ({"truth": POLYGONS.replace('"zone"', '"zones"')}, ["no column 'zones'", "zone, note"]),
        ({"truth": 'file = "zones.geojson"'}, ["several columns"]),
        ({"truth": 'file = "nowhere.geojson"'}, ["nowhere.geojson"]),
        ({"truth": 'column = "zone"'}, ["set file in [truth]"]),
        ({"truth": POLYGONS + '\ncolum = "zone"'}, ["colum"]),
        ({"truth": POLYGONS + '\nwater = ["Sea"]'}, ["water"]),
        ({"truth": 'file = "zones.tif"\nvalues = {Tropical = 1, Cold = 7}'}, ["no class: 2"]),
        ({"truth": ""}, ["[truth]"]),
        ({"truth": 'file = "zones.csv"\nelsewhere = "Cold"'}, ["holds points", "elsewhere"]),
    ],
)
def test_a_mistake_is_refused_before_any_asking(ask, arguments, words):
    ask(task(**arguments), "--step", 30).refused(*words)
    assert not Path("run").exists()


def test_a_grid_that_misses_a_truth_of_points_is_refused(ask):
    ask(task('file = "zones.csv"'), "--step", 20).refused("leave out --step")


def test_another_question_on_the_land_key_is_not_passed_in_silence(ask):
    message = 'message = "Desert or not at {lat}, {lon}?"'
    Path("desert.toml").write_text(f'{message}\n[answers]\nland = "Desert"\nwater = "Not"')
    assert "[truth]" in ask("desert.toml", "--step", 90).ok().err


def test_words_with_one_first_token_are_scored_whole(ask):
    message = 'message = "{lat}, {lon}?"'
    Path("dry.toml").write_text(f'{message}\n[answers]\nland = "is dry"\nwater = "is wet"')
    ask("dry.toml", "--step", 90).ok()
    assert record(Path("run"))["question"]["readout"] == "whole"
    assert pd.read_csv("run/answers.csv")["p_land"].nunique() == 8


def test_a_sweep_takes_a_task_file(cli, ask, tiny):
    ask(task(), "--step", 30).ok()
    config = f'models = ["{tiny()}"]\ntasks = ["zones.toml"]\ngrids = [{{step = 30}}]'
    Path("sweep.toml").write_text(config)
    cli("sweep", "sweep.toml", "--force", "--out", "all").ok()
    [swept] = Path("all").glob("*/run.json")
    assert answers(swept.parent) == answers(Path("run"))
