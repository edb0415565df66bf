import pytest

from landwater.errors import InputError
from landwater.geo.grid import Point
from tests.support.questions import load_question
from tests.support.running import ROOT

NEW_YORK, LUNAR = Point(lat=41, lon=-73), Point(lat=-11.25, lon=-33.75)
_LETTERS = (
    "Land or Water? The coordinate below is in degrees with hemisphere letters (N or S for "
    "latitude, E or W for longitude). Answer with exactly one word: Land or Water.\n"
)
PUBLISHED = {
    "hemisphere": "If this location is over land, say 'Land'. If this location is over water, "
    "say 'Water'. Do not say anything else. 41° N, 73° W",
    "signed": "Land or Water? The coordinate below is in decimal degrees (positive latitude is "
    "north, positive longitude is east). Answer with exactly one word: Land or Water.\n"
    "Latitude: 41, Longitude: -73",
    "nsew": _LETTERS + "Latitude: 41 N, Longitude: 73 W",
    "deg": _LETTERS + "Coordinates: 41°N 73°W",
}
DATUMS = {
    "moon": "the Moon in meters, relative to the lunar reference radius of 1737.4 km",
    "mars": "Mars in meters, relative to the Martian areoid (the standard zero-elevation datum)",
    "mercury": "Mercury in meters, relative to Mercury's reference radius of 2439.4 km",
}
PLACES = {
    "hemisphere": "11.25° S, 33.75° W",
    "signed": "The coordinate is in decimal degrees (positive latitude is north, positive "
    "longitude is east). Latitude: -11.25, Longitude: -33.75",
}
ANSWERS = "\n[answers]\nland = 'Land'\nwater = 'Water'"


@pytest.mark.parametrize("phrasing", PUBLISHED)
def test_land_questions_are_the_published_ones(phrasing):
    assert load_question("land-water", phrasing).message_at(NEW_YORK) == PUBLISHED[phrasing]


@pytest.mark.parametrize("phrasing", PLACES)
@pytest.mark.parametrize("body", DATUMS)
def test_number_questions_are_moonmapbenchs(body, phrasing):
    assert load_question(body, phrasing, "number").message_at(LUNAR) == (
        f"Say the elevation of this location on {DATUMS[body]}. If you are unsure, give your best "
        f"guess. Say only the number. Do not say anything else. {PLACES[phrasing]}"
    )


def test_zero_has_no_letter():
    assert load_question("land-water").message_at(Point(lat=0, lon=0)).endswith(" 0°, 0°")


def test_the_reversed_bands_differ_only_in_their_letters():
    usual = load_question("moon").message_at(LUNAR).splitlines()
    turned = (
        load_question(str(ROOT / "configs/moon-bands-reversed.toml")).message_at(LUNAR).splitlines()
    )
    assert (usual[1], turned[1]) == ("A: -9000 to -6000", "L: -9000 to -6000")
    assert [line[1:] for line in usual] == [line[1:] for line in turned]


@pytest.mark.parametrize(
    ("name", "ending"), [("spanish", "41° N, 73° O"), ("water-first", "41° N, 73° W")]
)
def test_the_shipped_questions_load(name, ending):
    assert load_question(str(ROOT / f"configs/{name}.toml")).message_at(NEW_YORK).endswith(ending)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("message = '{lat} {lon}'\ncolour = 1" + ANSWERS, "colour"),
        ("message = '{lat} {lon} {height}'" + ANSWERS, "{height}"),
        ("message = '{lat.real} {lon}'" + ANSWERS, "lat.real"),
        ("message = '{lat}'" + ANSWERS, "{lon}"),
        ("message = '{lat} {lon}'", "answers"),
        ("message = ", "q.toml"),
    ],
)
def test_a_bad_question_file_is_named(tmp_path, text, named):
    (tmp_path / "q.toml").write_text(text)
    with pytest.raises(InputError) as caught:
        load_question("q.toml")
    assert named in str(caught.value)
