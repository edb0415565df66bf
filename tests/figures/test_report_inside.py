"""The page of a run with --layers and --experts."""

import pytest

import landwater
from landwater.base.options import ScoreOptions
from landwater.workflows.report import write_report
from tests.support.browser import figures, readings, texts


def test_a_slider_shows_each_layers_map_and_scores(visit, inside_run, atlas, tmp_path):
    run = inside_run
    write_report([run], ScoreOptions(), tmp_path / "page.html")
    page, data = visit(tmp_path / "page.html", "pin=45,15"), landwater.open_run(run)
    for layer in reversed(landwater.score(run)["layers"]):
        number = layer["layer"]
        page.fill("#depth", str(number - 1))
        assert page.inner_text("#depth-value") == f"{number} of 2"
        assert figures(page)[0]["auc_weighted"][0] == f"{layer['auc_weighted']:.3f}"
        log_odds = float(data["log_odds_by_layer"].sel(layer=number, lat=45, lon=15))
        shown = float(readings(page)[0]["Log-odds of Land"].replace("−", "-"))
        assert shown == pytest.approx(log_odds, abs=1e-3)
        assert page.is_visible("#threshold") == (number == 2)
    page.wait_for_function("location.hash.includes('depth=1')")
    page.reload()
    assert "layer 1" in page.inner_text(".panel h3")
    assert any("expert" in title for title in page.locator("#layer option").all_inner_texts())
    assert texts(visit(atlas[0]), "#depth") == []
