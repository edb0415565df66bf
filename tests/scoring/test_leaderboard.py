import json
import shutil

import numpy as np
import pandas as pd
import pytest

from landwater import score
from tests.support.maps import earth, noisy, saved


def test_runs_are_ranked_on_the_points_they_share(cli):
    good, poor = saved(noisy(30, noise=0.3), "good.csv"), saved(noisy(10, noise=3), "poor.csv")
    [board] = cli("compare", poor, good, "--json").json
    best, other = board["runs"]
    assert (board["points"], best["run"]) == (72, "good")
    assert best["auc_weighted"] == score(good)["auc_weighted"]
    assert other["versus_best"]["auc_weighted"] == pytest.approx(
        other["auc_weighted"] - best["auc_weighted"]
    )
    assert "on these only" in board["notes"][0] and board["notes"][0].endswith(": poor.")


def test_differences_are_paired(cli):
    table = noisy()
    shifted = table.assign(log_odds=table["log_odds"] + 0.5)
    [board] = cli("compare", saved(table, "a.csv"), saved(shifted, "b.csv"), "--json").json
    versus = board["runs"][1]["versus_best"]
    assert versus["intervals"]["auc_weighted"] == pytest.approx([0, 0])
    assert versus["flips"] == pytest.approx(table["log_odds"].between(-0.5, 0).mean())


def by_latitude():
    """The answers of the latitude baseline."""
    return earth(10).assign(
        p_land=lambda t: t["lat"].map(earth(2).groupby("lat")["is_land"].mean())
    )


def test_differences_from_a_baseline_are_paired(cli):
    [board] = cli("compare", saved(by_latitude()), "--json").json
    gaps, own = board["runs"][0]["versus_baselines"], board["baselines"]["latitude_only"]
    assert gaps["latitude_only"]["intervals"]["auc_weighted"] == [0, 0]
    assert np.ptp(own["intervals"]["auc_weighted"]) > 0.1
    assert gaps["always_water"]["auc_weighted"] == pytest.approx(own["auc_weighted"] - 0.5)


@pytest.mark.parametrize(
    ("step", "noise", "words"),
    [
        (10, 0.3, "map beats every baseline in AUC, on the 648 points compared: 0.99"),
        (10, 0.9, "map is not clearly better than the baselines"),
        (10, 30, "map does not beat the baselines"),
        (180, 0.3, "AUC is undefined"),
    ],
)
def test_the_verdict_follows_the_interval(cli, step, noise, words):
    [board] = cli("compare", saved(noisy(step, noise=noise)), "--json").json
    assert words in board["verdict"] and ("for Latitude only" in board["verdict"]) == (step == 10)


def test_no_win_is_claimed_without_an_interval(cli):
    [board] = cli("compare", saved(noisy(noise=0.1)), "--region=0,30,60,60", "--json").json
    assert "beats every" in board["verdict"] and board["region"]
    [board] = cli("compare", saved(noisy(noise=0.1)), "--region=-30,10,-10,40", "--json").json
    assert "not clearly" in board["verdict"] and "too few points" in board["verdict"]


def test_each_task_has_its_table(cli, stored):
    runs = stored(), stored(task="moon"), stored(task="moon", readout="number")
    boards = cli("compare", *runs, stored(task="continents"), "--json").json
    assert [(b["task"], b["ranked_by"], len(b["runs"])) for b in boards] == [
        ("land-water", "auc_weighted", 1),
        ("moon", "skill", 2),
        ("continents", "accuracy_on_land_weighted", 1),
    ]
    for board in boards:
        key, run = board["ranked_by"], board["runs"][0]
        gap = run["versus_baselines"]["latitude_only"]
        assert gap[key] == pytest.approx(run[key] - board["baselines"]["latitude_only"][key])
        assert gap["intervals"][key][0] < gap[key] < 0 and "does not beat" in board["verdict"]


def test_grids_that_never_meet(cli):
    cli("compare", saved(noisy(10), "a.csv"), saved(noisy(22.5), "b.csv")).refused("share no point")


def test_no_task_is_left_out(cli, stored):
    apart = saved(noisy(10), "a.csv"), saved(noisy(22.5), "b.csv")
    boards = cli("compare", *apart, stored(task="moon"), "--json").json
    assert [(b["runs"][0]["run"], b["apart"]) for b in boards] == [
        ("a", ["b"]),
        ("b", ["a"]),
        ("run", []),
    ]


@pytest.mark.parametrize(
    ("odd", "held"), [(noisy(22.5), "none"), (noisy(10).query("lat > 60"), "only 108")]
)
def test_a_run_on_other_points_is_named_and_the_rest_are_ranked(cli, odd, held):
    runs = saved(odd, "odd.csv"), saved(noisy(seed=1), "a.csv"), saved(noisy(seed=2), "b.csv")
    rest, alone = cli("compare", *runs, "--json").json
    assert (rest["points"], len(rest["runs"]), alone["points"]) == (648, 2, len(odd))
    assert f"Ranked apart, with {held} of these points: odd." in rest["notes"]


