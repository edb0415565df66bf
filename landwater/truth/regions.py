"""What `--region` names: a box, a continent or a country."""

import difflib
import re
import unicodedata

import numpy as np

from landwater.errors import InputError
from landwater.geo.regions import Region
from landwater.geo.worlds import EARTH
from landwater.questions.places import CONTINENTS, COUNTRIES, find_country
from landwater.truth.places import builtin_classes

_KINDS = dict.fromkeys(COUNTRIES, "countries") | dict.fromkeys(CONTINENTS, "continents")
# Countries' ISO codes that also abbreviate a continent.
_AMBIGUOUS = {"af": "Africa", "as": "Asia", "na": "North America", "sa": "South America"}


def _folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", name)).casefold()


def find_region(text: str | None, world: str | None) -> Region | None:
    if text is None:
        return None
    names = {_folded(name): name for name in _KINDS}
    if continent := _AMBIGUOUS.get(_folded(text)):
        raise InputError(
            f"--region {text} could be {find_country(text)} or {continent}; give the whole name"
        )
    if name := names.get(_folded(text)) or find_country(text):
        if world != EARTH:
            raise InputError(f"{name} is on the Earth; for this task give a box, as W,S,E,N")
        return Region.of_box(*builtin_classes(_KINDS[name]).bounds(name), name)
    try:
        west, south, east, north = map(float, re.split(r"[,;\s]+", text.strip().replace("−", "-")))
    except ValueError as error:
        near = [names[each] for each in difflib.get_close_matches(_folded(text), names)]
        raise InputError(
            f"--region {text!r} is no box, continent or country; give W,S,E,N in degrees, "
            f"or a name such as {' or '.join(near or ['Africa'])}"
        ) from error
    return Region.of_box(west, south, east, north)


def inside(region: Region | None, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """A named region is the place's own land, not the box around it."""
    if region is None:
        return np.ones(len(lat), bool)
    if region.name is None:
        return region.box_holds(lat=lat, lon=lon)
    if region.name not in _KINDS:
        raise InputError(f"there is no continent or country {region.name!r}; upgrade landwater")
    key = builtin_classes(_KINDS[region.name])
    return key.classes(lat=lat, lon=lon) == key.names.index(region.name)
