"""Read an answers file: a table of points and answers, whoever made it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.errors import Caveat, InputError, brief, some
from landwater.geo.grid import point_ids, wrap_lon
from landwater.geo.lattice import Lattice
from landwater.importers.columns import read_answers
from landwater.importers.runs import repeating_column, split_runs
from landwater.importers.table import column_name, coordinates, read_table
from landwater.importers.votes import GAP, UNREAD, Columns, Reading
from landwater.questions.candidates import Candidates
from landwater.questions.question import Question
from landwater.readouts.votes import vote_readings
from landwater.store.answers import Answers
from landwater.store.fields import Fields

Covers = Callable[..., np.ndarray]  # Which of the points at `lat` and `lon` are scored.
_MOST_UNREAD = 0.1  # Of the rows. More suggests a word or a language that the task does not know.


def split_choice(path: Path) -> tuple[Path, str | None]:
    """`FILE:MODEL` chooses one run of a file that holds several."""
    text = str(path)
    if not path.exists():
        for i in (i for i, character in enumerate(text) if character == ":"):
            if Path(text[:i]).is_file():
                return Path(text[:i]), text[i + 1 :]
    return path, None


def read_answers_file(
    path: Path,
    question: Question | None = None,
    run: str | None = None,
    *,
    answer_column: str | None = None,
    covers: Covers | None = None,
) -> list[Answers]:
    """One set of answers for each run in the file, or for the one named `run`.

    They are read as answers to `question` if they can be, and otherwise as the columns suggest.
    `answer_column` is the model's column if the file has it.
    """
    fields = read_table(path)
    if (column := column_name(answer_column or "")) in fields.text.columns.drop(["lat", "lon"]):
        fields = replace(fields, answer_column=column)
    runs = split_runs(fields)
    if run is not None:
        if not (chosen := [name for name in runs if name.casefold() == run.casefold()]):
            known = f"use one of: {some(runs, 20)}" if any(runs) else "give the file alone"
            raise InputError(f"{path} has no model {run!r}; {known}")
        return [_answers(chosen[0], runs[chosen[0]], question, covers)]
    stem = path.resolve().parent.name if path.stem in ("answers", "points") else path.stem
    return [
        _answers(name if len(runs) > 1 else stem, rows, question, covers)
        for name, rows in runs.items()
    ]


def _answers(
    name: str, fields: Fields, question: Question | None, covers: Covers | None
) -> Answers:
    where = coordinates(fields)
    reading = read_answers(fields, question)
    ids, answered, notes = point_ids(**where), reading.answered, list(reading.notes)
    if reading.candidates:
        scored = covers if question and reading.task == question.task else None
        notes += _unread(fields, reading, where, scored)
        # An unread reply stays with its point's votes, for the worst case.
        answered = (reading.columns["vote"] != GAP) & np.isin(ids, ids[answered])
    if not answered.any():
        raise InputError(f"{fields.source} has no answer in any row; check the file")
    rows = replace(fields, text=fields.text[answered])
    columns = {column: values[answered] for column, values in reading.columns.items()}
    if reading.candidates:
        first, columns = _tally(rows, ids[answered], columns["vote"], reading.candidates, notes)
    else:
        first = _distinct_rows(rows, ids[answered], notes)
        columns = {column: values[first] for column, values in columns.items()}
    asked = np.unique(ids, return_index=True)[1]
    lattice, moved = _lattice({key: value[asked] for key, value in where.items()}, notes)
    places, order = pd.DataFrame(where), ids
    if lattice and moved:
        centres = lattice.nearest(**where)
        places = places.assign(cell_lat=centres["lat"], cell_lon=centres["lon"])
        order = point_ids(**centres)
    file_truth = {key: values for key, values in reading.columns.items() if key == "truth_m"}
    table = places[answered].iloc[first]
    table = table.join(pd.DataFrame(columns, table.index))
    return Answers(
        name=name,
        task=reading.task,
        readout=reading.readout,
        table=table.iloc[np.argsort(order[table.index])].reset_index(drop=True),
        lattice=lattice,
        grid_points=_whole_size(lattice, where["lat"]) if lattice else None,
        notes=tuple(notes),
        failed=places.assign(**file_truth).iloc[asked[~np.isin(ids[asked], ids[answered])]],
        answer_column=fields.answer_column,
    )


def _unread(
    fields: Fields, reading: Reading, where: dict[str, np.ndarray], covers: Covers | None
) -> list[str]:
    """A note that quotes the unread replies. Too many of them are an error."""
    unread, scored = reading.columns["vote"] == UNREAD, np.ones(len(fields.text), bool)
    if unread.any() and covers:
        scored = covers(**where)
        unread &= scored
    if unread.sum() > _MOST_UNREAD * scored.sum():
        assert reading.candidates
        words = [text.strip() for text in reading.candidates.texts]
        wanted = " or ".join(words) if len(words) == 2 else f"one of {some(words, 3)}"
        fields.refuse(
            unread,
            f"is not {wanted}, nor a sentence that can be read as one with certainty",
            reading.column,
            fix=f"{unread.sum():,} of {scored.sum():,} replies are unread, so put each answer "
            "alone in a column and name it with --answer-column",
        )
    texts = fields.text[reading.column][unread].value_counts().index
    quoted = some((brief(repr(text), 30) for text in texts), 3)
    return [Caveat(f"{unread.sum():,} replies give no clear answer: {quoted}.")] * bool(len(texts))


def _tally(
    rows: Fields, ids: np.ndarray, votes: np.ndarray, candidates: Candidates, notes: list[str]
) -> tuple[np.ndarray, Columns]:
    """Each point's first row, in grid order, and the readings of its votes. Adds to `notes`."""
    _, first, point = np.unique(ids, return_index=True, return_inverse=True)
    if column := repeating_column(rows, ids):
        pooled = f"Votes are pooled over the column {column}. "
        notes.append(Caveat(pooled + "To score each of its values alone, rename it model."))
    counts = np.zeros((len(first), len(candidates.labels) + 2))
    np.add.at(counts, (point, votes), 1)  # UNREAD indexes the last column.
    return first, vote_readings(candidates, counts)


def _distinct_rows(rows: Fields, ids: np.ndarray, notes: list[str]) -> np.ndarray:
    """Each point's row. Only the meridian that both ends a grid and begins it may repeat."""
    written = pd.DataFrame({"id": ids, "lon": rows.numbers("lon")})
    if (twice := written.duplicated().to_numpy()).any() and (column := repeating_column(rows, ids)):
        raise InputError(
            f"{rows.path} has each point again for each {column}; "
            "rename that column model to score each of its values alone"
        )
    rows.refuse(twice, "the point is there twice")
    first = written.sort_values(["id", "lon"]).drop_duplicates("id").index.to_numpy()
    if (again := written["lon"].drop(first)).size:
        rows.refuse(written.index.isin(again.index[again % 180 != 0]), "the point is there twice")
        notes.append(
            f"{len(again):,} rows at longitude {again.iloc[0]:g} repeat the points at "
            f"{again.iloc[0] - 360:g} and are left out."
        )
    return first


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
    return lattice, False


def _whole_size(lattice: Lattice, lat: np.ndarray) -> int:
    """A grid of corners is whole without a pole's row, which has no area."""
    poles = lattice.lat[np.abs(lattice.lat) > 89.999]
    absent = sum(np.abs(lat - pole).min() > lattice.lat_step / 2 for pole in poles)
    return lattice.size - int(absent) * len(lattice.lon)
