import re

import pygeohash
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openlocationcode import openlocationcode

from landwater.geo.grid import Point
from landwater.questions.coordinates import write_point

MICRODEGREES = st.tuples(
    st.integers(-90_000_000, 90_000_000), st.integers(-180_000_000, 179_999_999)
)


def written(notation, lat, lon):
    return ", ".join(write_point(Point(lat=lat, lon=lon), notation, tuple("NSEW")).values())


@pytest.mark.parametrize(
    ("notation", "lat", "lon", "text"),
    [
        ("dms", 41.5, -73.2625, """41°30'00" N, 73°15'45" W"""),
        ("dms", 0, 0.000001, """0°00'00", 0°00'00.0036" E"""),
        ("geohash", 57.64911, 10.40744, "u4pruydq"),
        ("plus-code", 47.36559, 8.524997, "8FVC9G8F+6X"),
    ],
)
def test_known_places(notation, lat, lon, text):
    assert written(notation, lat, lon) == text


@given(MICRODEGREES)
def test_each_notation_gives_the_place_back(place):
    lat, lon = place[0] / 1e6, place[1] / 1e6
    parts = re.findall(r"""(\d+)°([0-5]\d)'([0-5]\d[.\d]*)"( [SW])?""", written("dms", lat, lon))
    dms = [(int(d) + int(m) / 60 + float(s) / 3600) * (-1 if n else 1) for d, m, s, n in parts]
    assert dms == pytest.approx([lat, lon], abs=1e-9)
    hashed = pygeohash.decode_exactly(written("geohash", lat, lon))[:2]
    assert hashed == pytest.approx((lat, lon), abs=2e-4)
    coded = openlocationcode.decode(written("plus-code", lat, lon)).latlng()
    assert coded == pytest.approx([lat, lon], abs=2e-4)
