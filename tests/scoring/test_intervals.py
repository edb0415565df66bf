import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import norm

from landwater import score
from landwater.geo.grid import Grid
from landwater.scoring.bootstrap import Tiles, summarise
from tests.support.maps import noisy, saved

STEP_DEG, WORLDS = 2, 300


@pytest.mark.parametrize("length_deg", [4, 8])
def test_intervals_cover_correlated_errors(length_deg):
    """A quarter of points are wrong, by a field whose correlation falls to 1/e at `length_deg`."""
    grid, rng = Grid(step_deg=STEP_DEG), np.random.default_rng(0)
    tiles, weights = Tiles(lat=grid.lat, lon=grid.lon), np.cos(np.radians(grid.lat))
    sigma, impulse = length_deg / STEP_DEG / 2, np.eye(1, 16_200).reshape(90, 180)
    spread = np.linalg.norm(gaussian_filter(impulse, sigma, mode="wrap"))
    covered = 0
    for _ in range(WORLDS):
        field = gaussian_filter(rng.normal(size=(90, 180)), sigma, mode="wrap").ravel() / spread
        low, high = summarise({"a": tiles.mean(1.0 * (field < norm.ppf(0.75)), weights)})[
            "intervals"
        ]["a"]
        covered += low <= 0.75 <= high
    assert 0.88 <= covered / WORLDS <= 0.99


def test_intervals_are_seeded_and_hold_the_score():
    path = saved(noisy())
    found = score(path)
    low, high = found["intervals"]["auc_weighted"]
    assert low < found["auc_weighted"] < high and found == score(path)


def test_a_regions_tiles_shrink_no_further_than_helps():
    def size_deg(step):
        lat, lon = np.mgrid[step / 2 : 30 : step, step / 2 : 30 : step].reshape(2, -1)
        return Tiles(lat=lat, lon=lon, regional=True).size_deg

    assert [size_deg(step) for step in (1, 10, 15)] == [5, 10, 15]
