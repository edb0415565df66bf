"""Columns of numbers that a run carries beside its answers: its points, and its truth at them."""

import io
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.base.files import read_text
from landwater.base.hashing import text_sha256
from landwater.errors import InputError, brief
from landwater.geo.points import Points
from landwater.store.fields import MAX_TABLE_MB
from landwater.store.record import POINTS, RECORD, Record


def format_columns(columns: Mapping[str, np.ndarray]) -> str:
    """Each number is written with the digits that give it back exactly."""
    return pd.DataFrame(dict(columns)).to_csv(index=False, lineterminator="\n")


def read_columns(path: Path, sha256: str | None = None) -> dict[str, np.ndarray]:
    text = read_text(path, limit_mb=MAX_TABLE_MB)
    if sha256 and text_sha256(text) != sha256:
        raise InputError(f"{path} is not the file that {RECORD} records; restore it")
    try:
        table = pd.read_csv(io.StringIO(text), engine="pyarrow")  # It rounds correctly.
        table.astype(float)
    except ValueError as error:
        raise InputError(f"{path} is damaged: {brief(error, 100)}; restore it") from error
    return {str(name): column.to_numpy() for name, column in table.items()}


def format_points(points: Points) -> str:
    moved = (points.lat != points.cell_lat).any() or (points.lon != points.cell_lon).any()
    return format_columns(asdict(points) if moved else points.where)


def stored_points(folder: Path, record: Record) -> Points:
    if record.points_sha256 is None:
        return Points.of_grid(record.grid)
    columns = read_columns(folder / POINTS, record.points_sha256)
    try:
        return Points(**columns) if "cell_lat" in columns else Points.of(**columns)
    except TypeError as error:
        raise InputError(
            f"{folder / POINTS} has other columns than lat and lon; restore it"
        ) from error
