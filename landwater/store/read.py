"""Read a run folder, finished or not, without changing it."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.base.files import read_text
from landwater.base.hashing import file_sha256, text_sha256
from landwater.errors import InputError
from landwater.geo.lattice import Lattice
from landwater.store.answers import Answers, echo_share, two_way
from landwater.store.fields import MAX_TABLE_MB, Fields
from landwater.store.record import ANSWERS, MAP, Record, read_record
from landwater.store.rows import Layout, parse_number, split_texts


def stored_sha256(path: Path) -> str:
    """Text is hashed with `\\n` line ends, so that a Windows checkout has the same hashes."""
    if path.name == MAP:
        return file_sha256(path, afresh=True)
    return text_sha256(read_text(path, limit_mb=MAX_TABLE_MB))


@dataclass(frozen=True)
class Rows:
    """The whole lines of answers.csv, in file order. `index` is each one's place in the grid."""

    index: np.ndarray
    lines: list[str]
    table: pd.DataFrame
    sha256: str


def read_rows(folder: Path, record: Record) -> Rows:
    """Refuses a row that is malformed, off the grid, repeated, or at odds with itself.

    A last line with no line end was cut short by a crash, and is left out.
    """
    path, layout = folder / ANSWERS, Layout(record.question)
    text = read_text(path, limit_mb=MAX_TABLE_MB) if path.exists() else ""
    header, *lines = [line + "\n" for line in text.split("\n")[:-1]] or [""]
    if header and header.strip().split(",") != layout.header:
        raise InputError(f"{path} does not begin with {','.join(layout.header)}; restore it")
    numbers = [number for number, line in enumerate(lines, 2) if line.strip()]
    lines = [line for line in lines if line.strip()]
    try:
        values = [next(csv.reader([line])) for line in lines]
    except csv.Error as error:
        raise InputError(f"{path} is damaged: {error}; restore it") from error
    fields = Fields.of(path, layout.header, values, numbers)
    lat, lon = fields.numbers("lat", -90, 90), fields.numbers("lon", -180, 180)
    index = record.grid.find(lat=lat, lon=lon)
    fields.refuse(index < 0, "the point is not on this run's grid")
    fields.refuse(pd.Series(index).duplicated().to_numpy(), "the point is there twice")
    table = pd.DataFrame({"lat": lat, "lon": lon, **_checked_readout(fields, layout, record)})
    if lines and layout.readout == "number":
        said = [list(map(parse_number, split_texts(cell))) for cell in fields.text["answers"]]
        table["echo"] = echo_share(said, lat=lat, lon=lon)
    return Rows(index, lines, table, text_sha256(text))


def _checked_readout(fields: Fields, layout: Layout, record: Record) -> dict[str, np.ndarray]:
    columns = {name: fields.numbers(name) for name in layout.logp_columns}
    logp = np.column_stack(list(columns.values()))
    total = np.logaddexp.reduce(logp, axis=1)
    fields.refuse(total > 1e-5, "the probabilities add up to more than 1")
    texts = list(map(split_texts, fields.text.get("answers", [])))
    stored = fields.numbers(layout.derived)
    slack = 1e-8 if layout.readout == "words" else 2e-3
    follows = np.abs(layout.derive(logp, texts) - stored) <= slack
    fields.refuse(~follows, "does not follow from the rest of its row", layout.derived)
    top = fields.text["top_token"].to_numpy()
    for i, piece in enumerate(record.prompt.answer_pieces):
        is_top = top == ascii(piece)
        wrong = np.where(is_top, logp[:, i] < logp.max(axis=1), logp[:, i] > np.log(0.501))
        fields.refuse(wrong, "is not the likeliest token of its row", "top_token")
    derived = two_way(*logp.T) if layout.readout == "words" else {"elevation_m": stored}
    return {**derived, **columns, "mass": np.exp(total)}


def read_run(folder: Path) -> Answers:
    record = read_record(folder)
    rows = read_rows(folder, record)
    if not rows.lines:
        raise InputError(f"{folder} holds no answers yet; repeat its `landwater run` command")
    notes = []
    if record.finished and rows.sha256 != record.sha256["answers.csv"]:
        notes.append(f"WARNING: {ANSWERS} has changed since the run finished; do not trust it.")
    if record.self_check and not record.self_check.passed:
        notes.append(
            "WARNING: the shared engine differed from the plain one by up to "
            f"{record.self_check.largest_difference:.2g} in log-odds; repeat with --engine plain."
        )
    readout = record.question.readout
    return Answers(
        name=folder.resolve().name,
        task=record.question.task,
        readout="logits" if readout == "words" else readout,
        table=rows.table.iloc[np.argsort(rows.index)].reset_index(drop=True),
        lattice=Lattice.of_grid(record.grid),
        grid_points=record.grid.size,
        notes=tuple(notes),
        record=record.model_dump(mode="json"),
    )
