"""How figures, cards and tables write numbers and names."""

from collections.abc import Callable
from typing import Any

from landwater.geo.grid import BODIES, LAND_WATER

Form = Callable[[float], str]
UNDEFINED = "n/a"

percent: Form = "{:.1%}".format
ratio: Form = "{:z.3f}".format
metres: Form = "{:z,.1f} m".format
whole_metres: Form = "{:z,.0f} m".format

READOUTS = {
    "logits": "log-probabilities",
    "probability": "probabilities",
    "votes": "votes",
    "bands": "bands",
    "number": "number",
}
BASELINES = {
    "always_water": "Always Water",
    "quadrant_only": "Quadrant only",
    "latitude_only": "Latitude only",
    "always_zero": "Always 0 m",
    "always_mean": "Always mean",
    "cell_average": "Cell mean",
    "right_band": "Right band",
}


def show(value: float | None, form: Form) -> str:
    return UNDEFINED if value is None else form(value)


def interval(found: dict[str, Any], key: str, form: Form) -> str:
    """The 95% interval of `found[key]`, or nothing if it has none."""
    ends = (found.get("intervals") or {}).get(key)
    return f"{form(ends[0]).removesuffix(' m')} to {form(ends[1])}" if ends else ""


def with_interval(found: dict[str, Any], key: str, form: Form) -> str:
    value, ends = show(found[key], form), interval(found, key, form)
    return f"{value} ({ends})" if ends else value


def task_title(task: str) -> str:
    if task == LAND_WATER:
        return "Land or water"
    return f"Elevation of {_body(task)}" if task in BODIES else "Elevation"


def _body(task: str) -> str:
    return {LAND_WATER: "the Earth", "moon": "the Moon"}.get(task, task.capitalize())


def truth_title(task: str, source: str) -> str:
    name = _body(task).removeprefix("the ") if task in (LAND_WATER, *BODIES) else "surface"
    return f"The real {name}: {source}"


def headline(scores: dict[str, Any]) -> str:
    """One line for a map's title."""
    partial = "Partial run. " if scores["partial"] else ""
    if scores["task"] == LAND_WATER:
        return (
            f"{partial}By area: AUC {show(scores['auc_weighted'], ratio)}, "
            f"accuracy {show(scores['accuracy_weighted'], percent)} "
            f"(always Water {show(scores['floor_weighted'], percent)})"
        )
    return (
        f"{partial}Skill {show(scores['skill'], ratio)}, MAE {show(scores['mae_m'], whole_metres)} "
        f"(always the mean {show(scores['mae_mean_m'], whole_metres)})"
    )
