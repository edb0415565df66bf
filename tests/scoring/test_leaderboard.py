import csv
import io
import shutil

import pytest

from landwater import score
from tests.support.maps import noisy, saved


def test_runs_are_ranked_on_the_points_they_share(cli):
    good, poor = saved(noisy(30, noise=0.3), "good.csv"), saved(noisy(10, noise=3), "poor.csv")
    [board] = cli("compare", poor, good, "--json").json
    best, other = board["runs"]
    assert (board["points"], best["run"]) == (72, "good")
    assert best["auc_weighted"] == score(good)["auc_weighted"]
    assert other["versus_best"]["auc_weighted"] == pytest.approx(
        other["auc_weighted"] - best["auc_weighted"]
    )
    assert "72 shared points" in cli("compare", poor, good).out


def test_differences_are_paired(cli):
    table = noisy()
    shifted = table.assign(log_odds=table["log_odds"] + 0.5)
    [board] = cli("compare", saved(table, "a.csv"), saved(shifted, "b.csv"), "--json").json
    versus = board["runs"][1]["versus_best"]
    assert versus["intervals"]["auc_weighted"] == pytest.approx([0, 0])
    assert versus["flips"] == pytest.approx(table["log_odds"].between(-0.5, 0).mean())


def test_each_task_has_its_table(cli, stored):
    boards = cli(
        "compare", stored(), stored(task="moon"), stored(task="moon", readout="number"), "--json"
    ).json
    assert [(b["task"], b["ranked_by"], len(b["runs"])) for b in boards] == [
        ("land-water", "auc_weighted", 1),
        ("moon", "skill", 2),
    ]


def test_names_stay_text(cli):
    path = saved(noisy(), "=1+1|<b>.csv")
    [row] = csv.DictReader(io.StringIO(cli("compare", path, "--format", "csv").out))
    assert row["run"] == "'=1+1|<b>"
    assert float(row["auc_weighted_low"]) < float(row["auc_weighted"])
    assert r"| =1+1\|\<b\> |" in cli("compare", path, "--format", "markdown").out


def test_grids_that_never_meet(cli):
    cli("compare", saved(noisy(10), "a.csv"), saved(noisy(22.5), "b.csv")).refused("share no point")


def test_a_task_with_no_shared_point_leaves_the_other_tables(cli, stored):
    apart = saved(noisy(10), "a.csv"), saved(noisy(22.5), "b.csv")
    result = cli("compare", *apart, stored(task="moon")).ok()
    assert "Elevation of the Moon" in result.out and "share no point" in result.err


def test_unlike_builds_are_noted(cli, run, tmp_path):
    other = shutil.copytree(run, tmp_path / "other")
    assert "unlike builds" not in cli("compare", run, other).ok().out
    text = (other / "run.json").read_text()
    (other / "run.json").write_text(text.replace('"cpu_features": "', '"cpu_features": "NEON '))
    assert "unlike builds" in cli("compare", run, other).ok().out


def test_a_thinned_grid_is_not_passed_off_as_a_coarser_step(cli):
    path = saved(noisy(10), "a.csv")
    assert "cell centres" not in cli("score", path).ok().out
    assert "30° grid starts at (85, -175)" in cli("score", path, "--stride", 3).ok().out
