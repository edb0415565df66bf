"""Answers from a bare CSV, whoever made it."""

from pathlib import Path

import numpy as np
import pandas as pd

from landwater.errors import InputError, some
from landwater.geo.grid import DECIMALS, point_ids, wrap_lon
from landwater.geo.lattice import Lattice
from landwater.questions import bands
from landwater.questions.candidates import two_way
from landwater.questions.elevation import UNKNOWN_BODY
from landwater.questions.land_water import LAND_WATER
from landwater.readouts.number import echo_share
from landwater.store.answers import Answers
from landwater.store.fields import Fields
from landwater.store.table import read_table

Columns = dict[str, np.ndarray]
_WORD_COLUMNS = [
    "answer",
    "answers",
    "prediction",
    "predicted",
    "response",
    "reply",
    "output",
    "word",
    "vote",
    "guess",
]
_HIGHEST_M = 1e7


def read_bare_csv(path: Path) -> Answers:
    fields = read_table(path)
    lat = np.round(fields.numbers("lat", -90, 90), DECIMALS) + 0.0
    written_lon = fields.numbers("lon", -180, 360)
    readout, columns = _heights(fields) or _land_water(fields)
    table = pd.DataFrame({"lat": lat, "lon": wrap_lon(written_lon), **columns})
    if readout == "number":
        said = columns["elevation_m"][:, None].tolist()
        table["echo"] = echo_share(said, lat=lat, lon=written_lon)
    ids = pd.Series(point_ids(lat=lat, lon=written_lon))
    notes = []
    if readout == "votes":
        votes = table.groupby(ids)
        table = votes.first().assign(p_land=votes["p_land"].mean(), votes=votes.size())
    else:
        # A grid from -180 to 180, or 0 to 360, holds one meridian twice.
        written = pd.DataFrame({"id": ids, "lon": written_lon})
        fields.refuse(written.duplicated().to_numpy(), "the point is there twice")
        first = written.sort_values(["id", "lon"]).drop_duplicates("id").index
        if (again := written["lon"].drop(first)).size:
            fields.refuse(
                written.index.isin(again.index[again % 180 != 0]), "the point is there twice"
            )
            notes.append(
                f"{len(again):,} rows at longitude {again.iloc[0]:g} repeat the points at "
                f"{again.iloc[0] - 360:g} and are left out."
            )
        table = table.loc[first]
    if "p_land" in table and "log_odds" not in table:
        with np.errstate(divide="ignore"):
            table["log_odds"] = np.log(table["p_land"]) - np.log(1 - table["p_land"])
    lattice = Lattice.infer(lat=table["lat"].to_numpy(), lon=table["lon"].to_numpy())
    return Answers(
        name=path.resolve().parent.name if path.stem in ("answers", "points") else path.stem,
        task=UNKNOWN_BODY if "elevation_m" in table else LAND_WATER,
        readout=readout,
        table=table.reset_index(drop=True),
        lattice=lattice,
        grid_points=lattice.size if lattice else None,
        notes=tuple(notes),
    )


def _heights(fields: Fields) -> tuple[str, Columns] | None:
    names = fields.text.columns
    if "elevation_m" not in names or {"logp_land", "p_land"} & set(names):
        return None
    columns = {
        name: fields.numbers(name, -_HIGHEST_M, _HIGHEST_M)
        for name in ("elevation_m", "truth_m")
        if name in names
    }
    band_names, _ = bands.find_columns(names)
    if missing := [name for name in band_names if name not in names]:
        raise InputError(f"{fields.path} lacks the band {some(missing)}; add it or drop all bands")
    if raw := band_names or [name for name in ["logp_number"] if name in names]:
        logp = {name: fields.numbers(name) for name in raw}
        columns |= logp | _mass(*logp.values())
    return "bands" if band_names else "number", columns


def _mass(*logp: np.ndarray) -> Columns:
    """Nothing, when the values are raw logits and so add up to more than 1."""
    total = np.logaddexp.reduce(logp)
    return {"mass": np.exp(total).clip(max=1)} if total.max() < 0.01 else {}


def _land_water(fields: Fields) -> tuple[str, Columns]:
    """The most exact form that the file has."""
    names = set(fields.text.columns)
    if {"logp_land", "logp_water"} <= names:
        land, water = (fields.numbers(name, low=-np.inf) for name in ("logp_land", "logp_water"))
        fields.refuse(np.isinf(land) & np.isinf(water), "neither answer has any probability")
        pair = {"logp_land": land, "logp_water": water}
        return "logits", two_way(land, water) | pair | _mass(land, water)
    if "p_land_vs_water" in names:
        return "probability", {"p_land": fields.numbers("p_land_vs_water", 0, 1)}
    if "log_odds" in names:
        return "logits", two_way(fields.numbers("log_odds", -np.inf, np.inf), np.zeros(1))
    if "p_land" in names:
        land = fields.numbers("p_land", 0, 1)
        # Beside either of these, p_land is over the whole vocabulary and not two-way.
        if "p_water" in names:
            mass = land + fields.numbers("p_water", 0, 1)
        elif "mass_land_water" in names:
            mass = fields.numbers("mass_land_water", 0, 1.001)
        else:
            return "probability", {"p_land": land}
        fields.refuse(mass == 0, "neither answer has any probability")
        fields.refuse((mass > 1.02) | (land > 1.02 * mass), "the probabilities do not add up")
        return "probability", {"p_land": (land / mass).clip(max=1), "mass": mass.clip(max=1)}
    return "votes", {"p_land": _votes(fields)}


def _votes(fields: Fields) -> np.ndarray:
    words = {
        name: column.astype(str).str.strip(" \t\n.!*\"'").str.lower()
        for name, column in fields.text.items()
        if name not in ("lat", "lon")
    }
    found = [name for name in _WORD_COLUMNS if name in words] or [
        name
        for name, column in words.items()
        if column.isin(["land", "water"]).any() and "tru" not in str(name)
    ]
    if len(found) > 1:
        found = [name for name in found if words[name].isin(["land", "water"]).any()] or found
    if len(found) > 1:
        raise InputError(
            f"{fields.path}: the answers could be in {' or '.join(found)}; "
            "name that column answer, and rename the others"
        )
    if not found:
        raise InputError(
            f"{fields.path} has no answers among its columns ({some(fields.text.columns, 8)}); "
            "it needs "
            "logp_land and logp_water, p_land, a column of Land and Water, or elevation_m"
        )
    column = words[found[0]]
    fields.refuse(~column.isin(["land", "water"]).to_numpy(), "is not Land or Water", found[0])
    return (column == "land").to_numpy(dtype=float)
