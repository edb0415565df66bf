from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from landwater.tasks import TASKS
from tests.tasks.tropics import Tropics


def test_one_file_and_one_entry_reach_every_command(cli, tiny, monkeypatch):
    monkeypatch.setitem(TASKS, "tropics", Tropics("tropics", "The tropics"))
    cli("run", "--model", tiny(), "--task", "tropics", "--step", 30, "--force", "--out", "run").ok()
    table = pd.read_csv("run/answers.csv")
    said = table["answer"] == "Yes"
    right = np.average(said == (table["lat"].abs() == 15), weights=np.cos(np.radians(table["lat"])))
    assert cli("score", "run", "--json").json["accuracy"] == pytest.approx(right)
    assert f"{right:.1%}" in cli("compare", "run").ok().out
    cli("plot", "run", "--out", "figures").ok()
    assert len(list(Path("figures").glob("*errors*.png"))) == 1
    cli("report", "run", "--out", "page.html").ok()
    assert "The tropics" in Path("page.html").read_text()
    cli("export", "run", "--out", "map.nc").ok()
    with xr.open_dataset("map.nc") as exported:
        assert exported["tropical"].to_numpy().ravel().tolist() == said.tolist()
    assert (
        cli("verify", "run", "--model", tiny(), "--exact", "--json").json[0]["verdict"] == "exact"
    )
