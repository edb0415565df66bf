"""How a record names a GGUF. This loads no model."""

from pathlib import Path

from landwater.models.weights import Source, hashes
from landwater.store.record import WeightFile, Weights


def describe_weights(source: Source, paths: tuple[Path, ...], architecture: str = "") -> Weights:
    files = tuple(
        WeightFile(name=path.name, sha256=sha256, bytes=path.stat().st_size)
        for path, sha256 in zip(paths, hashes(paths), strict=True)
    )
    pin = source.entry.model_dump(include={"repo", "revision"}) if source.entry else {}
    return Weights(name=source.name, architecture=architecture, files=files, **pin)
