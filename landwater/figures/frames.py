"""The frame of one map: its projection, its edges and their labels."""

from functools import lru_cache
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.patches import Polygon
from matplotlib.ticker import MultipleLocator
from pyproj import Proj

from landwater.figures import style
from landwater.geo.regions import Region

Extent = tuple[float, float, float, float]  # West, east, south, north.
_TICKS_DEG = (180, 90, 60, 45, 30, 20, 10, 5, 2, 1, 0.5, 0.2, 0.1, 0.05, 0.01)
_LABEL_INCHES = (0.55, 0.3)  # The room that a longitude's and a latitude's label need.
_EQUAL_EARTH = Proj(proj="eqearth", R=180 / np.pi)


def _degrees(value: float, letters: str) -> str:
    value = round((value + 180) % 360 - 180, 6)
    return f"{abs(value):g}°{letters[int(value < 0)] if value % 180 else ''}"


def _ticks(low: float, high: float, most: float) -> np.ndarray:
    """At least four steps, unless there is room for only `most`."""
    fitting = [step for step in _TICKS_DEG if high - low <= max(2, most) * step] or _TICKS_DEG[:1]
    step = next((step for step in fitting if high - low >= 4 * step and step <= 60), fitting[-1])
    ticks = np.asarray(MultipleLocator(step).tick_values(low, high))
    return ticks[(low <= ticks) & (ticks <= high)]


@lru_cache(maxsize=4)
def _shores(land: bytes, rows: int) -> np.ndarray:
    """Trace a mask's coasts as (column, row) corners, with NaN between one coast and the next."""
    mask = np.frombuffer(land, bool).reshape(rows, -1)
    corners = contour_generator(z=mask, line_type="ChunkCombinedNan").lines(0.5)[0][0]
    return np.empty((0, 2)) if corners is None else np.asarray(corners)


class Frame:
    """Plate carrée: longitude and latitude as they are."""

    def __init__(self, box: Region) -> None:
        self.box, self.extent = box, (box.west, box.east, box.south, box.north)

    def project(self, *, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x and y. The longitudes are within the box's own."""
        x, y = np.broadcast_arrays(lon, lat)
        return x, y

    @property
    def outline(self) -> tuple[np.ndarray, np.ndarray]:
        box = self.box
        lat = np.linspace(box.south, box.north, 181)
        return self.project(lat=np.r_[lat, lat[::-1]], lon=np.repeat([box.west, box.east], 181))

    @property
    def shape(self) -> float:
        """Height over width."""
        x, y = self.outline
        return float(np.ptp(y) / np.ptp(x))

    def image(self, axes: Axes, image: np.ndarray, extent: Extent, **paint: Any) -> None:
        """`image` is north first, and each of its values fills a cell."""
        axes.imshow(image, extent=extent, interpolation="none", interpolation_stage="data", **paint)

    def coast(self, axes: Axes, land: np.ndarray, colour: str = style.INK) -> None:
        """Draw the coastline of `land`, a mask that covers the box, north first."""
        if min(land.shape) < 2:  # A sliver of a box.
            return
        west, east, south, north = self.extent
        x, y = ((_shores(land.astype(bool).tobytes(), len(land)) + 0.5) / land.shape[::-1]).T
        places = self.project(lat=north - y * (north - south), lon=west + x * (east - west))
        axes.plot(*places, color=colour, linewidth=0.3)

    def finish(self, axes: Axes, inches: float, ground: str = style.UNASKED) -> None:
        """Draw the edges of a map that is about `inches` wide."""
        x, y = self.outline
        edge = np.column_stack([x, y])
        axes.add_artist(Polygon(edge, facecolor=ground, zorder=-1))
        axes.add_artist(Polygon(edge, fill=False, ec=style.INK, lw=0.8, zorder=2.5, clip_on=False))
        axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()), aspect="equal")
        axes.spines[:].set_visible(False)
        axes.tick_params(labelsize=8, length=2)
        west, east, south, north = self.extent
        foot = np.ptp(x[[0, -1]]) / np.ptp(x)  # The share of the width that the south edge has.
        lon = _ticks(west, east, inches * foot / _LABEL_INCHES[0])
        lat = _ticks(south, north, inches * self.shape / _LABEL_INCHES[1])
        places = self.project(lat=np.array(south), lon=lon)[0]
        axes.set_xticks(places, [_degrees(value, "EW") for value in lon])
        self._parallels(axes, lat, lon)

    def _parallels(self, axes: Axes, lat: np.ndarray, lon: np.ndarray) -> None:
        axes.set_yticks(lat, [_degrees(value, "NS") for value in lat])


class EqualEarth(Frame):
    """Šavrič, Patterson and Jenny's equal-area projection, about the box's middle meridian."""

    def project(self, *, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A parallel is straight and evenly divided, so one degree of it gives the rest.
        degree, y = _EQUAL_EARTH(np.ones(np.shape(lat)), lat)
        middle = (self.box.west + self.box.east) / 2
        return super().project(lat=y, lon=degree * (lon - middle))

    def image(self, axes: Axes, image: np.ndarray, extent: Extent, **paint: Any) -> None:
        west, east, south, north = extent
        box = self.box
        # Tall cells are cut into strips, so that their sides curve.
        strips = int(np.ceil(180 * (north - south) / (box.north - box.south) / len(image)))
        image = image.repeat(strips, axis=0)
        lat = np.linspace(north, south, image.shape[0] + 1).clip(box.south, box.north)[:, None]
        lon = np.linspace(west, east, image.shape[1] + 1).clip(box.west, box.east)
        axes.pcolormesh(*self.project(lat=lat, lon=lon), image, rasterized=True, **paint)

    def _parallels(self, axes: Axes, lat: np.ndarray, lon: np.ndarray) -> None:
        box = self.box
        faint: dict[str, Any] = {"color": style.GREY, "linewidth": 0.3, "alpha": 0.6}
        along = np.linspace(box.south, box.north, 91)[:, None]
        axes.plot(*self.project(lat=along, lon=lon), **faint)
        lat = lat[np.abs(lat) < 90]
        x, y = self.project(lat=lat, lon=np.array([[box.west], [box.east]]))
        axes.plot(x, y, **faint)
        axes.set_yticks([])
        for value, edge in zip(lat, zip(x[0], y[0], strict=True), strict=True):
            place: dict[str, Any] = {"ha": "right", "va": "center", "textcoords": "offset points"}
            gap = -3 - 6 * abs(np.sin(np.radians(value)))  # The edge slopes towards the poles.
            axes.annotate(_degrees(value, "NS"), edge, (gap, 0), fontsize=8, **place)


FRAMES: dict[str, type[Frame]] = {"plate-carree": Frame, "equal-area": EqualEarth}
