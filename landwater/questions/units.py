"""Decide whether two texts name the same unit. Nothing is converted."""

import re
import unicodedata
from collections import Counter

_OTHER_NAMES = {
    "°C": "c celsius centigrade degc degreec",
    "°F": "f fahrenheit degf degreef",
    "K": "k kelvin degk",
    "°": "deg degree º",
    "m": "meter metre",
    "km": "kilometer kilometre",
    "cm": "centimeter centimetre",
    "mm": "millimeter millimetre",
    "ft": "foot feet",
    "in": "inch inches",
    "%": "percent",
    "year": "yr y annum",
    "month": "mon",
    "day": "d",
    "h": "hr hour",
    "s": "sec second",
    "people": "person inhabitant",
}
_NAMES = {
    spelling + plural: name
    for name, others in _OTHER_NAMES.items()
    for spelling in (name, *others.split())
    for plural in ("", "s" * (len(spelling) > 2))
}
_TERM = re.compile(r"(sq(?:uare)?\b\.?\s*)?([^\W\d]+|[\d.]+|\S)(-?\d)?", re.IGNORECASE)


def _powers(unit: str) -> dict[str, int]:
    """Each base unit's exponent: `mm per year` and `mm yr-1` both give mm 1 and year -1."""
    text = unicodedata.normalize("NFKC", unit.replace("º", "°")).replace("−", "-").replace("_", " ")
    powers: Counter[str] = Counter()
    sign = 1
    for square, word, exponent in _TERM.findall(re.sub(r"\^|\*\*", "", text)):
        name = word if word == "M" else _NAMES.get(word.lower(), word.lower())  # M may be million.
        if name in ("/", "per"):
            sign = -1
        else:
            powers[name] += sign * int(exponent or (2 if square else 1))
    if powers.keys() & {"°C", "°F", "K"}:
        del powers["°"]
    return {} if powers == {"1": 1} else dict(powers)


def same_unit(one: str, other: str) -> bool:
    return _powers(one) == _powers(other)
