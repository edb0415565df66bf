import numpy as np
import pytest

from landwater.geo.grid import Grid
from landwater.questions.places import CONTINENTS, COUNTRIES
from landwater.truth.places import builtin_classes
from tests.support.maps import earth


def test_the_questions_name_the_truths_classes():
    assert builtin_classes("countries").names == COUNTRIES
    assert builtin_classes("continents").names == CONTINENTS
    assert ",".join(CONTINENTS) == (
        "Africa,Antarctica,Asia,Europe,North America,Oceania,South America,Ocean"
    )


@pytest.mark.parametrize(
    ("lat", "lon", "continent", "country"),
    [
        (55.75, 37.6, "Europe", "Russia"),
        (67, -180, "Asia", "Russia"),
        (4, -53, "South America", "French Guiana"),
        (-2, 33, "Africa", "Tanzania"),  # Lake Victoria.
        (-20.3, 57.6, "Africa", "Mauritius"),  # Natural Earth gives it no continent.
        (-90, 0, "Antarctica", "Antarctica"),
        (0, 0, "Ocean", None),
    ],
)
def test_known_places(lat, lon, continent, country):
    where = {"lat": np.array([lat]), "lon": np.array([lon])}
    assert CONTINENTS[builtin_classes("continents").classes(**where)[0]] == continent
    assert (*COUNTRIES, None)[builtin_classes("countries").classes(**where)[0]] == country


@pytest.mark.parametrize(("kind", "water"), [("continents", 7), ("countries", -1)])
def test_land_is_the_keys_and_lies_in_its_bounds(kind, water):
    key, grid = builtin_classes(kind), Grid(step_deg=1)
    classes = key.classes(lat=grid.lat, lon=grid.lon)
    land = classes != water
    assert np.array_equal(land, earth(1)["is_land"])
    west, south, east, north = np.array([key.bounds(name) for name in key.names])[classes[land]].T
    lat, lon = grid.lat[land], grid.lon[land]
    assert ((south <= lat) & (lat <= north)).all()
    assert np.where(west < east, (west <= lon) & (lon <= east), (west <= lon) | (lon <= east)).all()


def test_bounds_are_tight_across_180():
    countries = builtin_classes("countries")
    assert countries.bounds("Russia") == pytest.approx((19.6, 41.2, -169, 81.9), abs=0.2)
    assert countries.bounds("Switzerland") == pytest.approx((6, 45.8, 10.5, 47.8), abs=0.1)
    assert countries.bounds("Antarctica")[:3] == (-180, -90, 180)
