"""Read a table of points as people save it, and give its columns their usual names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.errors import InputError, some
from landwater.geo.grid import DECIMALS, wrap_lon
from landwater.importers.delimited import read_delimited
from landwater.importers.json_parquet import read_json, read_parquet
from landwater.questions.words import words
from landwater.store.fields import Fields, to_number, too_many_rows

MAX_ROWS = 2_100_000
_READERS = dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json) | {".parquet": read_parquet}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_SYNONYMS = {
    "lat": "latitude lat_deg latitude_deg decimallatitude decimal_latitude",
    "lon": "longitude long lng lon_deg longitude_deg decimallongitude decimal_longitude",
    "logp_land": "land_logprob land_logp land_logit",
    "logp_water": "water_logprob water_logp water_logit",
    "p_land": "land_prob land_probability pland",
    "p_water": "water_prob water_probability pwater",
    "p_answer": "answer_prob answer_probability",
}
_MEANING = {other: name for name, others in _SYNONYMS.items() for other in others.split()}
_PREFIXES = {
    "logp_": re.compile(r"^(log_?probs?|log_p|logits?)_"),
    "p_": re.compile(r"^(probs?|probability|probabilities)_"),
}
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"\s*[-+−]?[1-9]\d{0,2}([,.]\d{3})+([,.]\d*)?\s*")
_NUMBER = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(
    rf"([-+A-Z]?)\s*{_NUMBER}(?:[°º:\s]+{_NUMBER}(?:['\u2032\u2019:\s]+{_NUMBER})?)?"
    r"[°º'\"\u2032\u2033\u2019”\s]*([A-Z]?)"
)
_SUMMARY = re.compile(r"(?i)\s*((grand |sub-?)?totals?|sum|average|mean)\s*:?\s*")
_SUMMARY_ROWS = 3  # At the foot of a table.


def column_name(title: str) -> str:
    """`P(Land)` is `p_land`, and `Latitude (°)` is `lat`. A minus sign after `_` stays."""
    text = re.sub(r"(?<!_)-|-(?![^\W_])|º", " ", title.lower())
    name = "_".join(words(text, also="-"))
    for prefix, others in _PREFIXES.items():
        name = others.sub(prefix, name)
    return _MEANING.get(name, name)


def _column_names(titles: Sequence[str]) -> list[str]:
    """As in a GIS, x and y are longitude and latitude if no other columns are."""
    names = [column_name(title) or f"unnamed_{i}" for i, title in enumerate(titles)]
    axes = {} if {"lat", "lon"} & set(names) else {"x": "lon", "y": "lat"}
    return [axes.get(name, name) for name in names]


def _is_header(titles: Sequence[str]) -> bool:
    return {"lat", "lon"} <= set(_column_names(titles))


def read_table(path: Path, *, max_rows: int = MAX_ROWS, answers: bool = True) -> Fields:
    """Columns are under their usual names, and numbers have decimal points.

    Without `answers` only `lat` and `lon` mean anything, and the other columns are left as written.
    """
    if (suffix := path.suffix.lower()) in _WORKBOOKS:
        raise InputError(f"{path} is a spreadsheet workbook, not text; save its sheet as UTF-8 CSV")
    reader = _READERS.get(suffix)
    text = reader(path, max_rows) if reader else read_delimited(path, max_rows, _is_header)
    if len(text) > max_rows:
        raise too_many_rows(path, max_rows)
    if text.empty:
        raise InputError(f"{path} has no rows; check that it is the right file")
    titles = list(text.columns)
    unit = "row" if suffix in (".json", ".parquet") else "line"
    fields = Fields(path, text.set_axis(_header(path, titles, answers), axis=1), unit)
    among_commas = "," in "".join([*fields.text["lat"], *fields.text["lon"]])
    doubts = {str(name): _ambiguous(cells, among_commas) for name, cells in fields.text.items()}
    fields = replace(fields, thousands=doubts)
    for name in fields.text.columns if answers else ("lat", "lon"):
        _plain_numbers(fields, name)
    fields = _without_summary(fields)
    for name, letters in (("lat", "NS"), ("lon", "EW")):
        _decimal_degrees(fields, name, letters)
    if "lat" not in map(column_name, titles):
        _require_degrees(fields)
    return fields


def _header(path: Path, titles: list[str], answers: bool) -> list[str]:
    if not _is_header(titles):
        raise InputError(
            f"{path} has no latitude and longitude among {some(titles, 8)}; name them lat and lon"
        )
    header = [
        name if answers or name in ("lat", "lon") or not title.strip() else title.strip()
        for name, title in zip(_column_names(titles), titles, strict=True)
    ]
    for name, times in Counter(header).items():
        if times > 1:
            same = [repr(title) for title, to in zip(titles, header, strict=True) if to == name]
            raise InputError(f"{path}: the columns {' and '.join(same)} both mean {name}; keep one")
    return header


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


def _decimal_degrees(fields: Fields, column: str, letters: str) -> None:
    """Rewrite `41° N` and `48°51'24"N`. `letters` are those of the positive and negative side."""

    def decimal(cell: str) -> str:
        if not (angle := _ANGLE.fullmatch(cell.strip().upper())):
            return cell
        side, parts = angle[1] + angle[5], list(filter(None, angle.groups()[1:4]))
        values = [float(part.replace(",", ".")) for part in parts]
        is_marked = side.isalpha() or re.search("[°º:]", cell)  # "12 34" may be a typo.
        in_order = all(map(str.isdigit, parts[:-1])) and max(values[1:], default=0) < 60
        if side not in ("", "+", "-", *letters) or not (is_marked and in_order):
            return cell
        degrees = sum(value / 60**i for i, value in enumerate(values))
        return repr(-degrees if side in ("-", letters[1]) else degrees)

    cells = fields.text[column].tolist()
    if re.search(r"[^-+.\d]", "".join(cells)):
        fields.text[column] = list(map(decimal, cells))


def _require_degrees(fields: Fields) -> None:
    """Columns named x and y may hold a projection's metres, or an image's pixels."""
    x, y = fields.numbers("lon"), fields.numbers("lat")
    are_indices = len(x) > 1 and all((v % 1 == 0).all() and v.min() in (0, 1) for v in (x, y))
    if are_indices or np.abs(x).max() > 360 or np.abs(y).max() > 90:
        raise InputError(
            f"{fields.path}: x and y may be pixels or metres; give the points in degrees, in "
            "columns named lon and lat"
        )


def _without_summary(fields: Fields) -> Fields:
    """Leave out a row such as Total at the foot, if its coordinates are sums, means or blank."""
    text = fields.text
    labelled = [
        line
        for line, row in text.iloc[1:].tail(_SUMMARY_ROWS).iterrows()
        if any(_SUMMARY.fullmatch(cell) and (text[k] == cell).sum() == 1 for k, cell in row.items())
    ]
    if not labelled:
        return fields
    rows = text.drop(labelled)
    is_point = np.zeros(len(text), bool)
    for name in ("lat", "lon"):
        values, others = (table[name].map(to_number).to_numpy(float) for table in (text, rows))
        is_summary = np.isclose(values[:, None], [others.sum(), others.mean()], rtol=0, atol=0.01)
        is_point |= ~np.isnan(values) & ~is_summary.any(axis=1)
    problem = "this row may be a point or a summary of the table"
    fields.refuse(is_point & text.index.isin(labelled), problem, fix="delete it, or rename it")
    return replace(fields, text=rows)


def _ambiguous(column: pd.Series, among_commas: bool = False) -> str:
    """Find a cell such as `1,250`, or `1.250` among decimal commas, that may be two numbers."""
    cells = column.tolist()
    for mark in ",." if among_commas or any("," in cell for cell in cells) else "":
        marked = [cell for cell in cells if mark in cell]
        if marked and all(map(_THOUSANDS.fullmatch, marked)):
            return marked[0]
    return ""


def read_quantity(fields: Fields, column: str, limit: float) -> np.ndarray:
    """Read numbers that may run into thousands, up to `limit` in size. A gap is NaN."""
    if cell := fields.thousands.get(column) or _ambiguous(fields.text[column]):
        raise InputError(
            f"{fields.path}: the mark in {column} {cell!r} may stand for thousands or decimals; "
            "write the column with decimal points and no mark for thousands"
        )
    _plain_numbers(fields, column)
    return fields.numbers(column, -limit, limit, gaps=True)
