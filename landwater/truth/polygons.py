"""Which polygon holds a point, whatever the file's projection or range of longitudes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely

from landwater.errors import InputError
from landwater.geo.worlds import EARTH
from landwater.truth.identity import require_radius
from landwater.truth.layers import Layer, read_layer

_EDGE_DEG = 1e-6
# A point on a border goes to its south-east, as between pixels, and so is in one polygon only.
_EAST_DEG, _SOUTH_DEG = 1e-8, 0.7e-8


class Polygons:
    """`parts` are valid polygons, and `rows` the feature of each."""

    def __init__(self, path: Path, layer: Layer | None = None) -> None:
        layer = layer or read_layer(path, ("Polygon",))
        self.name, self.files, self._projection = path.name, layer.files, layer.projection
        require_radius(self.name, layer.radius_m, EARTH)
        shapes = layer.features.geometry.to_numpy().copy()
        if "featurecla" in layer.features:  # Natural Earth marks 0°, 0° with an island.
            shapes[(layer.features["featurecla"] == "Null island").to_numpy()] = None
        groups, rows = shapely.get_parts(shapely.make_valid(shapes), return_index=True)
        parts, group = shapely.get_parts(groups, return_index=True)
        keep = (shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & (
            ~shapely.is_empty(parts)
        )
        if not keep.any():
            raise InputError(f"{path} holds no polygons; check that it is the right file")
        self.parts, self.rows = parts[keep], rows[group][keep]
        shapely.prepare(self.parts)

    def within(self, *, lat: np.ndarray, lon: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """A feature's row and the indices of the points (1-D) in it, a part at a time."""
        x, y = self._coordinates(lat=lat, lon=lon)
        order = np.argsort(y, kind="stable")
        x, y = x[order], y[order]
        boxes = shapely.bounds(self.parts)
        spans = np.searchsorted(y, boxes[:, [1, 3]])
        for i in np.flatnonzero(spans[:, 0] < spans[:, 1]):
            (start, stop), (west, _, east, _) = spans[i], boxes[i]
            for turn in self._turns(west, east):
                across = x[start:stop]
                near = start + np.flatnonzero((across > west - turn) & (across < east - turn))
                inside = shapely.contains_xy(self.parts[i], x[near] + turn, y[near])
                yield self.rows[i], order[near[inside]]

    def contain(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        lat, lon = np.broadcast_arrays(lat, lon)
        contained = np.zeros(lat.size, dtype=bool)
        for _, points in self.within(lat=lat.ravel(), lon=lon.ravel()):
            contained[points] = True
        return contained.reshape(lat.shape)

    def _turns(self, west: float, east: float) -> list[int]:
        """What to add to longitudes of -180 to 180 to reach a polygon that lies past them."""
        if self._projection:
            return [0]
        return [0] + [360] * bool(east > 180.001) + [-360] * bool(west < -180.001)

    def _coordinates(self, *, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Polygons are cut at the map's edge, so a point on it is moved just inside."""
        lon = ((lon + _EAST_DEG + 180) % 360 - 180).clip(_EDGE_DEG - 180, 180 - _EDGE_DEG)
        lat = (lat - _SOUTH_DEG).clip(_EDGE_DEG - 90, 90 - _EDGE_DEG)
        if not self._projection:
            return lon, lat
        x, y = self._projection.transform(lon, lat)
        back_lon, back_lat = self._projection.transform(x, y, direction="INVERSE")
        # Far from its own region a projection may put a point anywhere.
        with np.errstate(invalid="ignore"):
            east = ((back_lon - lon + 180) % 360 - 180) * np.cos(np.radians(lat))
        return x, np.where(np.hypot(east, back_lat - lat) < 0.1, y, np.inf)

    def in_degrees(self) -> tuple[np.ndarray, np.ndarray]:
        """Parts that cover the same places from -180 to 180, and their rows."""
        parts = self._unprojected() if self._projection else self.parts
        pairs = [
            (shapely.transform(part, lambda xy, turn=turn: xy - (turn, 0)), row)
            for part, row in zip(parts, self.rows, strict=True)
            for turn in self._turns(*part.bounds[::2])
        ]
        shapes, rows = zip(*pairs, strict=True)
        return np.array(shapes), np.array(rows)

    def outline(self, labels: np.ndarray, step_deg: float) -> tuple[np.ndarray, np.ndarray]:
        """List (lon, lat) along the edges of features whose label is not -1, with their labels."""
        parts, rows = self.in_degrees()
        named = labels[rows] >= 0
        dense = shapely.segmentize(parts[named], step_deg)
        xy, part = shapely.get_coordinates(dense, return_index=True)
        return xy, labels[rows[named][part]]

    def _unprojected(self) -> np.ndarray:
        def inverse(xy: np.ndarray) -> np.ndarray:
            assert self._projection
            return np.column_stack(
                self._projection.transform(xy[:, 0], xy[:, 1], direction="INVERSE")
            )

        # A straight side is a curve in degrees.
        dense = shapely.segmentize(self.parts, shapely.length(self.parts) / 2000)
        parts = shapely.transform(dense, inverse)
        xy, ring = shapely.get_coordinates(shapely.get_rings(parts), return_index=True)
        if not (np.abs(np.diff(xy[:, 0]))[np.diff(ring) == 0] < 180).all():
            raise InputError(
                f"{self.name} is projected, and a polygon crosses 180° or holds a pole; "
                "convert it with ogr2ogr -t_srs EPSG:4326 -wrapdateline"
            )
        return parts
