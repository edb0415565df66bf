"""A task file's `[number]`, and the Earth's relief."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from scipy.stats import spearmanr

import landwater
from landwater.base.options import ScoreOptions
from landwater.errors import InputError
from landwater.figures import maps
from landwater.geo.grid import Point
from landwater.geo.regions import GLOBE
from landwater.questions.units import same_unit
from landwater.readouts import readout_of
from landwater.readouts.base import Reply
from landwater.readouts.number import parse_number
from landwater.readouts.written_number import whole_number
from landwater.scoring.bootstrap import Tiles
from landwater.tasks.choose import choose_task
from landwater.truth.numbers import open_numbers
from landwater.workflows.score import open_one
from tests.support.maps import earth, raster, saved
from tests.support.running import ROOT

WARMTH = np.random.default_rng(0).uniform(-20, 30, (6, 12))  # On the 30° grid.
FORMS = {"bands": "edges = [-30, -2.5, 0, 12.5, 40]", "number": "", "rating": "scale = [0, 9]"}


def warmth(path="warmth.tif", values=WARMTH, unit="degC", **place):
    path = raster(path, values, **{"west": -180} | place)
    with rasterio.open(path, "r+") as file:
        file.units = (unit,)
    return path


def task(number="", truth='file = "warmth.tif"', path="warmth.toml", unit="°C"):
    bands = " {bands}" * ("edges" in number)
    text = f'message = "How warm is {{lat}}, {{lon}}?{bands}"\n[number]\nunit = "{unit}"\n'
    Path(path).write_text(f"{text}{number}\n[truth]\n{truth}\n", encoding="utf-8")
    return Path(path)


def read(path, possible=None, column=None):
    return open_numbers(Path(path), world="earth", possible=possible, column=column, layer=None)


@pytest.fixture(scope="module")
def runs(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("numbers")
    warmth(folder / "warmth.tif")
    options = {"step": 30, "force": True, "threads": 1}
    return {
        name: landwater.run(
            tiny(), task=task(keys, path=folder / f"{name}.toml"), out=folder / name, **options
        )
        for name, keys in FORMS.items()
    }


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_scored_verified_and_exported(cli, runs, form):
    run = runs[form]
    table, scores = pd.read_csv(run / "answers.csv"), landwater.score(run)
    said, true = table.iloc[:, 2], WARMTH.ravel()
    assert (scores["readout"], scores["unit"]) == (form, "°C")
    if said.nunique() > 1:
        assert scores["spearman"] == pytest.approx(spearmanr(said, true).statistic)
    assert scores["mae"] == (
        None if form == "rating" else pytest.approx((said - true).abs().mean())
    )
    latitude = scores["baselines"]["latitude_only"]
    low, high = latitude["intervals"]["spearman"]
    assert low < latitude["spearman"] < high
    cli("verify", run).ok()
    cli("export", run, "--out", "map.nc").ok()
    with xr.open_dataset("map.nc") as exported:
        assert exported["estimate"].to_numpy().ravel() == pytest.approx(said.to_numpy())
        assert exported["estimate"].units == ("1" if form == "rating" else "°C")
    again = landwater.score(run / "answers.csv", task=run.with_suffix(".toml"))
    for key in ("spearman", "mae", "crps", "readout"):
        assert again[key] == pytest.approx(scores[key])


def test_a_rating_is_the_expected_value(runs):
    table = pd.read_csv(runs["rating"] / "answers.csv")
    p = np.exp(table[[f"logp_{digit}" for digit in range(10)]].to_numpy())
    assert table["estimate"].to_numpy() == pytest.approx(p @ np.arange(10) / p.sum(axis=1))


def test_all_forms_rank_together_but_a_rating_keeps_its_own_scale(cli, runs):
    [board] = cli("compare", *runs.values(), "--reference", runs["bands"], "--json").json
    rows = {row["run"]: row for row in board["runs"]}
    assert board["ranked_by"] == "spearman" and set(rows) == set(FORMS)
    assert rows["rating"]["versus_reference"]["mean_change"] is None
    assert rows["number"]["versus_reference"]["mean_change"] > 0
    cli("report", *runs.values(), "--out", "page.html").ok()
    assert "Spearman" in Path("page.html").read_text(encoding="utf-8")
    cli("plot", runs["rating"], "--reference", runs["bands"]).refused("no difference")


@pytest.mark.parametrize(
    ("number", "truth", "options", "words"),
    [
        ("", {"unit": "K"}, [], ["'K'", "'°C'"]),
        (
            "",
            {"west": 0, "north": 60, "step": 5},
            ["--region", "Australia"],
            ["no data", "0,30,60,60"],
        ),
        (FORMS["bands"], {"unit": "", "values": WARMTH + 273}, [], ["outside the bands"]),
        ("range = [-90, 60]", {"unit": "", "values": WARMTH + 273}, [], ["range", "unit"]),
        ("", {"values": np.where(WARMTH > 20, -9999, WARMTH)}, [], ["-9999", "range"]),
        ("scale = 9", {}, [], ["scale = [0, 9]"]),
        ("edges = [0, 2, 1]", {}, [], ["must rise"]),
        ("edges = [0, 1, 2]\nscale = [0, 9]", {}, [], ["keep one"]),
        ('world = "venus"', {}, [], ["venus", "mars"]),
    ],
)
def test_a_mistake_is_refused_before_any_asking(cli, tiny, number, truth, options, words):
    warmth(**truth)
    command = ["run", "--model", tiny(), "--task", task(number), "--step", 10, "--out", "run"]
    cli(*command, *options).refused(*words)
    assert not Path("run/answers.csv").exists()


def test_a_regional_raster_is_interpolated_up_to_its_edges_and_gaps():
    values = np.array([[0, 10, 20], [40, 50, -9999]], np.int16)
    truth = read(warmth(values=values, west=170, north=20, step=10), possible=(0, 100))
    places = {
        (15, 171): 0,
        (15, -180): 5,
        (10, 175): 20,
        (19, -161): 20,
        (5, -171): 50,  # Beside the gap.
        (5, -165): np.nan,
        (15, 169): np.nan,
        (21, 175): np.nan,
    }
    lat, lon = np.array(list(places), float).T
    assert truth.values(lat=lat, lon=lon) == pytest.approx(list(places.values()), nan_ok=True)


def test_a_truth_of_points_is_asked_there_and_verifies_without_its_file(cli, tiny):
    rows = "Name;Latitude;Longitude;Rain\nA;10,5;20;1,5\nB;-30;40;\nC;50;-60;−2\nD;0;0;7\n"
    Path("rain.csv").write_text(rows, encoding="utf-8")
    question = task(FORMS["rating"], 'file = "rain.csv"')
    run = landwater.run(tiny(), task=question, out="run", force=True, threads=1)
    assert pd.read_csv(run / "truth.csv")["truth"].tolist() == [1.5, -2, 7]
    Path("rain.csv").unlink()
    cli("verify", run).ok()


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ('lat,lon,n\n1,2,"1,250"', "thousands or decimals"),
        ("lat,lon,n\n1,2,3\n1,2,4", "different values"),
        ("lat,lon,n\n1,2,3\n2,2,wet", "line 3: n 'wet' is not a number"),
        ("lat;lon;n\n1,5;2;1.250", "thousands or decimals"),
        ("lat,lon,id,n\n1,2,3,4", "set column"),
    ],
)
def test_unclear_points_are_refused(rows, words):
    Path("points.csv").write_text(rows)
    with pytest.raises(InputError, match=words):
        read("points.csv")


def test_units_match_in_any_spelling_and_in_no_other_size():
    groups = [
        ["°C", "degC", "degrees Celsius", "deg_C", "℃", "ºC"],
        ["K", "Kelvin"],
        ["mm/year", "mm yr-1", "millimetres per year", "mm yr**-1"],
        ["mm/day"],
        ["mm"],
        ["0.1 mm"],
        ["people/km²", "persons per square kilometre", "people km^-2"],
        ["people"],
        ["", "1"],
    ]
    for one in groups:
        for other in groups:
            assert {same_unit(a, b) for a in one for b in other} == {one is other}


def test_a_written_number_may_be_large_small_or_have_its_unit():
    replies = ["-3.5 °C", "**12 degrees Celsius.**", "70 °F", "12 m", "12,5", "10 to 12"]
    assert [whole_number(reply, "°C") for reply in replies] == ["-3.5", "12", *[None] * 4]
    assert parse_number("12,500,000") == 12_500_000
    readout = readout_of(choose_task(str(task()), readout="written-number").question)
    texts = [["0.00004"], ["12,000,000,001", "1", "0"]]
    rows = pd.DataFrame(readout.rows([[Reply(text=text) for text in each] for each in texts]))
    assert rows["estimate"].tolist() == pytest.approx([4e-5, 4e9])
    assert not any(fault.rows.any() for fault in readout.faults(rows, ()))


def test_a_reply_with_decimals_is_no_vote_for_a_rating():
    readout = readout_of(choose_task(str(task("scale = [1, 10]")), readout="votes").question)
    [row] = readout.rows([[Reply(text=text) for text in ("1.0", "4", "6.")]])
    assert (row["estimate"], row["no_vote"]) == (5, 1)


def test_bands_are_listed_as_written():
    question = choose_task(str(task(FORMS["bands"]))).question
    assert "A: -30 to -2.5\nB: -2.5 to 0\n" in question.message_at(Point(lat=0, lon=0))


def test_each_draw_of_spearman_is_that_of_its_resampled_points():
    table, rng = earth(15), np.random.default_rng(0)
    x = rng.integers(5, size=len(table))
    y = x + rng.integers(20, size=len(table))
    tiles = Tiles(lat=table["lat"].to_numpy(), lon=table["lon"].to_numpy())
    copies = np.array([tiles.total(point) for point in np.eye(len(table))], int).T
    expected = [spearmanr(x.repeat(n), y.repeat(n)).statistic for n in copies[::100]]
    assert tiles.spearman(x, y)[::100] == pytest.approx(expected)


def test_the_earth_has_its_relief_and_a_coastline(stored):
    run = open_one(stored(task="earth", truth=None), ScoreOptions())
    tibet, pacific = run.truth.reader.values(lat=np.array([33, 30]), lon=np.array([88, -160]))
    assert 4500 < tibet < 5500 and -6000 < pacific < -5000
    assert np.mean((run["truth_m"] > 0) == earth(30)["is_land"]) > 0.9
    assert 0.3 < maps.land_image(run, GLOBE).mean() < 0.36


def test_the_example_rates_the_land_alone():
    answers = saved(
        earth(10)[["lat", "lon"]].assign(estimate=lambda table: -table["lat"] // 20 + 5)
    )
    scores = landwater.score(answers, task=ROOT / "configs/highlands.toml")
    assert scores["points"] == earth(10)["is_land"].sum() and scores["spearman"] > 0
