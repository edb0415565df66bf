"""The truth of a task file's `[number]`."""

import numpy as np
from pydantic import ConfigDict

from landwater.base.settings import Settings
from landwater.truth.choose import open_land_mask
from landwater.truth.numbers import NumberMap


class TruthSettings(Settings):
    """The `[truth]` table of a task file, without its `file`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    column: str | None = None
    layer: str | None = None
    land_only: bool = False


class OnLand:
    """A truth with no data at sea."""

    def __init__(self, source: NumberMap) -> None:
        self.files, self.points = source.files, source.points
        self.box, self.unit = source.box, source.unit
        self._source, self._mask = source, open_land_mask().reader

    def values(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        land = self._mask.land(lat=lat, lon=lon)
        return np.where(land, self._source.values(lat=lat, lon=lon), np.nan)
