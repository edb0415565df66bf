import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.metrics import brier_score_loss, roc_auc_score

from landwater import score
from tests.support.maps import GEMMA, QWEN, earth, noisy, saved

KEYS = [
    "accuracy_weighted",
    "accuracy",
    "auc",
    "auc_weighted",
    "auc_within_latitude",
    "auc_within_half_row",
]


@pytest.mark.parametrize(
    ("name", "expected", "shares", "r2", "biased"),
    [
        (
            GEMMA,
            [0.69464, 0.63889, 0.75885, 0.84194, 0.82566, 0.82884],
            [0.525, 0.907, 0.160, 0.469],
            0.28212,
            False,
        ),
        (
            QWEN,
            [0.70873, 0.66667, 0.58869, 0.67339, 0.55586, 0.51819],
            [0.333, 0.691, 0, 0],
            0.42849,
            True,
        ),
    ],
)
def test_published_answers(data, cli, name, expected, shares, r2, biased):
    found = score(data / name)
    assert [found[key] for key in KEYS] == pytest.approx(expected, abs=6e-6)
    [quadrants] = cli("quadrants", data / name, "--json").json
    assert [quadrants["says_land"][q] for q in ("NW", "NE", "SW", "SE")] == pytest.approx(
        shares, abs=6e-4
    )
    assert quadrants["r2"] == pytest.approx(r2, abs=6e-6)
    assert quadrants["sign_biased"] is biased


def test_the_key_and_baselines_at_2_degrees(cli):
    path = saved(noisy(2))
    found, [quadrants] = score(path), cli("quadrants", path, "--json").json
    assert (found["true_land_points"], found["lakes"]["points"]) == (5379, 37)
    assert found["errors"]["coast"]["points"] == 3540
    assert (found["floor_weighted"], found["floor"]) == pytest.approx((0.71089, 0.66796), abs=6e-6)
    for name, expected in {
        "quadrant_only": (0.618, 0.668),
        "latitude_only": (0.820, 0.752),
    }.items():
        baseline = found["baselines"][name]
        assert (baseline["auc"], baseline["auc_weighted"]) == pytest.approx(expected, abs=6e-4)
    assert list(quadrants["true_land"].values()) == pytest.approx(
        [0.2810, 0.4854, 0.2244, 0.3373], abs=6e-5
    )
    assert quadrants["true_r2"] == pytest.approx(0.0425, abs=6e-5)
    assert score(path, lakes="water")["true_land_points"] == 5379 - 37


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_scikit_learns(seed):
    table = noisy(seed=seed).round({"log_odds": seed})  # Rounding makes ties.
    found, weights = score(saved(table), threshold=0.6), np.cos(np.radians(table["lat"]))
    land, p = table["is_land"], 1 / (1 + np.exp(-table["log_odds"]))
    assert found["auc"] == pytest.approx(roc_auc_score(land, p))
    assert found["auc_weighted"] == pytest.approx(roc_auc_score(land, p, sample_weight=weights))
    assert found["brier_weighted"] == pytest.approx(
        brier_score_loss(land, p, sample_weight=weights)
    )
    assert found["accuracy_weighted"] == pytest.approx(
        np.average((p > 0.6) == land, weights=weights)
    )
    assert found["recall_land"] == pytest.approx((p[land] > 0.6).mean())


def test_bias_is_told_from_ignorance():
    table = noisy(noise=0.01)
    found = score(saved(table.assign(log_odds=table["log_odds"] + 60)))
    assert found["says_land"] == found["auc"] == 1
    assert found["accuracy_at_true_share"] == pytest.approx(1)


def test_a_stride_scores_as_the_thinned_file_does():
    table = noisy()
    thin = table[((85 - table["lat"]) % 20 == 0) & ((table["lon"] + 175) % 20 == 0)]
    assert score(saved(table), stride=2) == score(saved(thin, "thin.csv"))


def test_one_class_has_no_auc_and_says_why(cli):
    table = noisy()
    path = saved(table[~table["is_land"]])
    assert score(path)["auc"] is None and score(path)["partial"]
    assert "AUC is undefined" in cli("score", path).out


def test_verdicts(cli):
    table = earth()
    blurred = gaussian_filter(table["is_land"].to_numpy(float).reshape(18, 36), 2).ravel()
    maps = {
        "blurred": blurred,
        "signs": 1.0 * ((table["lat"] > 0) & (table["lon"] > 0)),
        "constant": 0.9,
    }
    paths = [saved(table.assign(p_land=p), f"{name}.csv") for name, p in maps.items()]
    found = cli("quadrants", *paths, "--json").json
    assert [run["sign_biased"] for run in found] == [False, True, None]
    assert "No verdict" in found[2]["verdict"]
    assert "Run 3: constant" in cli("quadrants", *paths).out


def test_quadrants_finds_the_land_runs(cli, tmp_path, run):
    cli("quadrants").refused("runs/")
    (tmp_path / "runs").mkdir()
    run.rename(tmp_path / "runs/mine")
    assert [found["run"] for found in cli("quadrants", "--json").json] == ["mine"]


def test_points_on_no_grid_need_weights(cli):
    rng = np.random.default_rng(0)
    path = saved(
        pd.DataFrame(
            {"lat": rng.uniform(-90, 90, 300), "lon": rng.uniform(-180, 180, 300), "p_land": 0.2}
        )
    )
    cli("score", path).refused("--weights")
    found = score(path, weights="equal")
    assert found["errors"] is None and found["accuracy_weighted"] == found["accuracy"]
    cli("plot", path, "--weights", "equal").ok()
