from pathlib import Path

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.image import imread

from landwater.base.options import ScoreOptions
from landwater.figures import maps
from landwater.tasks.land_water_maps import ERRORS, LAND, WATER
from landwater.workflows.score import open_scored
from tests.support.maps import earth, noisy, saved


def test_a_point_is_drawn_where_it_is():
    table = earth(30)
    [case] = open_scored(
        [saved(table.assign(p_land=1.0 * ((table["lat"] == -45) & (table["lon"] == -135))))],
        ScoreOptions(),
    )
    canvas = FigureCanvasAgg(maps.single(case, case.layers["map"]))
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1] / 255

    def colour(lon, lat):
        x, y = canvas.figure.axes[0].transData.transform((lon, lat)).astype(int)
        return to_hex(pixels[y, x])

    assert [colour(-135, -45), colour(-135, 45), colour(135, -45)] == [
        LAND,
        WATER,
        WATER,
    ]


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
