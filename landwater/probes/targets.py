"""What a probe is fitted to: numbers made of latitude and longitude, with variance 1 on average.

Positions are arrays of (place, 2): latitude, then longitude, in degrees.
"""

import numpy as np


def unit_vectors(positions: np.ndarray) -> np.ndarray:
    lat, lon = np.radians(positions).T
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)


class Degrees:
    """The two coordinates, z-scored, as Gurnee and Tegmark fit them."""

    def __init__(self, positions: np.ndarray) -> None:
        self._mean, self._spread = positions.mean(axis=0), positions.std(axis=0)
        self.values = (positions - self._mean) / self._spread

    def positions(self, values: np.ndarray) -> np.ndarray:
        return values * self._spread + self._mean


class Sphere:
    """A unit vector, which has no break at 180°."""

    def __init__(self, positions: np.ndarray) -> None:
        vectors = unit_vectors(positions)
        self._mean, self._spread = vectors.mean(axis=0), np.sqrt(vectors.var(axis=0).mean())
        self.values = (vectors - self._mean) / self._spread

    def positions(self, values: np.ndarray) -> np.ndarray:
        x, y, z = (values * self._spread + self._mean).T
        return np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).T


TARGETS: dict[str, type[Degrees | Sphere]] = {"degrees": Degrees, "sphere": Sphere}
