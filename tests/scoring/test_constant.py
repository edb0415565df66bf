from dataclasses import replace

import numpy as np
import pytest

from landwater import compare
from landwater.base.options import ScoreOptions
from landwater.workflows.score import open_one
from tests.support.maps import earth, noisy, saved


@pytest.mark.parametrize(
    ("column", "value", "task", "answer"),
    [
        ("log_odds", np.linspace(1, 2, 72), "land-water", "Land"),
        ("answer", "Water", "land-water", "Water"),
        ("answer", "Asia", "continents", "Asia"),
        ("elevation_m", 1200, "moon", "1,200 m"),
    ],
)
def test_one_answer_everywhere_is_called_that(cli, column, value, task, answer):
    path = saved(earth(30)[["lat", "lon"]].assign(**{column: value}))
    options = "--task", task, "--truth", "builtin"
    assert cli("score", path, *options, "--json").json["constant_answer"] == answer
    assert f"one answer everywhere, {answer}." in cli("score", path, *options).out
    assert f"map (always {answer})" in cli("compare", path, *options).out
    cli("report", path, *options).ok()
    assert f"(always {answer})</small>" in path.with_name("report.html").read_text()


def test_one_likeliest_band_is_one_answer(stored):
    run = open_one(stored(task="moon"), ScoreOptions())

    def with_likeliest(at):
        table = run.answers.table.assign(logp_0_to_1000=np.where(at, 0, -99))
        return replace(run, answers=replace(run.answers, table=table)).constant_answer

    assert with_likeliest(run["lat"] > 0) is None
    assert with_likeliest(run["lat"] > -90) == "0 to 1,000 m"


def test_it_is_judged_on_the_whole_run():
    table = earth(10)[["lat", "lon"]].assign(log_odds=1.0)
    table.loc[0, "log_odds"] = -1
    [board] = compare([saved(table), saved(noisy(30), "coarse.csv")])
    assert board["points"] == 72 and not any(run["constant_answer"] for run in board["runs"])
