"""Read a run folder, finished or not, without changing it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.base.files import read_text
from landwater.base.hashing import file_sha256, text_file_sha256, text_sha256
from landwater.errors import Caveat, InputError
from landwater.geo.coverage import is_uneven
from landwater.geo.grid import Grid
from landwater.geo.lattice import Lattice
from landwater.geo.points import Points
from landwater.questions.question import Question
from landwater.readouts import earlier, readout_of
from landwater.store.answers import Answers
from landwater.store.arrays import array_files
from landwater.store.columns import stored_points
from landwater.store.fields import MAX_TABLE_MB
from landwater.store.record import (
    ANSWERS,
    RECORD,
    SCORES,
    THOUGHTS,
    BaseRecord,
    Record,
    read_record,
)
from landwater.store.rows import header_line, parse_lines
from landwater.store.thoughts import ThoughtFile
from landwater.store.upgrade import is_same_header


def stored_sha256(path: Path) -> str:
    """Text is hashed with `\\n` line ends, so that a Windows checkout has the same hashes."""
    if path.suffix in (".csv", ".json", ".jsonl"):
        return text_file_sha256(path)
    return file_sha256(path, afresh=True)


def edited_files(folder: Path, record: BaseRecord, names: Iterable[str]) -> list[str]:
    """Those of the named files that exist and no longer have their recorded hash."""
    hashed = [name for name in names if name in record.sha256 and (folder / name).is_file()]
    return [name for name in hashed if stored_sha256(folder / name) != record.sha256[name]]


@dataclass(frozen=True)
class Rows:
    """The whole lines of answers.csv, in file order. `index` is each one's place in `points`."""

    points: Points
    index: np.ndarray
    lines: list[str]
    table: pd.DataFrame  # Indexed by line number. As this release reads the replies.
    stored: pd.DataFrame  # The same, as they were read when stored.
    edited: str | None  # The name of a file of results that has changed since the run finished.
    sha256: str


def read_rows(folder: Path, record: Record) -> Rows:
    """Refuses a row that is malformed, off the run's points, repeated, or at odds with itself.

    A last line with no line end was cut short by a crash, and is left out.
    """
    path, readout = folder / ANSWERS, readout_of(record.question)
    text = read_text(path, limit_mb=MAX_TABLE_MB) if path.exists() else ""
    header, *lines = [line + "\n" for line in text.split("\n")[:-1]] or [""]
    wanted = header_line(readout.columns).strip()
    if header and not is_same_header(header, wanted):
        raise InputError(f"{path} does not begin with {wanted}; restore it")
    numbers = [number for number, line in enumerate(lines, 2) if line.strip()]
    lines = [line for line in lines if line.strip()]
    fields, table = parse_lines(path, readout.columns, lines, numbers)
    points = stored_points(folder, record)
    index = points.find(lat=table["lat"].to_numpy(), lon=table["lon"].to_numpy())
    fields.refuse(index < 0, "the point is not one of this run's")
    fields.refuse(pd.Series(index).duplicated().to_numpy(), "the point is there twice")
    single = (record.samples or 1) == 1
    for fault in earlier.faults(readout, table, record.prompt.answer_pieces if single else ()):
        fields.refuse(*fault)
    sha256 = text_sha256(text)
    changed = record.sha256.get(ANSWERS, sha256) != sha256
    others = [THOUGHTS, *record.arrays]
    edited = ANSWERS if changed else next(iter(edited_files(folder, record, others)), None)
    table = table.set_axis(numbers)
    return Rows(points, index, lines, earlier.recounted(readout, table), table, edited, sha256)


def missing_points(folder: Path, points: Points) -> np.ndarray:
    """The indices of the points that have no row in `folder`, which may not exist yet."""
    missing = np.arange(len(points))
    if (folder / RECORD).exists():
        return np.setdiff1d(missing, read_rows(folder, read_record(folder)).index)
    return missing


