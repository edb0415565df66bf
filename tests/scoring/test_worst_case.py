"""Leaving answers out never flatters a score unannounced."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from landwater import open_run, score
from landwater.truth.places import builtin_classes
from tests.support.maps import earth, noisy, saved

EARTH = earth(30)
WHERE, LAND = EARTH[["lat", "lon"]], EARTH["is_land"].to_numpy()
RIGHT, WRONG = np.where(LAND, "Land", "Water"), np.where(LAND, "Water", "Land")


def places(task, step=30):
    key, table = builtin_classes(task), earth(step)[["lat", "lon"]]
    found = key.classes(lat=table["lat"].to_numpy(), lon=table["lon"].to_numpy())
    return table.assign(answer=np.array([*key.names, "Somewhere at sea"], object)[found])


@pytest.mark.parametrize("seed", range(3))
def test_the_worst_case_is_the_score_with_those_replies_wrong(seed):
    rng, asked = np.random.default_rng(seed), pd.concat([WHERE] * 2)
    said = np.where(rng.random(144) < 0.8, np.tile(RIGHT, 2), np.tile(WRONG, 2))
    unread = np.isin(np.arange(144), [0, 72, *rng.choice(144, 10)])
    found = score(saved(asked.assign(answer=np.where(unread, "Far from land", said))))
    wrong = score(saved(asked.assign(answer=np.where(unread, np.tile(WRONG, 2), said))))
    assert found["worst_case"] == pytest.approx({key: wrong[key] for key in found["worst_case"]})
    assert 2 * found["unanswered"] + found["unread_replies"] == unread.sum()
    assert wrong["worst_case"] is None


def test_the_card_and_the_leaderboard_show_it(cli):
    table = noisy(30)
    path = saved(table.assign(log_odds=table["log_odds"].where((table["log_odds"] > 0) == LAND)))
    found = score(path)
    assert found["accuracy"] == 1
    assert found["worst_case"]["accuracy"] == pytest.approx(found["points"] / 72)
    assert "Worst case" in cli("score", path).out and "Worst case" in cli("compare", path).out


def test_a_missing_height_is_the_farthest_true_one():
    truth = np.resize([-1000, 0, 3000], 72)
    path = saved(WHERE.assign(truth_m=truth, elevation_m=[np.nan, np.nan, np.nan, *truth[3:]]))
    assert score(path)["worst_case"]["mae_m"] == pytest.approx((4000 + 3000 + 4000) / 72)


def test_the_sea_is_a_wrong_country_and_replies_at_sea_do_not_count(cli):
    table = places("countries")
    on_land = table.index[table["answer"] != "Somewhere at sea"]
    table.loc[on_land[:3], "answer"] = ["Ocean", "It is in the Pacific Ocean.", "Atlantis"]
    path, count = saved(table), len(on_land)
    found = score(path, task="countries")
    assert (found["points"], found["unanswered"]) == (count - 1, 1)
    assert found["accuracy"] == pytest.approx((count - 3) / (count - 1))
    assert found["worst_case"]["accuracy"] == pytest.approx((count - 3) / count)
    assert score(open_run(path, task="countries")) == found
    cli("report", path, "--task", "countries").ok()
    assert score(saved(table.assign(answer="Ocean")), task="countries")["accuracy"] == 0


def test_unread_votes_could_outvote_a_class():
    table = places("continents")
    path = saved(pd.concat([table, *[table[:2].assign(answer="Hard to say")] * 2]))
    found = score(path, task="continents")
    assert (found["accuracy"], found["unread_replies"]) == (1, 4)
    assert found["worst_case"]["accuracy"] == pytest.approx(70 / 72)


def test_a_yes_or_no_task_keeps_its_no_points():
    Path("q.toml").write_text('message = "{lat} {lon}"\n[answers]\nland = "Yes"\nwater = "No"')
    said = np.where(LAND, "Yes, it is.", "No, it is not.")
    found = score(saved(WHERE.assign(answer=said)), task="q.toml")
    assert (found["points"], found["accuracy"]) == (72, 1)


def test_a_continent_has_one_interval():
    table = places("continents", 10)
    wrong = np.random.default_rng(0).random(len(table)) < 0.3
    path = saved(table.assign(answer=table["answer"].mask(wrong, "Europe")))
    whole, africa = (score(path, task="continents", region=name) for name in (None, "Africa"))
    assert whole["intervals"]["recall"]["Africa"] == africa["intervals"]["accuracy_weighted"]
    assert africa["intervals"]["accuracy_weighted"] is not None


@pytest.mark.parametrize("flag", [("--threshold", 0.5), ("--lakes", "water")])
def test_an_option_for_land_and_water_acts_or_is_refused(cli, flag):
    classes, task = saved(places("continents"), "classes.csv"), ("--task", "continents")
    for command in ("score", "compare", "quadrants", "plot"):
        cli(command, classes, *task, *flag).refused(flag[0], "continents")
    cli("score", saved(WHERE.assign(truth_m=1, elevation_m=2)), *flag).refused(flag[0])
    cli("compare", classes, saved(noisy(30)), *task, *flag).ok()
