import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landwater.geo.grid import Grid
from landwater.geo.lattice import Lattice
from landwater.geo.points import Points

grids = st.builds(Grid, step_deg=st.sampled_from([1.2, 2, 7.5, 22.5, 30]), stride=st.integers(1, 3))


@pytest.mark.parametrize(
    ("grid", "size", "first", "last"),
    [
        (Grid(), 16_200, (89, -179), (-89, 179)),
        (Grid(stride=2), 4_050, (89, -179), (-87, 177)),
        (Grid(step_deg=22.5), 128, (78.75, -168.75), (-78.75, 168.75)),
    ],
)
def test_cell_centres_from_the_north_west(grid, size, first, last):
    assert len(grid.lat) == size
    assert (grid.lat[0], grid.lon[0]) == first and (grid.lat[-1], grid.lon[-1]) == last


def test_a_sample_follows_its_seed():
    one, same, other = (Points.of_grid(Grid(points=50, seed=seed)) for seed in (1, 1, 2))
    assert len(one) == 50
    assert np.array_equal(one.lon, same.lon) and not np.array_equal(one.lon, other.lon)


@given(grids)
def test_a_grid_finds_its_points_and_is_inferred_from_them(grid):
    assert np.array_equal(Points.of_grid(grid).find(**grid.where), np.arange(len(grid.lat)))
    inferred, own = Lattice.infer(lat=grid.lat, lon=grid.lon), Lattice.of_grid(grid)
    assert inferred.lon_step == pytest.approx(own.lon_step)