def test_a_region_is_ranked_as_it_is_scored(cli):
    runs = [saved(noisy(seed=seed), f"{seed}.csv") for seed in (1, 2)]
    [board] = cli("compare", *runs, "--region=-30,-40,60,40", "--json").json
    own = score(f"{board['runs'][1]['run']}.csv", region="-30,-40,60,40")
    assert board["points"] == own["points"] == 72
    assert board["runs"][1]["intervals"] == own["intervals"]
    assert own["baselines"]["latitude_only"].items() <= board["baselines"]["latitude_only"].items()


def test_a_regional_run_is_paired_with_a_global_one_on_its_own_tiles(cli, stored):
    local, whole = stored(region="0,0,90,60", step=10), saved(noisy(noise=0.1))
    [board] = cli("compare", whole, local, "--json").json
    first, second = board["runs"]
    assert first["intervals"] == score(whole, region="0,0,90,60")["intervals"]
    assert second["intervals"] == score(local)["intervals"] and score(local)["tile_deg"] < 30


def test_a_jittered_run_is_paired_cell_by_cell(cli, stored):
    plain, jittered = stored(), stored(jitter=True)
    arguments = "--label", "jittered", "--label", "plain", "--reference", "plain", "--json"
    [board] = cli("compare", jittered, plain, *arguments).json
    [gap] = filter(None, (run["versus_reference"] for run in board["runs"]))
    wanted = score(jittered)["auc_weighted"] - score(plain)["auc_weighted"]
    low, high = gap["intervals"]["auc_weighted"]
    assert board["points"] == 72 and low < gap["auc_weighted"] < high
    assert gap["auc_weighted"] == pytest.approx(wanted) and "cell by cell" in board["notes"][0]
    one, other = (pd.read_csv(run / "answers.csv")["p_land"] > 0.5 for run in (plain, jittered))
    assert gap["flips"] == pytest.approx((one != other).mean()) and not board["phrasings"]


def test_phrasings_of_one_model(cli, stored):
    runs = [stored(), stored(phrasing="signed")]
    [board] = cli("compare", *runs, stored(system="Be brief."), "--json").json
    [found] = board["phrasings"]
    aucs = [score(run)["auc_weighted"] for run in runs]
    wanted = {"mean": np.mean(aucs), "sd": np.std(aucs, ddof=1), "min": min(aucs), "max": max(aucs)}
    assert found["spread"]["auc_weighted"] == pytest.approx(wanted)
    log_odds = [pd.read_csv(run / "answers.csv").eval("logp_land - logp_water") for run in runs]
    [pair] = found["correlations"]
    assert pair["correlation"] == pytest.approx(np.corrcoef(log_odds)[0, 1])


@pytest.mark.parametrize(
    ("task", "what"), [("moon", "Height (m)"), ("continents", "Log-odds of the true class")]
)
def test_phrasings_of_other_tasks(cli, stored, task, what):
    [board] = cli("compare", stored(task=task), stored(task=task, phrasing="signed"), "--json").json
    [found] = board["phrasings"]
    assert found["correlated"] == what and -1 < found["correlations"][0]["correlation"] < 1


@pytest.mark.parametrize("reused", [False, True])
def test_unlike_builds_are_noted_unless_both_are_portable(cli, run, tmp_path, reused):
    other = shutil.copytree(run, tmp_path / "other")
    assert "unlike arithmetics" not in cli("compare", run, other).ok().out
    record = json.loads((other / "run.json").read_text())
    machine = record["stints"][0]["machine"] | {"cpu_features": "NEON"}
    if reused:
        record["reused"] = [{"run": "x", "answers_sha256": "0", "points": 9, "machines": [machine]}]
    else:
        record["stints"][0]["machine"] = machine
    (other / "run.json").write_text(json.dumps(record))
    assert "unlike arithmetics" not in " ".join(cli("compare", run, other).ok().out.split())
    for folder in (run, other):
        stock = json.loads((folder / "run.json").read_text()) | {"arithmetic": "stock"}
        (folder / "run.json").write_text(json.dumps(stock))
    assert "unlike arithmetics" in " ".join(cli("compare", run, other).ok().out.split())


def test_a_thinned_grid_is_not_passed_off_as_a_coarser_step(cli):
    path = saved(noisy(10), "a.csv")
    assert "cell centres" not in cli("score", path).ok().out
    assert "30° grid starts at (85, -175)" in cli("score", path, "--stride", 3).ok().out


def test_grids_that_share_few_points_are_ranked_apart(cli):
    runs = saved(noisy(6), "6.csv"), saved(noisy(10), "10.csv")
    boards = cli("compare", *runs, "--json").json
    assert [board["runs"][0]["auc_weighted"] for board in boards] == [
        score(run)["auc_weighted"] for run in runs
    ]
    assert "Ranked apart, with only 72 of these points: 10." in boards[0]["notes"]


def test_the_page_ranks_each_run_on_its_own_grid(cli):
    fine = saved(noisy(10), "fine.csv")
    cli("report", fine, saved(noisy(30), "coarse.csv")).ok()
    listed = f'fine</span> <b class="score">{score(fine)["auc_weighted"]:.3f}<'
    assert listed in fine.with_name("report.html").read_text()
