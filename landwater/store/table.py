"""A table of points as people save it: any usual separator, a title above, empty rows, or JSON."""

import csv
import io
import re
from collections import Counter
from itertools import islice, product
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.base.files import read_text
from landwater.errors import InputError, brief, some
from landwater.geo.grid import DECIMALS, wrap_lon
from landwater.store.fields import MAX_TABLE_MB, Fields, too_many_rows
from landwater.store.json_parquet import read_json, read_parquet

MAX_ROWS = 2_100_000
_HEADER_WITHIN_LINES = 50
_SEPARATORS = ",;\t|"
_READERS = dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json) | {".parquet": read_parquet}
_SYNONYMS = {
    "lat": "latitude lat_deg latitude_deg",
    "lon": "longitude long lng lon_deg longitude_deg",
    "logp_land": "logprob_land land_logprob log_p_land land_logp logit_land land_logit",
    "logp_water": "logprob_water water_logprob log_p_water water_logp logit_water water_logit",
    "p_land": "prob_land probability_land land_prob land_probability pland",
    "p_water": "prob_water probability_water water_prob water_probability pwater",
    "p_answer": "prob_answer answer_prob answer_probability",
    "elevation_m": "prediction_m height_m elevation height",
}
_MEANING = {other: name for name, others in _SYNONYMS.items() for other in others.split()}
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"\s*[-+−]?[1-9]\d{0,2}[,.]\d{3}\s*")


def column_name(cell: str) -> str:
    """`P(Land)` is `p_land`, and `Latitude (°)` is `lat`."""
    name = "_".join(re.findall(r"(?:(?<=_)-)?[^\W_º]+", cell.lower()))
    return _MEANING.get(name, name)


def _find_header(path: Path, text: str) -> tuple[int, str]:
    """The header's line number and separator."""
    top = enumerate(islice(io.StringIO(text), _HEADER_WITHIN_LINES), 1)
    for (number, line), separator in product(top, _SEPARATORS):
        if {"lat", "lon"} <= set(map(column_name, line[:10_000].split(separator))):
            return number, separator
    raise InputError(
        f"{path} has no header with latitude and longitude columns (it begins "
        f"{brief(repr(text.lstrip().partition(chr(10))[0]), 50)}); name them lat and lon"
    )


def read_table(path: Path, *, max_rows: int = MAX_ROWS, answers: bool = True) -> Fields:
    """Columns are under their usual names, and numbers have decimal points.

    Without `answers` only `lat` and `lon` mean anything, and the other columns are left as written.
    """
    suffix = path.suffix.lower()
    text = _READERS.get(suffix, _read_csv)(path, max_rows)
    if len(text) > max_rows:
        raise too_many_rows(path, max_rows)
    if text.empty:
        raise InputError(f"{path} has no rows; check that it is the right file")
    titles = list(text.columns)
    header = [column_name(title) or f"unnamed_{i}" for i, title in enumerate(titles)]
    if not {"lat", "lon"} <= set(header):
        raise InputError(
            f"{path} has no latitude and longitude among {some(titles, 8)}; name them lat and lon"
        )
    if not answers:
        header = [
            name if name in ("lat", "lon") or not title.strip() else title.strip()
            for name, title in zip(header, titles, strict=True)
        ]
    for name, times in Counter(header).items():
        if times > 1:
            same = [repr(title) for title, own in zip(titles, header, strict=True) if own == name]
            raise InputError(f"{path}: the columns {' and '.join(same)} both mean {name}; keep one")
    unit = "row" if suffix in (".json", ".parquet") else "line"
    fields = Fields(path, text.set_axis(header, axis=1), unit)
    if answers:
        _refuse_thousands(fields)
    for name in header if answers else ("lat", "lon"):
        _plain_numbers(fields, name)
    return fields


def _read_csv(path: Path, max_rows: int) -> pd.DataFrame:
    text = read_text(path, limit_mb=MAX_TABLE_MB)
    if text.count("\n") > max_rows + _HEADER_WITHIN_LINES:
        raise too_many_rows(path, max_rows)
    start, separator = _find_header(path, text[:1_000_000])
    source = islice(io.StringIO(text), start - 1, None)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    rows, lines = [], []
    try:
        names = next(reader)
        for row in reader:
            if "".join(row).strip() and row != names:  # Joined files repeat their header.
                rows.append(row if any(row[len(names) :]) else row[: len(names)])
                lines.append(start - 1 + reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start - 1 + reader.line_num}: {error}; look for a stray quote above it"
        ) from error
    while not names[-1].strip() and any(len(row) < len(names) for row in rows):
        names.pop()  # A separator at the end of the header alone.
    return Fields.of(path, names, rows, lines).text


def coordinates(fields: Fields) -> dict[str, np.ndarray]:
    """`lat`, and `lon` in [-180, 180), from either range of longitudes."""
    lat, lon = fields.numbers("lat"), fields.numbers("lon", -360, 360)
    fields.refuse(np.abs(lat) > 90, "is beyond 90 (are lat and lon swapped?)", "lat")
    return {"lat": np.round(lat, DECIMALS) + 0.0, "lon": wrap_lon(lon)}


def _plain_numbers(fields: Fields, column: str) -> None:
    """Rewrite a column's typeset minus signs and decimal commas."""
    values = fields.text[column].tolist()
    if not re.search("[,−]", "".join(values)):
        return
    values = [value.strip().replace("−", "-") for value in values]
    fields.text[column] = [
        value.replace(",", ".") if _DECIMAL_COMMA.fullmatch(value) else value for value in values
    ]


def _refuse_thousands(fields: Fields) -> None:
    """`1,250` may be either of two heights, and so may `1.250` among decimal commas."""
    text = fields.text
    for column in (name for name in ("elevation_m", "truth_m") if name in text):
        for mark in ",." if "," in "".join([*text["lat"], *text["lon"]]) else ",":
            marked = [cell for cell in text[column] if mark in cell]
            if marked and all(map(_THOUSANDS.fullmatch, marked)):
                raise InputError(
                    f"{fields.path}: the {mark!r} in {column} {marked[0]!r} may mark thousands or "
                    "decimals; write the column without a mark for thousands"
                )
