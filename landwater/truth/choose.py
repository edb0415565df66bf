"""What `--truth` names: `builtin`, `official` or a file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from landwater.base import hashing
from landwater.errors import InputError
from landwater.geo.worlds import EARTH
from landwater.store.record import TruthUsed
from landwater.truth import official
from landwater.truth.earth import LandMask
from landwater.truth.raster import DATA
from landwater.truth.surface import Surface

NAMED = (None, "builtin", "official")
_LAND, _WATER = ":land", ":water"  # After the path of a land mask: what it marks.
_BUILTIN = {
    EARTH: "NOAA ETOPO, 2 px/deg",
    "moon": "LRO LOLA, 2 px/deg",
    "mars": "MGS MOLA, 2 px/deg",
    "mercury": "MESSENGER altimeter model, 2 px/deg",
}


@dataclass(frozen=True, eq=False)
class Truth:
    """An opened truth. `reader` is None if only its values at a run's points are known."""

    used: TruthUsed
    reader: Any = None

    @property
    def points(self) -> dict[str, np.ndarray] | None:
        """`lat` and `lon`, if the truth is a list of points."""
        return getattr(self.reader, "points", None)


def land_mask_path(folder: Path = DATA) -> Path:
    return folder / "earth.tif"


def builtin_path(world: str, folder: Path = DATA) -> Path:
    """Where a world's heights are."""
    return folder / ("earth-relief.tif" if world == EARTH else f"{world}.tif")


def _sha256(files: list[Path]) -> str:
    """Hash a truth's files together, such as a PDS label and its image."""
    hashes = sorted(map(hashing.file_sha256, files))
    return hashes[0] if len(hashes) == 1 else hashing.text_sha256(" ".join(hashes))


def packaged(name: str, reader: Any) -> Truth:
    return Truth(TruthUsed(source="builtin", name=name, sha256=_sha256(reader.files)), reader)


def from_file(spec: str, read: Callable[[Path], Any], suffix: str = "") -> Truth:
    """Open a user's truth with `read`, and hash it. `suffix` is what followed the path."""
    path = Path(spec).expanduser()
    if not path.is_file():
        raise InputError(f"the truth {path} is not a file; give builtin, official or a file's path")
    reader = read(path)
    sha256 = _sha256(reader.files)
    name = path.name
    if suffix == _WATER:  # The same bytes are then another truth.
        name, sha256 = name + suffix, hashing.text_sha256(sha256 + suffix)
    hashing.remember(_place_key(sha256), f"{path.resolve()}{suffix}")
    return Truth(TruthUsed(source="file", name=name, sha256=sha256), reader)


def _split(spec: str) -> tuple[str, str]:
    """The path, and the `:land` or `:water` that may follow it."""
    suffix = next((end for end in (_LAND, _WATER) if spec.lower().endswith(end)), "")
    return spec[: len(spec) - len(suffix)], suffix


def _place_key(sha256: str | None) -> str:
    return hashing.text_sha256(f"truth {sha256}")


def recorded_spec(used: TruthUsed) -> str | None:
    """What `--truth` would take. A record holds no path, so a file is where it was last given."""
    if used.source != "file":
        return used.source
    place = hashing.recall(_place_key(used.sha256))
    return place if place and Path(_split(place)[0]).is_file() else None


@cache
def _packaged_land_mask() -> Truth:
    return packaged("Natural Earth 1:10m", LandMask(land_mask_path()))


def open_land_mask(spec: str | None = None) -> Truth:
    """Open a land mask. Both `official` and `builtin` name the packaged one."""
    if spec in NAMED:
        return _packaged_land_mask()
    path, suffix = _split(str(spec))
    return from_file(path, lambda file: LandMask(file, suffix[1:] or None), suffix)


def open_surface(body: str | None, spec: str | None) -> Truth:
    if spec not in NAMED:
        return from_file(str(spec), lambda path: Surface(path, body or ""))
    if body is None:
        raise InputError(
            "a file of heights does not name its body; add --task earth, moon, mars or mercury"
        )
    if spec == "builtin" or body not in official.PRODUCTS:
        return packaged(_BUILTIN[body], Surface(builtin_path(body), body))
    product = official.PRODUCTS[body]
    used = TruthUsed(source="official", name=product.name, sha256=product.sha256)
    return Truth(used, Surface(official.fetch(body), body))
