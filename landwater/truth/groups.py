"""What `--by` names: groups of places, such as continents or a column of a file."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import rasterio

from landwater.errors import InputError, brief
from landwater.geo.grid import on_sphere
from landwater.truth.choose import open_land_mask
from landwater.truth.classes import ClassMap, PolygonClasses, open_classes
from landwater.truth.places import OCEAN, Places, builtin_classes
from landwater.truth.vectors import has_columns

if TYPE_CHECKING:
    from scipy.spatial import KDTree

_BORDER_STEP_DEG = 0.1
_BUILTIN = {"continent": "continents", "country": "countries"}


@dataclass(frozen=True, eq=False)
class Groups:
    """A map of groups. A list of points says nothing of the places between them."""

    source: ClassMap

    @cached_property
    def _outline(self) -> tuple["KDTree", np.ndarray]:
        """Places along the groups' edges, and their groups."""
        from scipy.spatial import KDTree

        if isinstance(source := self.source, PolygonClasses):
            xy, labels = source.polygons.outline(source.labels, _BORDER_STEP_DEG)
            where = {"lat": xy[:, 1], "lon": xy[:, 0]}
        else:
            labels = source.classes(**(where := _coasts(source.files[0])))
        places = on_sphere(**where)
        # These settings are several times faster for points that are far from any coast.
        return KDTree(places, leafsize=64, compact_nodes=False, balanced_tree=False), labels

    def names_at(self, *, lat: np.ndarray, lon: np.ndarray, share_sea: bool) -> np.ndarray:
        """Name each point's group, or give "" for none.

        With `share_sea`, water outside every group joins the nearest by great-circle distance.
        """
        names = np.array([*self.source.names, ""], dtype=object)
        labels = self.source.classes(lat=lat, lon=lon)
        if share_sea and not self.source.points:
            sea = (labels < 0) | ((names[labels] == OCEAN) & isinstance(self.source, Places))
            sea &= ~open_land_mask().reader.land(lat=lat, lon=lon, lakes="water")
            if sea.any():
                tree, nearest = self._outline
                labels[sea] = nearest[tree.query(on_sphere(lat=lat[sea], lon=lon[sea]))[1]]
        return names[labels]


def open_groups(spec: str) -> Groups:
    """Open `continent`, `country` or `FILE:COLUMN`."""
    for title, kind in _BUILTIN.items():
        if spec.strip().lower() in (title, kind):
            return Groups(builtin_classes(kind))
    # Both a path and a column's title may hold a colon.
    splits = [(Path(spec[:i]).expanduser(), spec[i + 1 :]) for i, c in enumerate(spec) if c == ":"]
    if not (splits := [(path, column) for path, column in splits if column and path.is_file()]):
        raise InputError(
            f"--by {brief(repr(spec), 120)} names no groups; give continent, country, or an "
            "existing file and its column, as in countries.gpkg:INCOME_GRP"
        )
    path, column = splits[-1]
    if not has_columns(path):
        raise InputError(f"{path.name} has no columns; give --by a vector file or a CSV of points")
    return Groups(open_classes(path, column=column))


@cache
def _coasts(path: Path) -> dict[str, np.ndarray]:
    """Find the built-in raster's pixels of land that touch water."""
    with rasterio.open(path) as file:
        land, transform = file.read(1) > 0, file.transform
    inland = np.roll(land, 1, axis=1)
    inland &= np.roll(land, -1, axis=1)
    inland[1:] &= land[:-1]
    inland[:-1] &= land[1:]
    rows, columns = np.divmod(np.flatnonzero(land > inland), land.shape[1])
    lon, lat = rasterio.transform.xy(transform, rows, columns)
    return {"lat": lat.clip(-90, 90), "lon": lon}
