"""What the page says, against what the commands say."""

import json
import shutil
from functools import reduce
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest

from landwater import score
from landwater.base.options import ScoreOptions
from landwater.figures import tables
from landwater.figures.page import thoughts
from landwater.scoring.layers import difference
from landwater.scoring.pairing import on_shared_points
from landwater.tasks.land_water.maps import ERRORS
from landwater.workflows.report import write_report
from landwater.workflows.score import open_one, open_scored
from tests.support.browser import (
    HOSTILE,
    colour_at_pin,
    figures,
    open_view,
    readings,
    table_rows,
    texts,
)
from tests.support.maps import noisy, saved


def assert_figures_are(shown, expected):
    """To the digits that the page shows."""
    assert len(shown) >= 3
    for key, (value, interval) in shown.items():
        wanted = [reduce(dict.get, key.split("."), expected)]
        written = [value, *interval.split(" to ")] if interval else [value]
        wanted += expected["intervals"][key] if interval else []
        for text, true in zip(written, wanted, strict=True):
            digits, factor = text.rstrip("% m").replace(",", ""), 100 if "%" in value else 1
            decimals = len(digits.partition(".")[2])
            assert digits == ("n/a" if true is None else f"{factor * true:z.{decimals}f}"), key


def test_its_figures_follow_the_controls_as_the_clis_do(visit, atlas):
    page = visit(atlas[0])
    for name, stride, threshold in [
        ("fine", 1, 0.5),
        ("fine", 3, 0.62),
        ("fine", 2, 0.01),
        ("votes", 1, 0.75),
        ("votes", 2, 0.5),
        ("moon", 2, 0.5),
    ]:
        page.select_option("#run", name)
        page.select_option("#spacing", index=stride - 1)
        if name != "moon":
            page.fill("#threshold", str(threshold))
        moved = {} if name == "moon" else {"threshold": threshold}
        expected = score(atlas[1][name], stride=stride, **moved)
        assert_figures_are(figures(page)[0], expected)
        assert f"· {expected['points']} points" in page.inner_text("#figures")
        assert len(texts(page, "[data-moved]")) == (threshold != 0.5)
    assert page.is_hidden("#threshold")
    card = tables.card(open_one(atlas[1]["moon"], ScoreOptions(stride=2)))
    assert [row[1:] for row in table_rows(page, ".card")] == [row[1:] for row in card.rows[1:]]


@pytest.mark.parametrize(("name", "stride", "threshold"), [("fine", 3, 0.7), ("votes", 1, 0.25)])
def test_the_map_follows_the_controls(visit, atlas, name, stride, threshold):
    run = open_one(atlas[1][name], ScoreOptions(stride=stride, threshold=threshold))
    page, errors = visit(atlas[0]), run.layers["errors"].values
    view = f"run={name}&layer=errors&threshold={threshold}&spacing={run.answers.lattice.lat_step:g}"
    for kind in np.unique(errors):
        lat, lon = (run[axis][errors == kind][-1] for axis in ("lat", "lon"))
        open_view(page, f"{view}&pin={lat},{lon}&view={lat},{lon},2")
        assert readings(page)[0]["Errors"] == ERRORS.kinds[kind]
        assert colour_at_pin(page) == ERRORS.colours[kind]
    assert texts(page, ".legend > span") == [ERRORS.kinds[kind] for kind in np.unique(errors)]
    assert "km apart, so coast reaches that far inland" in page.inner_text("figcaption")


def test_it_opens_on_the_leaderboard_and_its_best_run(visit, atlas, cli):
    # The page ranks the two runs of one grid first, and each other grid apart.
    together = [path for name, path in atlas[1].items() if name not in ("fine", "coarse")]
    boards = cli("compare", *together, "--json").json
    page, best = visit(atlas[0]), boards[0]["runs"][0]
    assert texts(page, ".verdict") == [boards[0]["verdict"]]
    assert page.input_value("#run") == best["run"] == texts(page, "[aria-current] .name")[0]
    everyone = [*boards[0]["runs"], *boards[0]["baselines"].values()]
    ranked = sorted((row["auc_weighted"] for row in everyone), reverse=True)
    assert texts(page, ".entry .score") == [f"{auc:.3f}" for auc in ranked]
    assert len(texts(page, "div.entry.baseline")) == 3
    assert "ranked apart: fine, coarse." in page.inner_text("nav")
    printed = cli("compare", *together, "--format", "markdown").out
    assert all(" | ".join(row[1:]) in printed for row in table_rows(page, ".board"))
    assert "The chance that a land point is ranked above" in texts(page, ".card")[0]
    page.get_by_text("Elevation of the Moon", exact=True).click()
    page.click("a.entry[data-name=moon]")
    assert texts(page, ".verdict") == [boards[-1]["verdict"]]
    assert "tiny" in texts(page, ".facts")[0]


