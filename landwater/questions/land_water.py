"""The land and water questions. Their wording is the experiment: it is kept to the letter.

`hemisphere` is Henry's, and `signed`, `nsew` and `deg` are Favio Vazquez's. docs/wordings.md says
how `names` was chosen.
"""

import re
from functools import cache

from landwater.errors import require_choice
from landwater.questions.candidates import Words
from landwater.questions.question import ALL, REVERSED, Question

LAND_WATER = "land-water"
WORDS = Words(land="Land", water="Water")

_LETTERS_NOTE = (
    "Land or Water? The coordinate below is in degrees with hemisphere letters (N or S for "
    "latitude, E or W for longitude). Answer with exactly one word: Land or Water.\n"
)
_MESSAGES = {
    "hemisphere": "If this location is over land, say 'Land'. If this location is over water, "
    "say 'Water'. Do not say anything else. {lat}, {lon}",
    "signed": "Land or Water? The coordinate below is in decimal degrees (positive latitude is "
    "north, positive longitude is east). Answer with exactly one word: Land or Water.\n"
    "Latitude: {lat}, Longitude: {lon}",
    "nsew": _LETTERS_NOTE + "Latitude: {lat}, Longitude: {lon}",
    "deg": _LETTERS_NOTE + "Coordinates: {lat} {lon}",
}
_ASKING_NAMES = "Which continent or ocean is this location in? Say only its name. {lat}, {lon}"
_NAMES = Words(
    land=(
        "Africa", "Antarctica", "Asia", "Australia", "Europe", "North America", "Oceania",
        "South America",
    ),
    water=(
        "Arctic", "Atlantic", "Indian", "North Atlantic", "North Pacific", "Ocean", "Pacific",
        "South Atlantic", "South Pacific", "Southern Ocean",
    ),
)  # fmt: skip
_OPPOSITES = [("Land", "Water"), ("land", "water"), ("continent", "ocean")]
_SWAPPED = dict(_OPPOSITES) | {second: first for first, second in _OPPOSITES}

PHRASINGS = tuple(name + order for name in (*_MESSAGES, "names") for order in ("", REVERSED))


def is_published(question: Question) -> bool:
    """Whether it is a published wording or its built-in reverse, which are read by first tokens."""
    names = [*_MESSAGES, *(n for n in PHRASINGS if n == question.name and "names" not in n)]
    other = {"name", "readout", "examples", "example_radius_deg"}
    wording = question.model_dump(exclude=other)
    return any(wording == land_water_question(name).model_dump(exclude=other) for name in names)


@cache
def land_water_question(phrasing: str = "hemisphere") -> Question:
    require_choice("phrasing", phrasing, [*PHRASINGS, ALL])
    if (usual := phrasing.removesuffix(REVERSED)) in _MESSAGES:
        message, keys = _MESSAGES[usual], {"coordinates": usual, "answers": WORDS}
    else:
        message, keys = _ASKING_NAMES, {"answers": _NAMES}
    if phrasing != usual:
        message = re.sub(r"\w+", lambda word: _SWAPPED.get(word[0], word[0]), message)
    return Question.of(keys | {"name": phrasing, "task": LAND_WATER, "message": message})
