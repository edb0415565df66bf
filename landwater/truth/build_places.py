"""Make the raster of continents and countries from Natural Earth's map subunits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from scipy.spatial import KDTree

from landwater.errors import InputError
from landwater.geo.grid import on_sphere
from landwater.truth.build import burn, mask_axes, write_raster
from landwater.truth.earth import WATER
from landwater.truth.layers import read_layer
from landwater.truth.places import OCEAN
from landwater.truth.polygons import Polygons

# Natural Earth's names that are not the everyday ones. An empty one is no country.
_EVERYDAY = {
    "Aland": "Finland",
    "Ashmore and Cartier Islands": "Australia",
    "Cabo Verde": "Cape Verde",
    "Czechia": "Czech Republic",
    "Federated States of Micronesia": "Micronesia",
    "Hong Kong S.A.R.": "China",
    "Macao S.A.R": "China",
    "Macedonia": "North Macedonia",
    "Northern Cyprus": "Cyprus",
    "Republic of Serbia": "Serbia",
    "Siachen Glacier": "",
    "Somaliland": "Somalia",
    "South Georgia and the Islands": "South Georgia",
    "Swaziland": "Eswatini",
    "The Bahamas": "Bahamas",
    "United Republic of Tanzania": "Tanzania",
    "United States of America": "United States",
    "Vatican": "Vatican City",
}
# Subunits far from their country that go by their own names, as other territories do.
_OVERSEAS = (
    "Caribbean Netherlands",
    "Christmas Island",
    "Cocos (Keeling) Islands",
    "French Guiana",
    "Guadeloupe",
    "Martinique",
    "Mayotte",
    "Reunion",
    "Tokelau",
)


def build_places(subunits: Path, earth: Path, target: Path) -> None:
    """`earth` decides what is land. Land with no continent, or no country, takes the nearest."""
    layer = read_layer(subunits, ("Polygon",))
    table = layer.features.rename(columns=str.upper)
    if missing := {"CONTINENT", "ADMIN", "SUBUNIT"} - set(table.columns):
        raise InputError(
            f"{subunits} has no column {min(missing)}; give Natural Earth's admin 0 map subunits"
        )
    country = table["SUBUNIT"].where(table["SUBUNIT"].isin(_OVERSEAS), table["ADMIN"])
    names = {
        "continents": table["CONTINENT"].mask(table["CONTINENT"].str.startswith("Seven seas"), ""),
        "countries": country.replace(_EVERYDAY).str.replace(r" \(.*\)", "", regex=True),
    }
    with rasterio.open(earth) as mask:
        land, transform = mask.read(1) != WATER, mask.transform
    polygons = Polygons(subunits, layer)
    feature = burn(polygons, np.arange(1, len(table) + 1, dtype=np.uint16))[land]
    continent, country = (_classes(each, feature, land, polygons) for each in names.values())
    # A pixel's value stands for a continent and a country together. Water is 0.
    codes, pairs = pd.factorize(continent.codes * np.int32(2**15) + country.codes, sort=True)
    values = np.zeros(land.shape, np.min_scalar_type(len(pairs)))
    values[land] = codes + 1
    legends = {
        "continents": [OCEAN, *continent.categories[pairs // 2**15]],
        "countries": ["", *country.categories[pairs % 2**15]],
    }
    rows, columns = (np.zeros((len(pairs) + 1, size), bool) for size in values.shape)
    for i, row in enumerate(values):
        rows[row, i] = columns[row, np.arange(len(row))] = True
    tags = {kind: _legend(np.array(each), rows, columns) for kind, each in legends.items()}
    write_raster(target, values, tags, crs="EPSG:4326", transform=transform, tiled=True)


def _classes(
    names: pd.Series, feature: np.ndarray, land: np.ndarray, polygons: Polygons
) -> pd.Categorical:
    """The name of each pixel of land, given its `feature`, which counts from 1."""
    categories = pd.Categorical(names.mask(names == ""))
    codes = np.append(categories.codes.dtype.type(-1), categories.codes)[feature]
    outline, owners = polygons.outline(categories.codes, step_deg=0.05)
    outline, first = np.unique(outline, axis=0, return_index=True)  # No ties along a border.
    lat, lon = mask_axes()
    lost = np.zeros_like(land)
    lost[land] = codes < 0
    y, x = np.nonzero(lost)
    tree = KDTree(on_sphere(lat=outline[:, 1], lon=outline[:, 0]))
    nearest = tree.query(on_sphere(lat=lat[y], lon=lon[x]))[1]
    codes[codes < 0] = owners[first[nearest]]
    return pd.Categorical.from_codes(codes, categories.categories)


def _legend(name_of: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> str:
    """Each value's class and each class's box, from the rows and columns that a value is in."""
    names = sorted(set(name_of.tolist()) - {""}, key=lambda name: (name == OCEAN, name))
    bounds = {
        name: _box(rows[name_of == name].any(axis=0), columns[name_of == name].any(axis=0))
        for name in names
    }
    classes = [names.index(name) if name else -1 for name in name_of]
    return json.dumps({"classes": classes, "bounds": bounds}, separators=(",", ":"))


def _box(rows: np.ndarray, columns: np.ndarray) -> list[float]:
    lat, lon = mask_axes()
    half = (lon[1] - lon[0]) / 2
    west, east = -180.0, 180.0
    if not columns.all():
        held = lon[columns]
        gap = np.diff(held, append=held[0] + 360).argmax()  # The box is all but the widest gap.
        west, east = (np.array([held[(gap + 1) % len(held)] - half, held[gap] + half]) + 180) % 360
        west, east = west - 180, east - 180
    south, north = max(lat[rows][-1] - half, -90), min(lat[rows][0] + half, 90)
    return [round(float(side), 4) for side in (west, south, east, north)]
