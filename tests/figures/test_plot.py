from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from matplotlib.image import imread
from matplotlib.text import Text
from pyproj import Proj

import landwater
from landwater.base.options import ScoreOptions
from landwater.figures import charts, maps, ranking_charts, style
from landwater.figures.frames import FRAMES
from landwater.figures.style import FigureStyle
from landwater.geo.regions import GLOBE
from landwater.scoring.layers import Layer, Scale, difference
from landwater.scoring.leaderboard import leaderboards
from landwater.tasks.land_water.maps import ERRORS, LAND, WATER
from landwater.workflows.score import open_scored
from tests.support.maps import earth, noisy, saved


@pytest.mark.parametrize("projection", FRAMES)
@pytest.mark.parametrize("region", [None, "120,-60,-90,60"])
def test_a_point_is_drawn_where_it_is(projection, region):
    table = earth(30)
    path = saved(table.assign(p_land=1.0 * ((table["lat"] == -45) & (table["lon"] == -135))))
    [case] = open_scored([path], ScoreOptions(region=region))
    canvas = FigureCanvasAgg(maps.single(case, case.layers["map"], FigureStyle(projection, dpi=60)))
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1] / 255
    frame = FRAMES[projection](maps.window([case]))
    axes = next(each for each in canvas.figure.axes if each.get_aspect() == 1)

    def colour(lon, lat):
        place = frame.project(lat=np.array(lat), lon=frame.box.unwrap(lon))
        x, y = axes.transData.transform(place).astype(int)
        return to_hex(pixels[y, x])

    assert [colour(-140, -40), colour(-140, 40), colour(160, -40)] == [LAND, WATER, WATER]


def test_equal_areas_are_drawn_equal():
    frame = FRAMES["equal-area"](GLOBE)
    for south, north in [(0, 10), (40, 50), (80, 90)]:
        lat = np.linspace(south, north, 200)
        x, y = frame.project(lat=lat, lon=np.array([[20], [50]]))
        true = 30 * np.degrees(np.ptp(np.sin(np.radians(lat))))
        assert np.trapezoid(x[1] - x[0], y[0]) == pytest.approx(true, rel=1e-4)


def test_dots_are_projected():
    table = pd.DataFrame({"lat": [61.237, -7.001], "lon": [-150.5, 20.25], "p_land": [1, 0]})
    [case] = open_scored([saved(table)], ScoreOptions(weights="equal"))
    figure = maps.single(case, case.layers["map"], FigureStyle("equal-area"))
    [dots] = figure.findobj(PathCollection)
    wanted = Proj(proj="eqearth", R=180 / np.pi)(case["lon"], case["lat"])
    assert np.asarray(dots.get_offsets()) == pytest.approx(np.transpose(wanted))


