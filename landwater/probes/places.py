"""Named places, and the text by which each is shown to a model."""

import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.base.hashing import text_sha256
from landwater.errors import InputError, some
from landwater.importers.table import column_name, coordinates, read_table
from landwater.store.fields import Fields, tidy

BUILTIN = Path(__file__).parent / "data" / "populated-places.csv"
MAX_PLACES = 200_000
MAX_NAME = 300
_NAME_COLUMNS = ("name", "place", "place_name", "placename", "city", "city_name")
_COUNTRY_COLUMNS = ("country", "country_name", "adm0name", "country_code")
_IS_TEST = dict.fromkeys(["true", "1", "1.0", "yes", "test"], True)
_IS_TEST |= dict.fromkeys(["false", "0", "0.0", "no", "train"], False)


def read_places(path: Path) -> pd.DataFrame:
    """`name`, `country` (maybe empty), `lat`, `lon`, and `is_test` if the file has a split."""
    fields = read_table(path, max_rows=MAX_PLACES, answers=False)
    if not (column := _first(fields, _NAME_COLUMNS)):
        raise InputError(
            f"{path} has no column of names (it has {some(fields.text.columns, 12)}); title it name"
        )
    names = fields.text[column].map(tidy)
    fields.refuse((names == "").to_numpy(), "the name is empty")
    fields.refuse((names.map(len) > MAX_NAME).to_numpy(), f"is over {MAX_NAME} characters", column)
    country = _first(fields, _COUNTRY_COLUMNS)
    countries = fields.text[country].map(tidy) if country else ""
    places = pd.DataFrame({"name": names, "country": countries, **coordinates(fields)})
    if split := _first(fields, ("is_test", "split")):
        is_test = fields.text[split].map(lambda cell: _IS_TEST.get(cell.strip().lower()))
        fields.refuse(is_test.isna().to_numpy(), "is not true, false, test or train", split)
        places["is_test"] = is_test.astype(bool)
    return places.reset_index(drop=True)


def places_sha256(places: pd.DataFrame) -> str:
    """Of the names and positions, in order."""
    return text_sha256(places[["name", "lat", "lon"]].to_csv(index=False, lineterminator="\n"))


def _first(fields: Fields, columns: tuple[str, ...]) -> str | None:
    titles = {column_name(title): title for title in fields.text}
    return next((titles[column] for column in columns if column in titles), None)


def with_region_first(name: str) -> str:
    """As in Gurnee and Tegmark's prompts: `Erie, Ohio` and `Erie (Ohio)` are `Ohio's Erie`."""
    match = re.fullmatch(r"(.*?)\((.+?)\)(.*)", name) or re.fullmatch(r"(.+),(.+)()", name)
    return tidy(f"{match[2].strip()}'s {match[1]} {match[3]}") if match else name


def prompted(prompt: str, name: str) -> str:
    return f"{prompt} {name}" if prompt[-1:].strip() else prompt + name


def same_name(names: pd.Series) -> np.ndarray:
    """A number for each name, shared by spellings that differ only in case, accents or marks."""

    def letters(name: str) -> str:
        return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold()))) or name

    return pd.factorize(names.map(letters), sort=True)[0]
