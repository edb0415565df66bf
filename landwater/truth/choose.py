"""What `--truth` names: `builtin`, `official` or a file."""

from dataclasses import dataclass
from pathlib import Path

from landwater.base import hashing
from landwater.errors import InputError
from landwater.geo.grid import LAND_WATER, RADIUS_M
from landwater.store.record import TruthUsed
from landwater.truth import official
from landwater.truth.earth import EarthKey
from landwater.truth.raster import DATA
from landwater.truth.surface import Surface

_BUILTIN = {
    LAND_WATER: "Natural Earth 1:10m",
    "moon": "LRO LOLA, 2 px/deg",
    "mars": "MGS MOLA, 2 px/deg",
    "mercury": "MESSENGER altimeter model, 2 px/deg",
}


@dataclass(frozen=True)
class Truth:
    used: TruthUsed
    reader: EarthKey | Surface


def builtin_path(task: str, folder: Path = DATA) -> Path:
    return folder / f"{'earth' if task == LAND_WATER else task}.tif"


def open_truth(task: str, spec: str | None) -> Truth:
    """The Earth has one key, so there `official` is `builtin`."""
    spec = spec or "official"
    if spec not in ("builtin", "official"):
        return _from_file(task, Path(spec).expanduser())
    if task not in RADIUS_M:
        raise InputError(
            "a CSV of heights does not name its body; add --task moon, mars or mercury"
        )
    if spec == "official" and task != LAND_WATER:
        product = official.PRODUCTS[task]
        used = TruthUsed(source="official", name=product.name, sha256=product.sha256)
        return Truth(used, Surface(official.fetch(task), task))
    path = builtin_path(task)
    used = TruthUsed(source="builtin", name=_BUILTIN[task], sha256=hashing.file_sha256(path))
    return Truth(used, _reader(task, path))


def _reader(task: str, path: Path) -> EarthKey | Surface:
    return EarthKey(path) if task == LAND_WATER else Surface(path, task)


def _from_file(task: str, path: Path) -> Truth:
    if not path.is_file():
        raise InputError(f"--truth {path} is not a file; give builtin, official or a raster's path")
    reader = _reader(task, path)
    # A label and its image are one truth.
    hashes = sorted(map(hashing.file_sha256, reader.raster.files))
    sha256 = hashes[0] if len(hashes) == 1 else hashing.text_sha256(" ".join(hashes))
    hashing.remember(_place_key(sha256), str(path.resolve()))
    return Truth(TruthUsed(source="file", name=path.name, sha256=sha256), reader)


def _place_key(sha256: str | None) -> str:
    return hashing.text_sha256(f"truth {sha256}")


def reopen_truth(task: str, used: TruthUsed) -> Truth:
    """A record holds no path, so a file is looked for where this user last gave it."""
    if used.source != "file":
        return open_truth(task, used.source)
    place = hashing.recall(_place_key(used.sha256))
    if place and Path(place).is_file():
        truth = _from_file(task, Path(place))
        if truth.used.sha256 == used.sha256:
            return Truth(used, truth.reader)
    raise InputError(
        f"this run was scored against the file {used.name}; give its path with --truth, "
        "or use --truth builtin"
    )
