"""Describes a model's files for a run's record, without loading the model."""

from pathlib import Path

from landwater.models.parts import quantization_of
from landwater.models.weights import Source, hashes
from landwater.store.record import WeightFile, Weights


def describe_weights(source: Source, paths: tuple[Path, ...], architecture: str = "") -> Weights:
    """Hash the fetched files, and note the repository and commit that they came from."""
    files = tuple(
        WeightFile(name=path.name, sha256=sha256, bytes=path.stat().st_size)
        for path, sha256 in zip(paths, hashes(paths), strict=True)
    )
    pin = source.hub_model.model_dump(include={"repo", "revision"}) if source.hub_model else {}
    return Weights(name=source.name, architecture=architecture, files=files, **pin)


def is_pinned_to(source: Source, recorded: Weights) -> bool:
    """Whether fetching `source` from the hub is known to give the recorded weights."""
    if not (model := source.hub_model):
        return False
    if not model.converted:
        return recorded.identity["weights"] == [file.sha256 for file in model.files]
    same_commit = (recorded.repo, recorded.revision) == (model.repo, model.revision)
    quantizations = [quantization_of(file.name) for file in recorded.files]
    return same_commit and quantizations == [quantization_of(model.converted)]
