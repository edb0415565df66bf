"""The land and water questions. Their wording is the experiment: it is kept to the letter.

`hemisphere` is Henry's, and the other phrasings are Favio Vazquez's.
"""

from landwater.errors import require_choice
from landwater.questions.candidates import Words
from landwater.questions.question import Question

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


def is_published(question: Question) -> bool:
    """Whether it is a published wording, whose results were read from first tokens."""
    wording = question.model_dump(exclude={"name", "readout"})
    published = map(land_water_question, _MESSAGES)
    return any(wording == each.model_dump(exclude={"name", "readout"}) for each in published)


def land_water_question(phrasing: str = "hemisphere") -> Question:
    require_choice("phrasing", phrasing, _MESSAGES)
    wording = {"name": phrasing, "coordinates": phrasing, "message": _MESSAGES[phrasing]}
    return Question.of(wording | {"task": LAND_WATER, "answers": WORDS})
