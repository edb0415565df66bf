"""The answers of the built-in tasks about places, and the other names that they go by.

A test holds the answers equal to the truth's. countries.csv has each country's codes, its other
names and its named parts, from Natural Earth and ISO 3166-1, with a few everyday ones added.
"""

import csv
from functools import cache
from pathlib import Path

from landwater.questions.words import folded

CONTINENTS = (
    "Africa",
    "Antarctica",
    "Asia",
    "Europe",
    "North America",
    "Oceania",
    "South America",
    "Ocean",
)

_TEXT = Path(__file__).with_name("countries.csv").read_text(encoding="utf-8")
_TABLE = list(csv.DictReader(_TEXT.splitlines()))
# Countries, territories that go by their own names, and Antarctica.
COUNTRIES = tuple(row["country"] for row in _TABLE)

_OCEANS = [half + name for half in ("", "North ", "South ") for name in ("Pacific", "Atlantic")]
_SEAS = ["Ocean", "Sea", "Water", "Open ocean", "Open sea", "International waters", *_OCEANS]
_SEAS += [f"{name} Ocean" for name in (*_OCEANS, "Indian", "Arctic", "Southern")]
_SEAS += [f"{name} Sea" for name in ("Mediterranean", "Caribbean", "Arabian", "Red", "Black")]


@cache
def _country_names(*columns: str) -> dict[str, str]:
    """The country of each name in these columns of countries.csv."""
    return {
        name: row["country"]
        for row in _TABLE
        for column in columns
        for name in filter(None, row[column].split("|"))
    }


def find_country(name: str) -> str | None:
    """The entry of COUNTRIES that a usual name, a formal name or an ISO code stands for."""
    known = _country_names("country", "codes", "names")
    return next((known[each] for each in known if folded(each) == folded(name)), None)


def other_names(task: str) -> dict[str, str | None]:
    """More names that a reply may use, each with its class, or None for a place in no class."""
    if task == "continents":
        return dict.fromkeys((name for name in _SEAS if name != "Water"), "Ocean")
    if task == "countries":
        elsewhere = [name for name in (*_SEAS, *CONTINENTS, "No country") if name not in COUNTRIES]
        return dict.fromkeys(elsewhere) | _country_names("names", "parts")
    return {}


def codes(task: str) -> dict[str, str]:
    """Abbreviations that stand for a class only in capitals. NA is left out: it marks a gap."""
    known = _country_names("codes") if task == "countries" else {}
    return {code: country for code, country in known.items() if code != "NA"}
