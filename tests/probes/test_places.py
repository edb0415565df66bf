import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landwater.errors import InputError
from landwater.probes.places import BUILTIN, prompted, read_places, with_region_first
from landwater.probes.splits import split


def read(tmp_path, text):
    (tmp_path / "p.csv").write_text(text, encoding="utf-8")
    return read_places(tmp_path / "p.csv")


@pytest.fixture(scope="module")
def packaged():
    return read_places(BUILTIN)


def test_the_packaged_places(packaged):
    assert len(packaged) == 7342
    [tokyo] = packaged[packaged["name"] == "Tokyo"].to_dict("records")
    assert (tokyo["country"], round(tokyo["lat"]), round(tokyo["lon"])) == ("Japan", 36, 140)


def test_a_file_with_the_columns_of_the_papers(tmp_path):
    found = read(
        tmp_path,
        "name,entity_subtype,country,latitude,longitude,has_thumbnail,page_views,entity_type,"
        "total_area,population,is_test\n"
        '"Old Mill, Erie",Mill,United_States,42.1,-80.1,1,7000.0,structure,,,True\n'
        "NA,Town,,10.5,200,0,6000.0,populated_place,1e6,20.0,False\n",
    )
    assert found.values.tolist() == [
        ["Old Mill, Erie", "United_States", 42.1, -80.1, True],
        ["NA", "", 10.5, -160, False],
    ]


def test_a_spreadsheets_file_reads_as_a_clean_one(tmp_path):
    clean = read(tmp_path, "name,lat,lon\nSão Paulo,-23.5,-46.6\n")
    saved = (
        "\ufeffMy places\r\n\r\nLongitude;City;Latitude\r\n-46,6; Sa\u0303o  Paulo ;−23,5\r\n;;\r\n"
    )
    assert read(tmp_path, saved).equals(clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("town,lat,lon\nA,1,2", "no column of names .it has town, lat, lon"),
        ("name,lat\nA,1", "latitude and longitude"),
        ("name,lat,lon\nA,1,2\n ,3,4", "line 3: the name is empty"),
        ("name,lat,lon\nA,120,2", "swapped"),
        ("name,lat,lon\nA,,2", "not a number"),
        ("name,lat,lon,is_test\nA,1,2,maybe", "is_test 'maybe' is not true"),
        (f"name,lat,lon\n{'A' * 301},1,2", "over 300 characters"),
    ],
)
def test_a_bad_file_is_a_clear_error(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_how_a_name_is_written():
    assert [prompted(prompt, "Oslo") for prompt in ("", "In", "In ", "In\n")] == [
        "Oslo",
        "In Oslo",
        "In Oslo",
        "In\nOslo",
    ]
    assert list(map(with_region_first, ["Oslo", "Erie, Ohio", "Mill (Erie, Ohio)", "A, B, C"])) == [
        "Oslo",
        "Ohio's Erie",
        "Erie, Ohio's Mill",
        "C's A, B",
    ]


def made_up(seed, count=400):
    random = np.random.default_rng(seed)
    towns = random.integers(250, size=count)
    spellings = random.choice(["São {}", "SAO {}", "Sao-{}"], count)
    return towns, pd.DataFrame(
        {
            "name": list(map(str.format, spellings, towns)),
            "country": random.integers(40, size=count).astype(str),
            "lat": random.uniform(-60, 60, count),
            "lon": random.uniform(-180, 180, count),
            "is_test": random.random(count) < 0.2,
        }
    )


@given(st.integers(0, 10**6), st.sampled_from(["names", "countries", "file"]))
def test_no_name_is_on_both_sides(seed, hold_out):
    towns, places = made_up(seed)
    sides = split(places, hold_out, seed)
    train, test = sides == "train", sides == "test"
    assert not set(towns[train]) & set(towns[test])
    assert set(towns[~train]) == set(towns[test])
    assert 0.1 < test.mean() <= 0.3
    if hold_out == "countries":
        assert not set(places["country"][~test]) & set(places["country"][test])
    if hold_out == "file":
        assert (test == places["is_test"]).all()


def test_places_that_cannot_be_split_are_refused():
    places = made_up(0)[1]
    for given_places, hold_out, message in [
        (places[:30], "names", "too few places: 30"),
        (places.assign(country="Peru"), "countries", "more countries"),
        (places.assign(country=""), "countries", "400 of the 400 places have no country"),
        (places.drop(columns="is_test"), "file", "no is_test column"),
        (places.assign(lat=0), "names", "one latitude or longitude"),
    ]:
        with pytest.raises(InputError, match=message):
            split(given_places, hold_out, 0)
