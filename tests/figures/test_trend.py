import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from landwater import InputError, compare, plot
from landwater.base.options import CompareOptions
from landwater.figures import ranking_charts
from landwater.scoring.leaderboard import leaderboards
from landwater.scoring.trend import Trend, _parse
from landwater.workflows.compare import open_labelled
from tests.support.maps import noisy, saved
from tests.support.running import record


@pytest.mark.parametrize(
    ("label", "place"),
    [
        ("0", ("", 0)),
        ("step 20,000", ("step", 20_000)),
        ("step=2.5k", ("step", 2500)),
        ("SmolLM2 135M", ("SmolLM2", 135e6)),
        ("SmolLM2 135", ("SmolLM2", 135)),
        ("olmo-2-1b", ("olmo-2", 1e9)),
        ("bias -0.5", ("bias", -0.5)),
        ("rate 1e-4", ("rate", 1e-4)),
    ],
)
def test_a_label_ends_in_its_number(label, place):
    assert _parse(label) == place


@pytest.mark.parametrize("label", ["final", "1,5", "0,125", "step 20 000", "v1.2.3", "7B chat"])
def test_a_label_with_no_one_number_is_refused(label):
    with pytest.raises(InputError, match="end in one number"):
        _parse(label)


def test_scores_intervals_and_baselines_are_drawn_and_a_constant_is_off_the_line():
    tables = noisy(30).eval("log_odds = log_odds + 9"), noisy(30, noise=2), noisy(30, noise=0.3)
    paths = [saved(table, f"{i}.csv") for i, table in enumerate(tables)]
    runs, _ = open_labelled(paths, CompareOptions(labels=["0", "1k", "5k"]))
    [board] = leaderboards(runs)
    [axes] = ranking_charts.trend(board, Trend.of_labels(runs, "Step")).axes
    drawn = [line.get_xydata().tolist() for line in axes.lines]
    rows = {row["run"]: row for row in board.scores["runs"]}
    assert [[5000, end] for end in rows["5k"]["intervals"]["auc_weighted"]] in drawn
    wanted = [[0, np.nan], [1000, rows["1k"]["auc_weighted"]], [5000, rows["5k"]["auc_weighted"]]]
    np.testing.assert_equal([line for line in drawn if len(line) == 3], [wanted])
    latitude = board.scores["baselines"]["latitude_only"]["auc_weighted"]
    assert [[0, latitude], [1, latitude]] in drawn and axes.get_xlabel() == "Step"


def test_plot_draws_sizes_and_groups(run):
    larger = Path(shutil.copytree(run, "larger"))
    values = record(larger)
    values["model"]["files"][0]["bytes"] = 3 * 10**9
    (larger / "run.json").write_text(json.dumps(values))
    runs = [run, larger, saved(noisy(30).eval("zone = lon > 0"))]
    files = plot(runs, by="map.csv:zone", layers=["truth"], format="svg", dpi=30)
    assert {"land-water-trend.svg", "land-water-groups.svg"} <= {file.name for file in files}
    places = Trend.of_sizes(open_labelled(runs, CompareOptions())[0]).places
    assert list(places) == ["run", "larger"] and places["larger"][1] == 3


def test_each_groups_interval_is_drawn():
    path = saved(noisy(15).eval("zone = lon > 0"))
    [board] = leaderboards(open_labelled([path], CompareOptions(by="map.csv:zone"))[0])
    drawn = [list(line.get_xdata()) for line in ranking_charts.groups(board).axes[0].lines]
    for group in compare(path, by="map.csv:zone")[0]["groups"].values():
        assert group["runs"][0]["intervals"]["auc_weighted"] in drawn
