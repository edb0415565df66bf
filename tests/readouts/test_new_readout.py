"""A readout in one file is asked, stored, scored and audited."""

import pandas as pd
import pytest

from landwater.readouts import READOUTS
from tests.readouts.margin import Margin


@pytest.mark.parametrize("thinking", [{}, {"think": 3}], ids=["at once", "after thinking"])
def test_it_is_asked_scored_and_verified(cli, tiny, stored, monkeypatch, thinking):
    monkeypatch.setitem(READOUTS, "margin", Margin)
    run, usual = stored(readout="margin", step=60, **thinking), stored(step=60, **thinking)
    table, expected = (pd.read_csv(folder / "answers.csv") for folder in (run, usual))
    assert list(table) == ["lat", "lon", "margin", "mass"]
    log_odds = expected["logp_land"] - expected["logp_water"]
    assert list(table["margin"]) == pytest.approx(list(log_odds), abs=1e-6)
    assert cli("score", run, "--json").json["auc"] == cli("score", usual, "--json").json["auc"]
    [audit] = cli("verify", run, "--model", tiny(), "--all", "--exact", "--json").json
    assert audit["verdict"] == "exact"
