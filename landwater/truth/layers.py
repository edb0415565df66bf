"""One layer of any vector file or zip: found, read, and checked to be placed on the globe.

The libraries that read vector files are slow to import, so only reading one imports them.
"""

import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import shapely

from landwater.errors import InputError, brief, some
from landwater.geo.worlds import EARTH, world_of_radius

if TYPE_CHECKING:
    import geopandas
    import pyproj

SUFFIXES = (".shp", ".geojson", ".json", ".geojsonl", ".gpkg", ".fgb", ".kml", ".gml", ".gpx")
_SIDECARS = (".shx", ".dbf", ".prj", ".cpg")
Kind = Literal["Polygon", "Point"]


@dataclass(frozen=True)
class Layer:
    features: "geopandas.GeoDataFrame"
    files: list[Path]
    # From longitude and latitude to the features' coordinates, unless they are those already.
    projection: "pyproj.Transformer | None"

    @property
    def attributes(self) -> pd.DataFrame:
        return pd.DataFrame(self.features.drop(columns=self.features.geometry.name))

    @property
    def radius_m(self) -> float | None:
        """The radius of the world that the file's CRS declares."""
        crs = self.features.crs
        return crs.ellipsoid.semi_major_metre if crs and crs.ellipsoid else None


def is_vector(path: Path) -> bool:
    return path.suffix.lower() in (*SUFFIXES, ".zip", ".kmz")


def read_layer(path: Path, kinds: tuple[Kind, ...], name: str | None = None) -> Layer:
    """The layer called `name`, or else the only one that may hold geometries of these `kinds`."""
    import geopandas

    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    try:
        with warnings.catch_warnings(action="ignore"):
            source, layer = _choose(path, kinds, name)
            features = geopandas.read_file(source, layer=layer, engine="pyogrio")
    except (RuntimeError, ValueError, OSError, zipfile.BadZipFile, shapely.GEOSException) as error:
        raise InputError(
            f"cannot read {path}: {brief(error, 140)}; give a whole vector file"
        ) from error
    # GDAL reads a shape that it cannot make sense of as none, which would turn land into water.
    xy, rows = shapely.get_coordinates(features.geometry.to_numpy(), return_index=True)
    broken = features.geometry.isna().to_numpy(copy=True)
    broken[rows[~np.isfinite(xy).all(axis=1)]] = True
    if broken.any():
        raise InputError(
            f"{path}: feature {broken.argmax() + 1} has no shape, or a coordinate that is not a "
            "number; mend or delete it"
        )
    files = [path]
    if path.suffix.lower() == ".shp":
        beside = (file for file in path.parent.iterdir() if file.stem == path.stem)
        files += sorted(file for file in beside if file.suffix.lower() in _SIDECARS)
    return Layer(features, files, _projection(path, features))


def _sources(path: Path) -> dict[str, str]:
    """What GDAL is to open, and its name within a zip."""
    if path.suffix.lower() not in (".zip", ".kmz"):
        return {str(path.resolve()): ""}
    with zipfile.ZipFile(path) as archive:
        members = [PurePosixPath(name) for name in archive.namelist()]
    return {
        f"/vsizip/{{{path.resolve()}}}/{member}": str(member)
        for member in members
        if member.suffix.lower() in SUFFIXES and not member.name.startswith(".")
    }


def _choose(path: Path, kinds: tuple[Kind, ...], name: str | None) -> tuple[str, str]:
    import pyogrio

    candidates = [
        (source, str(layer), member)
        for source, member in _sources(path).items()
        for layer, kind in pyogrio.list_layers(source)
        if kind and any(word in kind for word in (*kinds, "Unknown", "Collection"))
        if pyogrio.read_info(source, layer=layer)["features"]
    ]
    if not candidates:
        wanted = " or ".join(f"{kind.lower()}s" for kind in kinds)
        raise InputError(f"{path} holds no {wanted}; check that it is the right file")
    names = [layer for _, layer, _ in candidates]
    if len(set(names)) < len(names):
        names = [f"{member}/{layer}" for _, layer, member in candidates]
    chosen = [i for i, each in enumerate(names) if not name or each.casefold() == name.casefold()]
    if not chosen:
        raise InputError(f"{path} has no layer {name!r}; use one of: {some(names, 20)}")
    if len(chosen) > 1:
        raise InputError(
            f"{path} has {len(names)} layers: {some(names, 20)}; save the one you mean as a file "
            "of its own (a task file can name it with layer)"
        )
    return candidates[chosen[0]][:2]


def _projection(path: Path, features: "geopandas.GeoDataFrame") -> "pyproj.Transformer | None":
    import pyproj

    crs = features.crs
    if crs and crs.geodetic_crs and not _in_degrees(crs):
        on_earth = world_of_radius(crs.ellipsoid.semi_major_metre) == EARTH
        degrees = "EPSG:4326" if on_earth else crs.geodetic_crs
        return pyproj.Transformer.from_crs(degrees, crs, always_xy=True)
    west, south, east, north = features.total_bounds
    if max(-west, east) > 360.001 or max(-south, north) > 360:
        # GeoJSON is read as degrees whatever it holds.
        raise InputError(
            f"{path} is not in degrees (x runs from {west:,.0f} to {east:,.0f}, y from "
            f"{south:,.0f} to {north:,.0f}) and declares no CRS that says what it is in; "
            "add its .prj file, or save it in EPSG:4326"
        )
    if max(-south, north) > 90.001:
        raise InputError(
            f"{path} has a latitude of {max(south, north, key=abs):g}, beyond 90; "
            "are latitude and longitude swapped? x is the longitude"
        )
    return None


def _in_degrees(crs: "pyproj.CRS") -> bool:
    """Datums differ by less than any grid's step."""
    return (
        crs.is_geographic
        and not crs.is_derived
        and crs.axis_info[0].unit_name.lower().startswith("degree")
        and not (crs.prime_meridian and crs.prime_meridian.longitude)
    )
