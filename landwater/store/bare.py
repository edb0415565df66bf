"""Answers from a bare file: a table of points and answers, whoever made it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.errors import Caveat, InputError, some
from landwater.geo.grid import point_ids, wrap_lon
from landwater.geo.lattice import Lattice
from landwater.questions.question import Question
from landwater.store.answers import Answers
from landwater.store.bare_columns import read_answers
from landwater.store.bare_votes import Reading
from landwater.store.fields import Fields
from landwater.store.table import coordinates, read_table

MAX_RUNS = 200
_MODEL_COLUMNS = ("model", "model_name", "model_id", "llm", "checkpoint")
# These tell runs apart only where one point is asked under several of their values.
_SETTING_COLUMNS = (
    *("phrasing", "prompt_id", "prompt_name", "prompt_style", "variant", "condition", "provider"),
    *("temperature", "thinking", "reasoning", "effort", "reasoning_effort", "quantization"),
)


def split_choice(path: Path) -> tuple[Path, str | None]:
    """`FILE:MODEL` chooses one run of a file that holds several."""
    text = str(path)
    if not path.exists():
        for i in (i for i, character in enumerate(text) if character == ":"):
            if Path(text[:i]).is_file():
                return Path(text[:i]), text[i + 1 :]
    return path, None


def read_bare(
    path: Path, question: Question | None = None, run: str | None = None
) -> list[Answers]:
    """One set of answers for each run in the file, or for the one named `run`.

    They are read as answers to `question` if they can be, and otherwise as the columns suggest.
    """
    runs = _runs(read_table(path))
    if run is not None:
        if not (chosen := [name for name in runs if name.casefold() == run.casefold()]):
            known = f"use one of: {some(runs, 20)}" if any(runs) else "give the file alone"
            raise InputError(f"{path} has no model {run!r}; {known}")
        return [_answers(chosen[0], runs[chosen[0]], question)]
    stem = path.resolve().parent.name if path.stem in ("answers", "points") else path.stem
    return [_answers(name if len(runs) > 1 else stem, own, question) for name, own in runs.items()]


def _runs(fields: Fields) -> dict[str, Fields]:
    """Rows of unlike models or settings are never pooled."""
    text = fields.text
    parts: list[pd.Series] = []
    for name in (name for name in (*_MODEL_COLUMNS, *_SETTING_COLUMNS) if name in text):
        cells = text[name].str.strip()
        cells = cells.groupby(cells.str.casefold()).transform("first")
        kinds = cells[cells != ""].nunique()
        if name in _MODEL_COLUMNS:
            if kinds > 1:
                fields.refuse((cells == "").to_numpy(), "names no model", name)
            if kinds > 1 or (kinds and not parts):
                parts.append(cells if kinds > 1 else pd.Series(cells.max(), cells.index))
        # Where nearly every cell differs, a column such as `reasoning` holds the model's words.
        elif 1 < cells.nunique() <= min(20, len(text) / 4):
            places = [*parts, point_ids(**coordinates(fields))]
            if cells.groupby(places).nunique().max() > 1:
                parts.append(f"{name}=" + cells)
    if not parts:
        return {"": fields}
    names = parts[0].str.cat(parts[1:], sep=",") if parts[1:] else parts[0]
    if names.nunique() > MAX_RUNS:
        raise InputError(f"{fields.path} is over the limit of {MAX_RUNS} models; split it")
    return {str(name): replace(fields, text=rows) for name, rows in text.groupby(names, sort=False)}


def _answers(name: str, fields: Fields, question: Question | None) -> Answers:
    where = coordinates(fields)
    reading = read_answers(fields, question)
    ids, answered = point_ids(**where), reading.answered
    if not answered.any():
        raise InputError(f"{fields.path} has no answer in any row of {name}; check the file")
    asked = np.unique(ids, return_index=True)[1]
    rows = replace(fields, text=fields.text[answered])
    first, columns, notes = (_tally if reading.tally else _once)(rows, ids[answered], reading)
    table = pd.DataFrame({key: value[answered][first] for key, value in where.items()} | columns)
    lattice, moved = _lattice({key: value[asked] for key, value in where.items()}, notes)
    if lattice and moved:
        centres = lattice.nearest(lat=table["lat"].to_numpy(), lon=table["lon"].to_numpy())
        table = table.assign(cell_lat=centres["lat"], cell_lon=centres["lon"])
        table = table.iloc[np.argsort(point_ids(**centres))].reset_index(drop=True)
    return Answers(
        name=name,
        task=reading.task,
        readout=reading.readout,
        table=table,
        lattice=lattice,
        grid_points=_whole_size(lattice, where["lat"]) if lattice else None,
        notes=(*reading.notes, *notes),
        unanswered=len(asked) - len(table),
    )


_Gathered = tuple[np.ndarray, dict[str, np.ndarray], list[str]]


def _tally(rows: Fields, ids: np.ndarray, reading: Reading) -> _Gathered:
    """Each point's first row, in grid order, and the readings of all its votes."""
    assert reading.tally
    _, first, point = np.unique(ids, return_index=True, return_inverse=True)
    return first, reading.tally(point, reading.columns["vote"][reading.answered]), []


def _once(rows: Fields, ids: np.ndarray, reading: Reading) -> _Gathered:
    """A grid from -180 to 180, or 0 to 360, holds one meridian twice. No other point may repeat."""
    written, notes = pd.DataFrame({"id": ids, "lon": rows.numbers("lon")}), []
    rows.refuse(written.duplicated().to_numpy(), "the point is there twice")
    first = written.sort_values(["id", "lon"]).drop_duplicates("id").index.to_numpy()
    if (again := written["lon"].drop(first)).size:
        rows.refuse(written.index.isin(again.index[again % 180 != 0]), "the point is there twice")
        notes.append(
            f"{len(again):,} rows at longitude {again.iloc[0]:g} repeat the points at "
            f"{again.iloc[0] - 360:g} and are left out."
        )
    columns = {name: own[reading.answered][first] for name, own in reading.columns.items()}
    return first, columns, notes


def _lattice(where: dict[str, np.ndarray], notes: list[str]) -> tuple[Lattice | None, bool]:
    """The points' lattice, and whether they are off its centres. Adds to `notes`."""
    lattice = Lattice.infer(**where)
    if lattice and 2 * len(where["lat"]) >= lattice.size:
        return lattice, False
    if near := Lattice.around(**where):
        centres = near.nearest(**where)
        off = np.abs([centres["lat"] - where["lat"], wrap_lon(centres["lon"] - where["lon"])]).max()
        notes.append(
            Caveat(
                f"The points are up to {off:.2g}° off a {near.label} grid. Each is scored where it "
                "is; rows, weights and maps go by its grid cell."
            )
        )
        return near, True
    rows = np.unique(where["lat"])
    if lattice is None or (np.diff(rows) < 1).any():
        notes.append(
            f"The points lie on {len(rows):,} latitudes. A score within rows pairs only points of "
            "exactly one latitude, so it does not compare with a full grid's."
        )
    return lattice, False


def _whole_size(lattice: Lattice, lat: np.ndarray) -> int:
    """A grid of corners is whole without a pole's row, which has no area."""
    poles = lattice.lat[np.abs(lattice.lat) > 89.999]
    absent = sum(np.abs(lat - pole).min() > lattice.lat_step / 2 for pole in poles)
    return lattice.size - int(absent) * len(lattice.lon)
