"""The files of one GGUF, which may be split as `name-00001-of-00003.gguf`."""

import re
from pathlib import Path

from landwater.errors import InputError, some

_SPLIT = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")


def part_names(name: str) -> list[str]:
    """Every part's name, given any one of them."""
    if not (split := _SPLIT.search(name)):
        return [name]
    stem, count = name[: split.start()], split[1]
    return [f"{stem}-{i:05d}-of-{count}.gguf" for i in range(1, int(count) + 1)] or [name]


def model_name(file_name: str) -> str:
    return _SPLIT.sub("", file_name).removesuffix(".gguf")


def local_parts(path: Path) -> list[Path]:
    """The parts beside `path`, each checked to be there and to begin as a GGUF does."""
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
