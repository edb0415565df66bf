"""The class of any point: from polygons, a raster or a list of points."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from landwater.errors import InputError, some
from landwater.geo.grid import format_place
from landwater.geo.worlds import EARTH
from landwater.store.fields import tidy
from landwater.truth.identity import require_radius
from landwater.truth.layers import is_vector, read_layer
from landwater.truth.polygons import Polygons
from landwater.truth.raster import Raster
from landwater.truth.vectors import (
    Points,
    PointValues,
    choose_column,
    has_columns,
    layer_points,
    open_points,
)


class ClassMap(Protocol):
    names: tuple[str, ...]  # The classes that the source holds, as it spells them.
    files: list[Path]  # What to hash.
    points: dict[str, np.ndarray] | None  # `lat` and `lon` in file order, for a truth of points.

    def classes(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """An index into `names`, or -1 where the truth says nothing. The arguments broadcast."""


def open_classes(
    path: Path,
    *,
    column: str | None = None,
    values: Mapping[str, Sequence[int]] | None = None,
    layer: str | None = None,
) -> ClassMap:
    """`column` names the class of polygons and points; `values` gives each class's pixel values.

    `layer` names a layer of a vector file, or a variable of a NetCDF file.
    """
    if not has_columns(path):
        if column:
            raise InputError(
                f"{path.name} is read as a raster, which has no columns; "
                "give each class's pixel values with values, or a NetCDF variable with layer"
            )
        return RasterClasses(path, values or {}, layer)
    if values:
        raise InputError(f"{path.name} is not a raster; name its column of classes, not values")
    if not is_vector(path):
        return PointClasses(open_points(path, layer), column)
    shapes = read_layer(path, ("Polygon", "Point"), layer)
    if shapes.features.geom_type.isin(["Point", "MultiPoint"]).any():
        return PointClasses(layer_points(path, shapes), column)
    return PolygonClasses(Polygons(path, shapes), *_labels(path, shapes.attributes, column))


def _labels(
    path: Path, table: pd.DataFrame, column: str | None
) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes in a column, and each row's, or -1. Letter case makes no second class."""
    title = choose_column(path, table, column, "classes")
    rows, cells = pd.factorize(table[title])
    texts = [f"{cell:.15g}" if isinstance(cell, float) else tidy(str(cell)) for cell in cells]
    spelling = {text.casefold(): text for text in reversed(texts) if text}
    if not spelling:
        raise InputError(f"{path}: the column {title} is empty; name the column of classes")
    index = {folded: i for i, folded in enumerate(sorted(spelling))}
    labels = np.array([index.get(text.casefold(), -1) for text in texts] + [-1])
    return tuple(spelling[folded] for folded in index), labels[rows]


class PolygonClasses:
    points: dict[str, np.ndarray] | None = None

    def __init__(self, polygons: Polygons, names: tuple[str, ...], labels: np.ndarray) -> None:
        self.names, self.files = names, polygons.files
        self.polygons, self.labels = polygons, labels

    def classes(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        lat, lon = np.broadcast_arrays(lat, lon)
        classes = np.full(lat.size, -1)
        for row, points in self.polygons.within(lat=lat.ravel(), lon=lon.ravel()):
            if (label := self.labels[row]) < 0:
                continue
            if len(clash := points[(classes[points] >= 0) & (classes[points] != label)]):
                raise InputError(
                    f"{self.polygons.name}: polygons of {self.names[classes[clash[0]]]!r} and "
                    f"{self.names[label]!r} overlap at "
                    f"{format_place(lat=lat.flat[clash[0]], lon=lon.flat[clash[0]])}; "
                    "cut one out of the other"
                )
            classes[points] = label
        return classes.reshape(lat.shape)


class PointClasses(PointValues):
    def __init__(self, points: Points, column: str | None) -> None:
        path = points.attributes.path
        require_radius(path.name, points.radius_m, EARTH)
        self.names, labels = _labels(path, points.attributes.text, column)
        values = np.where(labels < 0, np.nan, labels)
        super().__init__(points, values, lambda label: repr(self.names[int(label)]))

    def classes(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return np.nan_to_num(self.values(lat=lat, lon=lon), nan=-1).astype(int)


class RasterClasses:
    """A value that is given a class has it, even if the file calls that value no-data."""

    points: dict[str, np.ndarray] | None = None

    def __init__(
        self, path: Path, values: Mapping[str, Sequence[int]], variable: str | None
    ) -> None:
        owner: dict[float, str] = {}
        for name, pixel_values in values.items():
            for value in pixel_values:
                if owner.setdefault(value, name) != name:
                    raise InputError(
                        f"the pixel value {value} is given to both {owner[value]!r} and {name!r}; "
                        "give it to one"
                    )
        self._raster = Raster(path, regional=True, data=owner, variable=variable)
        require_radius(path.name, self._raster.radius_m, EARTH)
        self.files = self._raster.files
        self._values = self._raster.distinct(most=len(owner) + 20)
        if stray := [f"{value:g}" for value in self._values if value not in owner]:
            raise InputError(
                f"{path.name} has pixel values that are in no class: {some(stray, 10)}; "
                "give each class's pixel values with values in [truth], or declare one as the "
                "raster's no-data value"
            )
        if not len(self._values):
            raise InputError(f"{path.name} has no data in any pixel; give a raster of classes")
        held = [owner[value] for value in self._values]
        self.names = tuple(name for name in values if name in held)
        self._labels = np.array([*map(self.names.index, held), -1])

    def classes(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        # NaN sorts last.
        return self._labels[np.searchsorted(self._values, self._raster.nearest(lat=lat, lon=lon))]
