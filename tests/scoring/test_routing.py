"""Made-up routing is credited with what it holds, and no more."""

import json
import shutil

import numpy as np
import pytest

import landwater
from landwater.geo.grid import Grid
from landwater.scoring.routing import digit_features
from landwater.truth.choose import open_land_mask

LAT, LON = Grid(step_deg=10).where.values()
LAND = open_land_mask().reader.land(lat=LAT, lon=LON)
RANDOM = np.random.RandomState(0)


@pytest.fixture
def scored(stored, tmp_path):
    def score(*routers):
        """Each router gives the one expert that each point is sent to."""
        run = shutil.copytree(stored(step=10), tmp_path / "run")
        record = json.loads((run / "run.json").read_text())
        record["experts"] = {"layers": list(range(3, 3 + len(routers))), "experts": 64, "used": 1}
        (run / "run.json").write_text(json.dumps(record))
        noise = RANDOM.randint(8, size=(len(LAT), len(routers)))
        chosen = np.stack([np.column_stack(routers), noise], axis=1)[..., None]
        np.save(run / "experts.npy", chosen.astype("<i2"))
        return landwater.score(run)["experts"]

    return score


def test_routing_by_digits_and_letters_is_not_credited(scored):
    north, east, tens = LAT > 0, LON > 0, np.abs(LAT) // 10
    scores = scored(north, east, tens, np.abs(LON) // 10, tens + 10 * north + 20 * east)
    for key in ("land", "continent", "latitude"):
        assert scores["coordinate"]["intervals"][f"{key}_over_digits"][0] < 0.005
        assert scores["answer"]["intervals"][f"{key}_over_digits"][1] < 0
    assert scores["digits"]["latitude"] > 0.99
    assert scores["answer"]["land"] == pytest.approx(0.5, abs=0.08)
    assert scores["answer"]["latitude"] < 0.02


def test_routing_by_land_is_credited_and_drawn_first(scored):
    scores = scored(LON > 0, RANDOM.randint(2, size=len(LAT)), 5 + LAND)
    assert scores["coordinate"]["land"] == 1
    assert scores["coordinate"]["intervals"]["land_over_digits"][0] > 0
    ranked = [each for each in scores["most_place_dependent"] if each["token"] == "coordinate"]
    assert [(each["layer"], each["expert"]) for each in ranked] == [(5, 5), (4, 0), (3, 0)]
    assert ranked[0]["share"] == pytest.approx(1 - LAND.mean())
    assert (ranked[-1]["layer"], ranked[-1]["r2_quadrant"]) == (3, 1)


def test_points_share_the_features_of_the_beginnings_that_they_share():
    lat, lon = np.array([41, 49, 41, -41.0]), np.array([-73, -79, -173, 73.0])
    first, *others = digit_features(lat=lat, lon=lon, tile_deg=30)
    # N, N4 or nothing, with W, W0, W07 or nothing. Here N and N4 are one, and so are W0 and W07.
    assert [(first == other).sum() for other in others] == [6, 4, 1]
