import pytest

from landwater.errors import InputError
from landwater.truth.regions import find_region


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("United States", ["USA", "us", "U.S.A.", "United States of America"]),
        ("United Kingdom", ["UK", "GB", "GBR"]),
        ("Ivory Coast", ["Côte d'Ivoire", "CIV"]),
        ("Namibia", ["NAM"]),
    ],
)
def test_a_countrys_other_names_and_codes_give_its_region(name, others):
    assert {find_region(text, "earth") for text in others} == {find_region(name, "earth")}


def test_a_code_that_is_also_a_continents_is_refused():
    with pytest.raises(InputError, match="Namibia or North America"):
        find_region("NA", "earth")
