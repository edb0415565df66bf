"""Split an answers file into runs, so that different models or settings are not pooled."""

from dataclasses import replace

import numpy as np
import pandas as pd

from landwater.errors import InputError
from landwater.geo.grid import point_ids
from landwater.importers.table import coordinates
from landwater.store.fields import Fields, tidy

MAX_RUNS = 200
_MODEL_COLUMNS = ("model", "model_name", "modelname", "model_id", "llm", "llm_name", "checkpoint")
# These tell runs apart only where one point is asked under several of their values.
_SETTING_COLUMNS = (
    *("phrasing", "prompt_id", "prompt_name", "prompt_style", "variant", "condition", "provider"),
    *("temperature", "thinking", "reasoning", "effort", "reasoning_effort", "quantization"),
)
_REPEAT_WORDS = {"sample", "seed", "trial", "rep", "repeat", "replicate", "attempt", "draw", "i"}
_MOST_SETTINGS = 20
_FEWEST_POINTS = 8  # With fewer, any column may look like a setting.


def split_runs(fields: Fields) -> dict[str, Fields]:
    """By name. A file that names no model has one run, whose name is empty."""
    text = fields.text
    parts: list[pd.Series] = []
    for name in (name for name in (*_MODEL_COLUMNS, *_SETTING_COLUMNS) if name in text):
        rows, written = pd.factorize(text[name])
        cells = pd.Series(np.array(list(map(tidy, written)), object)[rows], text.index)
        cells = cells.groupby(cells.str.casefold()).transform("first")
        kinds = cells[cells != ""].nunique()
        if name in _MODEL_COLUMNS:
            if kinds > 1:
                fields.refuse((cells == "").to_numpy(), "names no model", name)
            if kinds > 1 or (kinds and not parts):
                parts.append(cells if kinds > 1 else pd.Series(cells.max(), cells.index))
        # Where nearly every cell differs, a column such as `reasoning` holds the model's words.
        elif 1 < cells.nunique() <= min(_MOST_SETTINGS, len(text) / 4):
            places = [*parts, point_ids(**coordinates(fields))]
            if cells.groupby(places).nunique().max() > 1:
                parts.append(f"{name}=" + cells)
    if not parts:
        return {"": fields}
    names = parts[0].str.cat(parts[1:], sep=",") if parts[1:] else parts[0]
    if (count := names.nunique()) > MAX_RUNS:
        raise InputError(f"{fields.path} is over the limit of {MAX_RUNS} models; split it")
    return {
        str(name): replace(fields, text=rows, run=str(name) if count > 1 else "")
        for name, rows in text.groupby(names, sort=False)
    }


def repeating_column(fields: Fields, ids: np.ndarray) -> str | None:
    """A column of unknown meaning under each of whose values the points were asked again.

    Unlike one that holds an outcome, it gives most points the same number of rows for each value.
    """
    places, point = np.unique(ids, return_inverse=True)
    if len(places) < _FEWEST_POINTS or len(ids) < 1.5 * len(places):
        return None
    for name, cells in fields.text.drop(columns=["lat", "lon"]).items():
        if _REPEAT_WORDS & set(str(name).split("_")):
            continue
        value, values = pd.factorize(cells)
        if 1 < len(values) <= _MOST_SETTINGS:
            counts = np.zeros((len(places), len(values)), int)
            np.add.at(counts, (point, value), 1)
            usual = np.median(counts, axis=0)
            if (usual > 0).sum() > 1 and (counts == usual).mean() > 0.75:
                return str(name)
    return None
