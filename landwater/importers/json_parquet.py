"""Tables in JSON, JSON Lines and Parquet, as the same text fields that a CSV gives."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from landwater.base.files import read_text
from landwater.errors import InputError, brief
from landwater.store.fields import MAX_TABLE_MB, too_many_rows

_DEEPEST = 3  # Objects nested deeper stay whole, as text.


def read_json(path: Path, max_rows: int) -> pd.DataFrame:
    """An object on each line, or one list of objects. Indexed from 1, by line or by object."""
    text = read_text(path, limit_mb=MAX_TABLE_MB)
    if text.count("}\n") > max_rows:
        raise too_many_rows(path, max_rows)
    rows = {}
    for number, record in _objects(path, text):
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {number}: not an object; give each row lat and lon")
        rows[number] = dict(_flattened(record))
    return pd.DataFrame(list(rows.values()), index=list(rows), dtype=object).fillna("")


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """`{"probs": {"Land": 0.9}}` gives the column `probs.Land`."""
    for key, cell in record.items():
        if isinstance(cell, dict) and prefix.count(".") < _DEEPEST:
            yield from _flattened(cell, f"{prefix}{key}.")
        else:
            yield prefix + key, "" if cell is None else str(cell)


def _objects(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    number = 1
    try:
        if text.lstrip().startswith("["):
            yield from enumerate(json.loads(text), 1)
            return
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield number, json.loads(line)
    except (ValueError, RecursionError) as error:
        line_number = number - 1 + getattr(error, "lineno", 1)
        raise InputError(
            f"{path}, line {line_number}: {brief(getattr(error, 'msg', error), 80)}; "
            "it needs one JSON object a line, or one list of them"
        ) from error


def read_parquet(path: Path, max_rows: int) -> pd.DataFrame:
    """Structs are flattened. Lists and binary columns are left out. Indexed from 1."""
    import pyarrow as pa
    import pyarrow.parquet

    columns = {}
    try:
        with path.open("rb") as source:
            file = pyarrow.parquet.ParquetFile(source)
            if file.metadata.num_rows > max_rows:
                raise too_many_rows(path, max_rows)
            for name in file.schema_arrow.names:
                flat = file.read([name]).flatten()
                for field, cells in zip(flat.schema, flat.columns, strict=True):
                    if not pa.types.is_nested(field.type) and "binary" not in str(field.type):
                        # Arrow writes the shortest digits that give a number back, even a float32.
                        text = cells.cast(pa.large_string())
                        columns[field.name] = text.fill_null("").to_pylist()
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"cannot read {path} as Parquet: {brief(error, 100)}; check the file"
        ) from error
    table = pd.DataFrame(columns, dtype=object)
    return table.set_axis(table.index + 1)
