"""A truth of classes, read in the terms of a question's answers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import ConfigDict

from landwater.base.settings import Settings
from landwater.errors import InputError, some
from landwater.truth.choose import open_land_mask
from landwater.truth.classes import ClassMap, open_classes


class TruthSettings(Settings):
    """The `[truth]` table of a task file, less its `file`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    column: str | None = None
    layer: str | None = None
    values: dict[str, int | tuple[int, ...]] | None = None  # Each class's pixel values.
    elsewhere: str | None = None  # The class of places that the file says nothing of.
    skip: tuple[str, ...] = ()  # The file's classes whose points are not asked.
    land_only: bool = False
    water: tuple[str, ...] = ()  # The classes that a point on land cannot be.

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def open(self, path: Path) -> ClassMap:
        values = {k: np.atleast_1d(v).tolist() for k, v in (self.values or {}).items()}
        return open_classes(path, column=self.column, values=values or None, layer=self.layer)


class ClassTruth:
    """A class map matched to the answers' `names`, in any letter case. Both must agree."""

    def __init__(self, source: ClassMap, names: Sequence[str], settings: TruthSettings) -> None:
        self.files, self.points = source.files, source.points
        self._source, self._land_only, file = source, settings.land_only, source.files[0].name
        if source.points and settings.elsewhere:
            raise InputError(
                f"{file} holds points, and says nothing of the places between them; "
                "remove elsewhere from [truth], or give polygons"
            )
        index = {name.casefold(): i for i, name in enumerate(names)}
        index |= {name.casefold(): -1 for name in settings.skip if name.casefold() not in index}
        held = [*source.names, *filter(None, [settings.elsewhere])]
        if absent := [name for name in names if name.casefold() not in map(str.casefold, held)]:
            raise InputError(
                f"{file} has no class {some(map(repr, absent))} (it has {some(source.names, 20)}); "
                "name each answer as the truth does, or set elsewhere in [truth] to the class of "
                "the places that it leaves out"
            )
        if unasked := [name for name in held if name.casefold() not in index]:
            raise InputError(
                f"{file} has the class {some(map(repr, unasked))}, which is no answer; "
                "add it to the answers, or to skip in [truth]"
            )
        outside = index[settings.elsewhere.casefold()] if settings.elsewhere else -1
        self._index = np.array([*(index[name.casefold()] for name in source.names), outside])

    def land(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return open_land_mask().reader.land(lat=lat, lon=lon)

    def classes(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """An index into the answers, or -1 where nothing is asked."""
        classes = self._index[self._source.classes(lat=lat, lon=lon)]
        return np.where(self.land(lat=lat, lon=lon), classes, -1) if self._land_only else classes
