"""Files in the shape of published ones, whose scores can be worked out by hand."""

import numpy as np
import pytest

from landwater import score
from tests.support.maps import earth, noisy, raster, saved


def test_a_files_own_truth_and_another():
    table = earth(30)[["lat", "lon"]]
    truth, error = np.where(table["lat"] > 0, 3000, -1000), 600 * (table["lat"].abs() < 30)
    path = saved(
        table.assign(truth_m=truth, prediction_m=truth + error, abs_error_m=error, answers="1;2")
    )
    own = score(path)
    assert own["truth"]["source"] == "column"
    keys = ("mae_m", "mae_zero_m", "mae_mean_m", "mae_weighted_m", "skill")
    # Half of a sphere's area, and a third of these points, lie within 30° of the equator.
    assert [own[key] for key in keys] == pytest.approx([200, 2000, 2000, 300, 0.9])
    lower = raster("t.tif", (truth - 50.0).reshape(6, 12), west=-180)
    assert score(path, truth=lower)["mae_m"] == pytest.approx(250)


def test_quadrant_shares_and_r2(cli):
    table = noisy()
    odds = table["log_odds"] + (table["lat"] > 0)
    path = saved(table[["lat", "lon"]].assign(logp_land=odds - 9, logp_water=-9))
    [found] = cli("quadrants", path, "--json").json
    says = 1.0 * (odds > 0)
    parts = says.groupby(
        np.char.add(np.where(table["lat"] > 0, "N", "S"), np.where(table["lon"] > 0, "E", "W"))
    )
    assert found["says_land"] == pytest.approx(parts.mean().to_dict())
    assert found["r2"] == pytest.approx(parts.transform("mean").var() / says.var())
