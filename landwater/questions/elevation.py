"""The elevation questions. Off the Earth, those for a number are MoonMapBench's, to the letter."""

from landwater.errors import require_choice
from landwater.questions.question import ALL, REVERSED, Question

UNKNOWN_BODY = "elevation"  # The task of an answers file of heights, until the user names the body.

_DATUM = {
    "earth": "on Earth in meters, relative to sea level (negative for the sea floor)",
    "moon": "on the Moon in meters, relative to the lunar reference radius of 1737.4 km",
    "mars": "on Mars in meters, relative to the Martian areoid (the standard zero-elevation datum)",
    "mercury": "on Mercury in meters, relative to Mercury's reference radius of 2439.4 km",
}
_EDGES_KM: dict[str, tuple[float, ...]] = {
    "earth": (-11, -5, -4, -3, -2, -0.2, 0, 0.2, 0.5, 1, 2, 3, 9),
    "moon": (-9, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 11),
    "mars": (-9, -5, -4, -3, -2, -1, 0, 1, 2, 3, 5, 8, 22),
    "mercury": (-6, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 5),
}
_PLACE = {
    "hemisphere": "{lat}, {lon}",
    "signed": "The coordinate is in decimal degrees (positive latitude is north, positive "
    "longitude is east). Latitude: {lat}, Longitude: {lon}",
}
_GUESS = "If you are unsure, give your best guess. Say only the {0}. Do not say anything else. "
_INSISTENT = _GUESS.replace(
    "guess.",
    "guess: an estimate is fine, but always answer with a {0} and never say that you don't know.",
)


def elevation_phrasings(*, number: bool) -> list[str]:
    orders = [""] if number else ["", REVERSED]
    return [name + order for name in (*_PLACE, "insistent") for order in orders]


def elevation_question(
    body: str, phrasing: str = "hemisphere", *, number: bool = False
) -> Question:
    """`insistent` is `hemisphere` with the firmer sentence that MoonMapBench gives Grok.

    A reversed phrasing letters the bands from the highest.
    """
    require_choice("elevation phrasing", phrasing, [*elevation_phrasings(number=number), ALL])
    name, phrasing = phrasing, phrasing.removesuffix(REVERSED)
    coordinates = phrasing if phrasing in _PLACE else "hemisphere"
    common = {"name": name, "task": body, "coordinates": coordinates}
    place, guess = _PLACE[coordinates], _GUESS if phrasing in _PLACE else _INSISTENT
    subject = f"the elevation of this location {_DATUM[body]}"
    if number:
        message = f"Say {subject}. {guess.format('number')}{place}"
        return Question.of({**common, "message": message})
    message = f"Which band holds {subject}?\n{{bands}}\n{guess.format('letter')}{place}"
    letters = sorted("ABCDEFGHIJKL", reverse=name != phrasing)
    bands = {"edges_m": [km * 1000 for km in _EDGES_KM[body]], "letters": letters}
    return Question.of({**common, "message": message, "bands": bands})
