"""Read what earlier releases stored. The rest of the package sees only the current format.

Upgrading happens in memory. A record is rewritten only when its run is resumed or scored again.
"""

import re
from pathlib import Path
from typing import Any

from landwater.errors import InputError
from landwater.store.arithmetic import STOCK

FORMAT_VERSION = 3


def upgrade_record(values: dict[str, Any], path: Path) -> dict[str, Any]:
    """Give a record's JSON the current layout. `format_version` stays as stored."""
    if (version := values.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format_version {version!r}, and this landwater reads up to "
            f"{FORMAT_VERSION}; upgrade landwater"
        )
    try:
        if "model" in values.get("inputs", ()):
            values = _upgrade_probe(values)
        if version in (1, 2) and "service" not in values["model"]:
            values = {"arithmetic": STOCK} | values  # There was no other.
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} lacks part of its record; restore it from a copy") from error
    return values


def _upgrade_probe(values: dict[str, Any]) -> dict[str, Any]:
    """A probe used to keep its model, machines and timing under keys that a run does not have."""
    inputs, reading = dict(values["inputs"]), dict(values["reading"])
    unknown = {"engine": "shared", "threads": 0, "lanes": 0}
    workers = [unknown | {"machine": machine} for machine in reading.pop("machines")]
    moved = {key: reading.pop(key) for key in ("decoded_tokens", "seconds")}
    moved |= {"model": inputs.pop("model"), "stints": workers}
    return values | moved | {"inputs": inputs, "reading": reading}


def is_same_header(stored: str, current: str) -> bool:
    """Earlier releases left combining marks, such as Hindi's vowels, out of a column's name."""
    return re.findall(r"[^\W_]+|,", stored) == re.findall(r"[^\W_]+|,", current)


def may_use_earlier_scoring(format_version: int) -> bool:
    """Whether scores.json may predate today's reading of replies and scores of classes.

    It then takes each row's counts as stored, resamples the whole map for a class's interval, and
    has centred scores even where the truth is one class.
    """
    return format_version < 3