def unread_answers(grid: Grid, points: Points) -> Answers:
    """A run's points, with no reading yet."""
    centres = {"cell_lat": points.cell_lat, "cell_lon": points.cell_lon} if grid.jitter else {}
    lattice = None if grid.at else Lattice.of_grid(grid)
    table = pd.DataFrame(points.where | centres)
    return Answers("", "", "", table, lattice, len(points), region=grid.region)


def read_run(folder: Path) -> Answers:
    record = read_record(folder)
    return answers_of(folder, record, read_rows(folder, record))


def answers_of(folder: Path, record: Record, rows: Rows, *, recount: bool = True) -> Answers:
    """The run in `folder`, as if it held these rows.

    Without `recount`, the replies count as they did when stored, which an audit needs.
    """
    readout = readout_of(record.question)
    if not rows.lines:
        raise InputError(f"{folder} holds no answers yet; repeat its `landwater run` command")
    order = np.argsort(rows.index)
    answers = unread_answers(record.grid, rows.points).keeping(rows.index[order])
    if recount:
        readings = readout.readings(rows.table.iloc[order])
    else:
        readings = earlier.stored_readings(readout, rows.stored.iloc[order])
    if record.usage and not readout.has_logits:  # Unusable replies were asked again, not counted.
        readings.pop("mass", None)
    if "top_token" in rows.table:
        readings["top_token"] = rows.table["top_token"].to_numpy()[order]
    for name, file in array_files(folder, record, len(rows.points)).items():
        if lacking := int((~file.complete[rows.index]).sum()):
            raise InputError(
                f"{folder / name} lacks {lacking:,} of the answered points; restore it, or if "
                "the run is unfinished, repeat its `landwater run` command"
            )
    answered, notes = pd.notna(next(iter(readings.values()))), _caveats(record, rows)
    if not answered.any():
        raise InputError(
            f"no reply in {folder} gives a clear answer; see its {ANSWERS}, and reword the question"
            + "".join(f". {note.rstrip('.')}" for note in notes)
        )
    thoughts = ThoughtFile(folder, record, rows.points)
    if lacking := int((~thoughts.complete[rows.index]).sum()):
        notes.append(f"{THOUGHTS} lacks the thoughts of {lacking:,} of the answered points.")
    elif thoughts.samples:
        readings |= thoughts.readings(rows.index[order])
    answers = replace(
        answers,
        name=folder.resolve().name,
        task=record.question.task,
        readout=readout.label,
        table=pd.concat([answers.table, pd.DataFrame(readings)], axis=1),
        notes=tuple(map(Caveat, notes)),
        record=record,
        folder=folder,
        crowded=is_uneven(answers.centres, rows.points.centres),
        failed=answers.table[~answered],
    ).keeping(answered)
    return _away_from_examples(answers, record.question)


def _away_from_examples(answers: Answers, question: Question) -> Answers:
    """Leave out the points whose answers a few-shot example may have given away."""
    if not any(each.examples for each in question.each_wording):
        return answers
    if not (away := ~question.near_examples(**answers.where)).any():
        raise InputError(f"every answer in {answers.folder} is near an example; ask more points")
    part = answers.narrowed(
        lambda each: ~question.near_examples(**each.where), answers.lattice, answers.grid_points
    )
    note = (
        f"The prompt shows examples. {(~away).sum():,} points within "
        f"{question.example_radius_deg:g}° of one are left out."
    )
    return replace(part, notes=(*part.notes, Caveat(note)))


def _caveats(record: Record, rows: Rows) -> list[str]:
    notes = []
    if rows.edited:
        notes.append(f"WARNING: {rows.edited} has changed since the run finished; do not trust it.")
    same = (rows.table == rows.stored) | rows.stored.isna()
    if changed := int((~same.all(axis=1)).sum()):
        notes.append(
            f"Recounted: an earlier release read the replies at {changed:,} points differently. "
            f"Scores use the corrected reading, so they may differ from {ANSWERS}, {SCORES} "
            "and the stored map."
        )
    if record.self_check and not record.self_check.passed:
        notes.append(
            "WARNING: the shared engine differed from the plain one by up to "
            f"{record.self_check.largest_difference:.2g} in log-odds; repeat with --engine plain."
        )
    return notes
