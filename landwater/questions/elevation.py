"""The elevation questions. Those for a number are MoonMapBench's, kept to the letter."""

from landwater.errors import require_choice
from landwater.questions.question import Question

UNKNOWN_BODY = "elevation"  # The task of a bare file of heights, until the user names the body.

_DATUM = {
    "moon": "on the Moon in meters, relative to the lunar reference radius of 1737.4 km",
    "mars": "on Mars in meters, relative to the Martian areoid (the standard zero-elevation datum)",
    "mercury": "on Mercury in meters, relative to Mercury's reference radius of 2439.4 km",
}
_EDGES_KM: dict[str, tuple[float, ...]] = {
    "moon": (-9, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 11),
    "mars": (-9, -5, -4, -3, -2, -1, 0, 1, 2, 3, 5, 8, 22),
    "mercury": (-6, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 5),
}
_PLACE = {
    "hemisphere": "{lat}, {lon}",
    "signed": "The coordinate is in decimal degrees (positive latitude is north, positive "
    "longitude is east). Latitude: {lat}, Longitude: {lon}",
}
_GUESS = "If you are unsure, give your best guess. Say only the {}. Do not say anything else. "


def elevation_question(
    body: str, phrasing: str = "hemisphere", *, number: bool = False
) -> Question:
    require_choice("elevation phrasing", phrasing, _PLACE)
    common = {"name": phrasing, "task": body, "coordinates": phrasing}
    subject = f"the elevation of this location {_DATUM[body]}"
    if number:
        message = f"Say {subject}. {_GUESS.format('number')}{_PLACE[phrasing]}"
        return Question.of({**common, "message": message})
    message = f"Which band holds {subject}?\n{{bands}}\n{_GUESS.format('letter')}{_PLACE[phrasing]}"
    bands = {"edges_m": [km * 1000 for km in _EDGES_KM[body]], "letters": list("ABCDEFGHIJKL")}
    return Question.of({**common, "message": message, "bands": bands})
