"""What the page says, against what the commands say."""

import json
import shutil
from functools import reduce
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest

from landwater import compare, score
from landwater.base.options import ScoreOptions
from landwater.figures import tables
from landwater.figures.page import thoughts
from landwater.scoring.layers import difference
from landwater.scoring.pairing import on_shared_points
from landwater.tasks import TASKS
from landwater.tasks.land_water.maps import ERRORS
from landwater.workflows.score import open_one, open_scored
from tests.support.browser import (
    HOSTILE,
    LONG,
    THOUGHT,
    address,
    colour_at_pin,
    figures,
    middle,
    open_view,
    readings,
    spot,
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


def test_it_opens_on_the_finest_land_or_water_map_with_other_tasks_in_sight(visit, atlas):
    page, title = visit(atlas[0]), TASKS["land-water"].title
    assert page.input_value("#run") == "fine"  # The Moon was given first.
    assert texts(page, "header .tab") == [f"{title} 4 runs", "Elevation of the Moon 1 run"]
    assert texts(page, "#leaderboard .tab") == [
        "15° grid 1 run",
        "30° grid 2 runs",
        "45° grid 1 run",
    ]
    assert texts(page, ".tab[aria-current]") == [f"{title} 4 runs", "15° grid 1 run"]
    for menu in "run", "versus":
        options = page.locator(f"#{menu} optgroup[label='Elevation of the Moon'] option")
        assert options.all_text_contents() == ["moon"]
        assert page.locator(f"#{menu} optgroup[label='{title}'] option").count() == 4
    page.click("header .tab:has-text('Moon')")
    assert address(page) == {"run": "moon"} and "tiny" in texts(page, ".facts")[0]


def test_the_headline_and_leaderboard_follow_the_run_and_give_it_one_figure(visit, atlas):
    page = visit(atlas[0])
    for name in atlas[1]:
        page.select_option("#run", name)
        [verdict], [entry] = texts(page, ".verdict"), texts(page, ".entry[aria-current]")
        [ranked], [[figure, _], *_] = (
            texts(page, "[aria-current] .score"),
            figures(page)[0].values(),
        )
        assert verdict.startswith(name) and entry.startswith(name)
        assert f" {ranked} against" in verdict and table_rows(page, ".card")[0][1] == figure
        if name == "votes":  # The other run of its grid lacks a point.
            assert "On the 71 of its 72 points" in entry and "the 71 points" in verdict
        else:
            assert ranked == figure
    assert texts(visit(atlas[0]), ".verdict") == [compare(atlas[1]["fine"])[0]["verdict"]]


def test_a_leaderboard_is_that_of_compare(visit, atlas, cli):
    page, together = visit(atlas[0]), [atlas[1]["votes"], atlas[1][HOSTILE]]
    page.click(".tab:has-text('30° grid')")
    [board] = cli("compare", *together, "--json").json
    assert page.input_value("#run") == board["runs"][0]["run"]
    everyone = [*board["runs"], *board["baselines"].values()]
    ranked = sorted((row["auc_weighted"] for row in everyone), reverse=True)
    assert texts(page, ".entry .score") == [f"{auc:.3f}" for auc in ranked]
    assert len(texts(page, "div.entry.baseline")) == 3
    printed, rows = (
        cli("compare", *together, "--format", "markdown").out,
        table_rows(page, ".board"),
    )
    assert len(rows) == 5 and all(" | ".join(row[1:]) in printed for row in rows)
    assert "The chance that a land point is ranked above" in texts(page, ".card")[0]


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
    assert "differ at 7 of the 32 points" in page.inner_text("figcaption")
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


def test_where_there_is_no_answer_it_points_to_the_nearest(visit, atlas):
    page = visit(atlas[0], f"run={quote(HOSTILE)}&layer=answers&pin=46,-106")
    assert "No answer here" in page.inner_text("#readings")
    # This far north, 29° to the west is nearer than 29° to the north.
    assert middle(page, ".nearest") == pytest.approx(spot(page, 45, -135), abs=1)
    page.get_by_role("button", name="Pin 45°N, 135°W").click()
    assert address(page)["pin"] == "45,-135" and readings(page) and not texts(page, ".nearest")


def test_a_users_own_points(visit, asked):
    page = visit(asked[0], "run=own&layer=truth&pin=47,0")
    assert "5 points, on no grid" in page.inner_text("#figures") and page.is_hidden("#spacing")
    assert_figures_are(figures(page)[0], score(asked[1]["own"]))
    assert "180°" not in texts(page, ".lon") and "10°E" in texts(page, ".lon")
    page.get_by_role("button", name="Pin 48.9°N, 2.3°E").click()
    assert (readings(page)[0]["Truth"], colour_at_pin(page)) == ("Land", "#e3b448")
    page.keyboard.press("ArrowLeft")
    assert (address(page)["pin"], readings(page)[0]["Truth"]) == ("45.1,-8.6", "Water")


def test_wordings(visit, asked):
    page, run = visit(asked[0], f"run={LONG}&pin=45,45"), open_one(asked[1][LONG], ScoreOptions())
    layer = run.layers["disagreement"]
    assert_figures_are(figures(page)[0], run.scores)
    assert texts(page, ".panel h3")[-1] == layer.title
    [share] = layer.values[(run["lat"] == 45) & (run["lon"] == 45)]
    assert readings(page)[0][layer.scale.label] == f"{share:.1%}"
    rows = table_rows(page, ".card")
    assert len(wordings := run.wordings.table().rows[1:]) > 2
    assert all(row in rows for row in wordings)


def test_classes_thoughts_and_jitter_in_a_region_across_180(visit, asked):
    run = asked[1]["thinks"]
    row = pd.read_csv(run / "answers.csv").query("lon < -150 and lat > -30").iloc[0]
    page = visit(asked[0], "run=thinks&pin=-15,-165")
    [found] = readings(page)
    assert found["Likeliest class"] == row["answer"]
    assert found["Asked at"] == f"{-row['lat']}°S, {-row['lon']}°W"
    opening = "Let's think step by step. First,"
    assert json.loads((run / "run.json").read_text())["prompt"]["text"].endswith(opening)
    assert texts(page, ".thoughts p") == [f"{opening} {row['lon']} {THOUGHT}"] * 2
    assert texts(page, ".thoughts small")[1].startswith("Thought 2 of 2")
    cut = "all => all.filter(part => part.clientHeight && part.scrollHeight > part.clientHeight)"
    assert page.eval_on_selector_all("#readings, #readings *", cut) == []
    labels = texts(page, ".panel:first-child .lon")
    assert (labels[0], labels[len(labels) // 2], labels[-1]) == ("120°E", "180°", "120°W")
    assert row["answer"] in texts(page, ".legend")[0] and page.locator("img").count() == 0
    assert_figures_are(figures(page)[0], score(run))


def test_countries_have_the_colours_of_map_png(visit, asked):
    run, page = open_one(asked[1]["countries"], ScoreOptions()), visit(asked[0], "run=countries")
    truth = run.layers["truth"]
    assert len(set(truth.values)) > 1
    for lat, lon, country in zip(run["lat"], run["lon"], truth.values, strict=True):
        open_view(page, f"run=countries&layer=truth&pin={lat},{lon}&view={lat},{lon},0.2")
        assert readings(page)[0]["Truth"] == truth.scale.kinds[country]
        assert colour_at_pin(page) == truth.scale.colours[country]


def test_thoughts_that_a_page_cannot_hold_are_shortened_and_say_so(asked):
    run = open_one(asked[1]["thinks"], ScoreOptions())
    [thought], *others = thoughts.thought_data(run, 400).values()
    assert thought["about"].startswith("Thought 1 of 2") and "shortened here" in thought["about"]
    assert thought["text"].startswith("Let's think") and len(thought["text"]) <= 400
    assert len(others) == 7


def test_the_same_answers_on_two_grids_have_the_same_errors(visit, atlas):
    page = visit(atlas[0], "run=fine&versus=coarse&mode=difference&layer=errors")
    assert "differ at 7 of the 32 points" in page.inner_text("figcaption")
    runs = open_scored([atlas[1]["fine"], atlas[1]["coarse"]], ScoreOptions())
    one, two = (run.layers for run in on_shared_points(runs)[0])
    assert difference(one["errors"], two["errors"], one["truth"]).values.sum() == 7
    assert (one["errors"].values != two["errors"].values).sum() > 7  # The coasts do differ.


def test_a_layer_that_depends_on_all_points_is_not_compared_across_grids(visit, asked):
    page = visit(asked[0], "run=coarse&mode=difference&layer=centred")
    for other, said in {"thinks": "have different points", "copy": "differ at 0 of the 8"}.items():
        page.select_option("#versus", other)
        assert said in page.inner_text("figcaption")


def test_two_grids_of_one_spacing_have_buttons_that_differ(cli, stored, tmp_path):
    shutil.copytree(stored(), "whole")
    shutil.copytree(stored(step=15, stride=2), "thinned")
    cli("report", "whole", "thinned", "--out", "page.html").ok()
    page = (tmp_path / "page.html").read_text()
    assert "30° grid, whole" in page and "30° grid, thinned" in page