def texts(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


def test_names_and_titles():
    runs = open_scored([saved(noisy(30), "_a.csv")], ScoreOptions(weights="equal"))
    assert "_a, AUC" in texts(charts.curves(runs))
    figures = maps.gallery(runs), ranking_charts.leaderboard(*leaderboards(runs))
    assert all(
        "by area" not in (own := texts(each).lower()) and "equal weights" in own for each in figures
    )
    bare = FigureStyle(no_titles=True)
    assert "_a" not in texts(maps.single(runs[0], runs[0].layers["map"], bare))
    assert "_a" in (named := texts(maps.gallery(runs, styling=bare))) and "AUC" not in named


def test_size_and_resolution_are_exact_and_no_label_runs_off(cli):
    path, label = saved(noisy(30)), "A model with a long name, asked in Spanish"
    for each in cli("plot", path, "--label", label, "--width", 3.5, "--dpi", 80).ok().out.split():
        pixels = imread(each)
        assert pixels.shape[1] == 280, each
        assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 1, each
    [made] = landwater.plot(path, layers=["log-odds"], width=4, height=3, dpi=50)
    assert (made, imread(made).shape[:2]) == (Path("figures/map-log-odds.png"), (150, 200))


def test_a_difference_is_on_the_shared_points(monkeypatch):
    drawn, one, other = {}, noisy(10), noisy(30, seed=1)
    monkeypatch.setattr(maps, "single", lambda run, layer, *_: (run, layer))
    monkeypatch.setattr(maps, "gallery", lambda *_: None)
    monkeypatch.setattr(style, "save", lambda figure, path: drawn.update({path.stem: figure}))
    paths = saved(one, "a.csv"), saved(other, "b.csv")
    landwater.plot(paths[0], reference=paths[1], layers=["log-odds"])
    run, layer = drawn["a-minus-b-log-odds"]
    both = pd.DataFrame(run.answers.where).merge(one).merge(other, on=["lat", "lon"])
    assert layer.values == pytest.approx(both["log_odds_x"] - both["log_odds_y"])
    assert run.answers.lattice.lat_step == 30 and layer.scale.low == -layer.scale.high


def test_a_difference_of_classes_says_which_is_right():
    scale = Scale.of_kinds("Class", dict.fromkeys("abc", "#000000"))
    values = [0, 0, 1, 1, np.nan], [0, 1, 0, 2, 0], [0, 0, 0, 0, 0]
    found = difference(*(Layer("", np.array(each), scale) for each in values))
    assert np.isnan(found.values[4]) and [found.scale.kinds[int(i)] for i in found.values[:4]] == [
        "Same",
        "Only the run is right",
        "Only the reference is right",
        "Different, both wrong",
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--layer", "depth"], "log-odds"),
        (["--height", 1.5, "--layer", "errors", "--width", 1.5], "raise --height"),
        (["--width", 40, "--dpi", 1200], "lower --dpi"),
        (["--reference", "map"], "no other run"),
        (["--out", "a.pdf"], "--format pdf"),
    ],
)
def test_bad_options_are_refused_before_any_figure(cli, options, words):
    cli("plot", saved(noisy(30)), *options).refused(words)
    assert not Path("figures").exists()


def test_error_kinds_add_up_to_the_scores():
    [case] = open_scored([saved(noisy())], ScoreOptions())
    counts = dict(zip(ERRORS.kinds, np.bincount(case.layers["errors"].values), strict=False))
    errors = case.scores["errors"]
    assert counts["False land, coast"] + counts["Missed land, coast"] == errors["coast"]["errors"]
    assert (
        counts["False land, open water"] + counts["Missed land, inland"]
        == errors["interior"]["errors"]
    )


@pytest.mark.parametrize(
    ("kind", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_every_land_figure_in_every_format(cli, kind, magic):
    paths = cli("plot", saved(noisy(30), r"$\bad{$.csv"), "--format", kind).ok().out.split()
    assert len(paths) == 6 and all(Path(path).read_bytes().startswith(magic) for path in paths)


def test_elevation_figures(cli, stored):
    names = {Path(path).stem for path in cli("plot", stored(task="moon")).ok().out.split()}
    assert names == {
        "run-map",
        "run-errors",
        "run-quadrants",
        "run-uncertainty",
        "run-own-range",
        "moon-gallery",
        "moon-leaderboard",
    }


def test_no_label_runs_off_the_map(run):
    pixels = imread(run / "map.png")
    assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 1


def test_a_small_png_keeps_its_colours():
    [run] = open_scored([saved(noisy(10))], ScoreOptions())
    figure = maps.single(run, run.layers["log-odds"], FigureStyle(dpi=80))
    style.save(figure, whole := Path("whole.png"))
    style.save_small(figure, small := Path("small.png"))
    error = 255 * np.abs(imread(small)[..., :3] - imread(whole)[..., :3])
    assert error.mean() < 0.5 and np.percentile(error, 99) < 5
    assert small.stat().st_size < whole.stat().st_size / 2


@pytest.mark.parametrize("projection", FRAMES)
def test_a_coast_runs_between_land_and_water(projection):
    frame, land = FRAMES[projection](GLOBE), np.zeros((6, 12), bool)
    land[:2] = True
    frame.coast(axes := FigureStyle().figure(2, 1).subplots(), land)
    _, y = frame.project(lat=np.array(30), lon=np.array(0))
    assert axes.lines[0].get_ydata() == pytest.approx(np.full(12, y))