def test_a_change_of_run_keeps_the_degrees_and_a_stride_says_what_it_is(visit, atlas):
    page = visit(atlas[0], "run=fine")
    page.select_option("#spacing", label="45° (stride 3)")
    assert "not the points of a 45° run (--step 45)" in page.inner_text("#figures")
    page.select_option("#run", "coarse")
    assert "32 points, on the 45° grid" in page.inner_text("#figures")
    assert_figures_are(figures(page)[0], score(atlas[1]["coarse"]))


def test_two_runs_side_by_side_and_as_a_difference(visit, atlas):
    page = visit(atlas[0], "run=fine&versus=coarse&pin=8,8")
    assert [text.split(" ·")[0] for text in texts(page, ".reading p")] == [
        "7.5°N, 7.5°E",
        "22.5°N, 22.5°E",
    ]
    assert len(texts(page, ".pin")) == len(figures(page)) == 2
    page.select_option("#mode", "difference")
    both = pd.merge(*(pd.read_csv(atlas[1][n]) for n in ("fine", "coarse")), on=["lat", "lon"])
    p = 1 / (1 + np.exp(-both.query("lat == 22.5 and lon == 22.5").filter(like="odds").iloc[0]))
    one, other, gap = readings(page)
    shown = one["P(Land)"], other["P(Land)"], gap["Difference in P(Land)"]
    assert list(map(float, shown)) == pytest.approx([*p, p.iloc[0] - p.iloc[1]], abs=0.005)
    page.select_option("#layer", "answers")
    flips = ((both["log_odds_x"] > 0) != (both["log_odds_y"] > 0)).sum()
    assert f"differ at {flips} of the 32 points" in page.inner_text("figcaption")
    page.select_option("#spacing", "45")
    assert "share no point" in page.inner_text("figcaption")
    page.select_option("#versus", "moon")
    assert len(texts(page, ".panel")) == 2


def test_votes_and_a_one_sided_run_with_a_gap_and_a_hostile_name(visit, atlas):
    run, page = open_one(atlas[1]["votes"], ScoreOptions()), visit(atlas[0])
    for p, log_odds, answer in [(1, "only Land", "Land"), (0.5, "0.000", "Tied votes")]:
        lat, lon = (run[axis][run["p_land"] == p][0] for axis in ("lat", "lon"))
        open_view(page, f"run=votes&layer=answers&pin={lat},{lon}")
        [found] = readings(page)
        assert (found["Log-odds of Land"], found["Answer"], found["Votes"]) == (
            log_odds,
            answer,
            "4",
        )
    assert "Tied votes" in page.inner_text(".legend")
    open_view(page, f"run={quote(HOSTILE)}&pin=45,-105")
    assert texts(page, ".panel h3") == ["P(Land)", "Log-odds, on their own colour scale"]
    assert "says Land nearly everywhere" in texts(page, "figcaption")[1]
    assert all(end in texts(page, ".legend")[1] for end in ("or less", "or more", "No answer"))
    assert "No answer here" in page.inner_text("#readings")
    assert texts(page, "#warnings p")[0].startswith(f"{HOSTILE}: Partial: 71 of 72")
    assert page.input_value("#run") == HOSTILE and page.locator("img").count() == 0
    page.select_option("#layer", label="P(Land)")
    assert texts(page, ".panel h3") == ["P(Land)"]


