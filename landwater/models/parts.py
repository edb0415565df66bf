"""Reads GGUF file names: the parts of a split model, its quantization, and what it is for."""

import re
from pathlib import Path

from landwater.errors import InputError, some

_SPLIT = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
_QUANTIZATION = re.compile(
    r"(?<![A-Z0-9])(UD-)?([IT]?Q\d(_[A-Z0-9]{1,3}(?![A-Z0-9]))*|B?FP?(16|32)|(MX|NV)FP4(_MOE)?)"
    r"(?![A-Z0-9])"
)
# Projectors, draft models for speculative decoding, and other GGUFs that accompany a model.
# Main models have "MTP" in their names too, so it counts only at the start or the end.
_COMPANION = re.compile(
    r"mmproj|(?<![a-z])(projector|draft|dflash|dspark|eagle3?)(?![a-z])"
    r"|(^|/)(mtp|ggml-vocab)[-_./]|[-_.](mtp|lora)\.gguf$"
)


def quantization_of(path: str) -> str | None:
    """The last quantization that a file's path names, in capitals, such as Q4_K_M."""
    labels = [match[0] for match in _QUANTIZATION.finditer(path.upper())]
    return re.sub(r"FP(16|32)", r"F\1", labels[-1]) if labels else None


def is_language_model(path: str) -> bool:
    """Whether a repository's file is the GGUF of a model that can be asked, judging by its name."""
    is_importance_matrix = "imatrix" in path.lower() and not quantization_of(path)
    return (
        path.endswith(".gguf") and not is_importance_matrix and not _COMPANION.search(path.lower())
    )


def part_names(name: str) -> list[str]:
    """The names of all parts, given any one such as `name-00001-of-00003.gguf`."""
    if not (split := _SPLIT.search(name)):
        return [name]
    stem, count = name[: split.start()], split[1]
    return [f"{stem}-{i:05d}-of-{count}.gguf" for i in range(1, int(count) + 1)] or [name]


def model_name(file_name: str) -> str:
    return _SPLIT.sub("", file_name).removesuffix(".gguf")


def local_parts(path: Path) -> list[Path]:
    """The parts beside `path`, after checking that each exists and is a GGUF."""
    parts = [path.with_name(name) for name in part_names(path.name)]
    if missing := [part.name for part in parts if not part.is_file()]:
        raise InputError(
            f"{path} is split, and {some(missing)} is missing; put all parts in one folder"
        )
    for part in parts:
        with part.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise InputError(
                    f"{part} is not a GGUF file; give a .gguf model, "
                    "or a name from `landwater models list`"
                )
    return parts
