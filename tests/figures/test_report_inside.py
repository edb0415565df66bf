"""The page of a run with --layers and --experts."""

import pytest

import landwater
from tests.support.browser import address, colour_at_pin, figures, open_view, readings, texts


def test_a_slider_shows_each_layers_map_and_scores(visit, asked):
    page, run = visit(asked[0], "run=inside&pin=45,15"), asked[1]["inside"]
    data = landwater.open_run(run)
    for layer in reversed(landwater.score(run)["layers"]):
        number = layer["layer"]
        page.fill("#depth", str(number - 1))
        assert page.inner_text("#depth-value") == f"{number} of 2"
        assert figures(page)[0]["auc_weighted"][0] == f"{layer['auc_weighted']:.3f}"
        log_odds = float(data["log_odds_by_layer"].sel(layer=number, lat=45, lon=15))
        shown = float(readings(page)[0]["Log-odds of Land"].replace("−", "-"))
        assert shown == pytest.approx(log_odds, abs=1e-3)
        assert page.is_enabled("#threshold") == (number == 2)
    assert address(page)["depth"] == "1"
    page.reload()
    assert "layer 1" in page.inner_text(".panel h3")
    page.select_option("#run", "own")
    assert texts(page, "#depth") == []


def test_an_experts_map_shows_where_it_is_chosen(visit, asked):
    page, data = visit(asked[0], "run=inside"), landwater.open_run(asked[1]["inside"])
    key = page.locator("#layer optgroup option").first.get_attribute("value")
    _, layer, expert, token = key.split("-")
    chosen = (data[f"experts_at_{token}"].sel(router=int(layer)) == int(expert)).any("rank")
    chosen = chosen.to_series().reorder_levels(["lat", "lon"])
    for value, word, colour in (True, "Chosen", "#7b57b8"), (False, "Not chosen", "#f1efe8"):
        lat, lon = chosen.index[chosen == value][0]
        open_view(page, f"run=inside&layer={key}&pin={lat},{lon}&view={lat},{lon},2")
        experts = {label: text for label, text in readings(page)[0].items() if "expert" in label}
        assert experts == {f"Layer {layer}, expert {expert}, at the {token}": word}
        assert colour_at_pin(page) == colour