def test_too_many_points_are_refused(cli, atlas, monkeypatch, tmp_path):
    monkeypatch.setattr("landwater.workflows.report.MAX_POINTS", 100)
    cli("report", atlas[1]["fine"]).refused("288 points are too many", "100 at most")
    assert not (tmp_path / "report.html").exists()


def test_dots_with_equal_weights(visit, cli, tmp_path):
    table = noisy(30).eval("lon = lon + log_odds").round(4).iloc[::2]
    cli("report", path := saved(table), "--weights", "equal").ok()
    lat, lon, _, log_odds = table.iloc[7]
    page = visit(tmp_path / "report.html", f"layer=answers&pin={lat},{lon}")
    assert "by area" not in page.text_content("main").lower()
    assert_figures_are(figures(page)[0], score(path, weights="equal"))
    assert colour_at_pin(page) == ("#e3b448" if log_odds > 0 else "#17508c")
    assert page.is_hidden("#spacing")


def test_classes_thoughts_and_jitter_in_a_region_across_180(
    visit, cli, tiny, tmp_path, monkeypatch
):
    where = ["--region=120,-60,-120,0", "--step", 30, "--jitter", "--task", "continents"]
    how = ["--think", 3, "--samples", 2, "--force", "--threads", 1]
    cli("run", "--model", tiny(), "--out", "run", *where, *how).ok()
    file = tmp_path / "run" / "thoughts.jsonl"
    lines = list(map(json.loads, file.read_text().splitlines()))
    thought = "</script>" + HOSTILE
    written = [line | {"text": f"{thought} {line['lon']} {'x' * 500}"} for line in lines]
    file.write_text("".join(json.dumps(line) + "\n" for line in written))
    monkeypatch.setattr(thoughts, "MAX_CHARACTERS", 8 * 400)
    cli("report", "run").ok()
    row = pd.read_csv("run/answers.csv").query("lon < -150 and lat > -30").iloc[0]
    page = visit(tmp_path / "report.html", "pin=-15,-165")
    [found] = readings(page)
    assert found["Likeliest class"] == row["answer"]
    assert found["Asked at"] == f"{-row['lat']}°S, {-row['lon']}°W"
    [about], [text] = texts(page, ".thoughts small"), texts(page, ".thoughts p")
    assert text.startswith(f"{thought} {row['lon']}") and page.locator("img").count() == 0
    assert about.startswith("Thought 1 of 2") and "shortened here" in about and len(text) <= 400
    labels = texts(page, ".panel:first-child .lon")
    assert (labels[0], labels[len(labels) // 2], labels[-1]) == ("120°E", "180°", "120°W")
    assert row["answer"] in texts(page, ".legend")[0]
    assert_figures_are(figures(page)[0], score("run"))


def test_the_same_answers_on_two_grids_have_the_same_errors(visit):
    fine = noisy(5)
    coarse = pd.merge(fine, noisy(15)[["lat", "lon"]])
    flipped = coarse.assign(log_odds=coarse["log_odds"] * np.where(coarse.index < 7, -1, 1))
    tables = {"fine": fine, "coarse": coarse, "flipped": flipped}
    paths = [saved(table, f"{name}.csv") for name, table in tables.items()]
    write_report(paths, ScoreOptions(), out := Path("report.html"))
    runs = open_scored(paths, ScoreOptions())
    for other, count in zip(runs[1:], (0, 7), strict=True):
        page = visit(out, f"run=fine&versus={other.name}&mode=difference&layer=errors")
        assert f"differ at {count} of the 288 points" in page.inner_text("figcaption")
        one, two = (run.layers for run in on_shared_points([runs[0], other])[0])
        assert difference(one["errors"], two["errors"], one["truth"]).values.sum() == count


def test_a_layer_that_depends_on_all_points_is_not_compared_across_grids(visit, stored):
    paths = [
        shutil.copytree(stored(task="continents", step=step), Path(name))
        for name, step in {"fine": 60, "coarse": 90, "copy": 90}.items()
    ]
    write_report(paths, ScoreOptions(), out := Path("report.html"))
    for other, said in {"fine": "have different points", "copy": "differ at 0 of the 8"}.items():
        page = visit(out, f"run=coarse&versus={other}&mode=difference&layer=centred")
        assert said in page.inner_text("figcaption")
