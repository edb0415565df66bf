"""The built-in questions. Their wording is the experiment: it is kept to the letter.

`hemisphere` is Henry's, the other land and water phrasings are Favio Vazquez's, and the number
questions are MoonMapBench's.
"""

from pathlib import Path

from landwater.base.settings import read_toml
from landwater.errors import InputError, require_choice
from landwater.geo.grid import BODIES, LAND_WATER
from landwater.questions.question import Question

_LETTERS_NOTE = (
    "Land or Water? The coordinate below is in degrees with hemisphere letters (N or S for "
    "latitude, E or W for longitude). Answer with exactly one word: Land or Water.\n"
)
_LAND_WATER = {
    "hemisphere": "If this location is over land, say 'Land'. If this location is over water, "
    "say 'Water'. Do not say anything else. {lat}, {lon}",
    "signed": "Land or Water? The coordinate below is in decimal degrees (positive latitude is "
    "north, positive longitude is east). Answer with exactly one word: Land or Water.\n"
    "Latitude: {lat}, Longitude: {lon}",
    "nsew": _LETTERS_NOTE + "Latitude: {lat}, Longitude: {lon}",
    "deg": _LETTERS_NOTE + "Coordinates: {lat} {lon}",
}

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


def is_question_file(task: str) -> bool:
    return task.lower().endswith(".toml")


def load_question(task: str, phrasing: str | None = None, readout: str | None = None) -> Question:
    """A built-in question, or the one in the TOML file that `task` names."""
    if is_question_file(task):
        if phrasing or readout:
            raise InputError(
                f"{task} sets its own phrasing and readout; drop --phrasing and --readout"
            )
        path = Path(task)
        return Question.of({"name": path.stem, **read_toml(path)}, path)
    require_choice("task", task, [LAND_WATER, *BODIES, "FILE.toml"])
    phrasing = phrasing or "hemisphere"
    common = {"name": phrasing, "task": task, "coordinates": phrasing}
    if task == LAND_WATER:
        require_choice("phrasing", phrasing, _LAND_WATER)
        if readout:
            raise InputError(
                "--readout is for elevation; drop it or add --task moon, mars or mercury"
            )
        answers = {"land": "Land", "water": "Water"}
        return Question.of({**common, "message": _LAND_WATER[phrasing], "answers": answers})
    require_choice("elevation phrasing", phrasing, _PLACE)
    require_choice("readout", readout or "bands", ("bands", "number"))
    subject = f"the elevation of this location {_DATUM[task]}"
    if readout == "number":
        message = f"Say {subject}. {_GUESS.format('number')}{_PLACE[phrasing]}"
        return Question.of({**common, "message": message})
    message = f"Which band holds {subject}?\n{{bands}}\n{_GUESS.format('letter')}{_PLACE[phrasing]}"
    bands = {"edges_m": [km * 1000 for km in _EDGES_KM[task]], "letters": list("ABCDEFGHIJKL")}
    return Question.of({**common, "message": message, "bands": bands})


def is_builtin(question: Question) -> bool:
    readout = None if question.task == LAND_WATER else question.readout
    try:
        builtin = load_question(question.task, question.name, readout)
    except InputError:
        return False
    return builtin.model_dump() == question.model_dump()
