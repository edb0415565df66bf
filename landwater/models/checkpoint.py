"""Reads a model's folder as transformers saves it: JSON settings, and tensors in pieces."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, which safetensors needs)
import numpy as np
from safetensors import SafetensorError, safe_open

from landwater.base.files import read_text
from landwater.errors import InputError, brief, some
from landwater.models.names import adapter_error


class UnsupportedError(InputError):
    """A valid model that this converter cannot reproduce. The message is the reason alone."""


def read_json(path: Path, *, required: bool = True) -> dict[str, Any]:
    if not required and not path.exists():
        return {}
    try:
        settings = json.loads(read_text(path, limit_mb=200))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}; save the model again") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} does not hold a JSON object; save the model again")
    return settings


def require_model(folder: Path) -> None:
    """Raise unless the folder holds a whole model's `config.json`."""
    if (folder / "adapter_config.json").is_file():
        raise adapter_error(folder)
    if not (folder / "config.json").is_file():
        inside = sorted([*folder.glob("*.gguf"), *(p.parent for p in folder.glob("*/config.json"))])
        raise InputError(
            f"{folder} is a folder with no config.json; give "
            + (f"one of {some(inside)}" if inside else "a GGUF or a folder from save_pretrained()")
        )


class Checkpoint:
    """The tensors of all shards. `shapes` lists them by name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._files: dict[str, Path] = {}
        for path in self._shards():
            try:
                with safe_open(path, "np") as tensors:
                    for name in tensors.keys():  # noqa: SIM118  (not a dict)
                        self.shapes[name] = tuple(tensors.get_slice(name).get_shape())
                        self._files[name] = path
            except (SafetensorError, OSError) as error:
                raise InputError(f"cannot read {path}: {brief(error)}; copy it again") from error

    def _shards(self) -> list[Path]:
        """A single file comes before an index, as in transformers."""
        if (single := self.folder / "model.safetensors").is_file():
            return [single]
        if (index := self.folder / "model.safetensors.index.json").is_file():
            return [self.folder / name for name in set(read_json(index)["weight_map"].values())]
        raise UnsupportedError("it has no model.safetensors, whole or in shards with an index")

    def rows(self, name: str, start: int, stop: int) -> np.ndarray:
        """Read rows as float32. The file is mapped each time, or it would stay in memory."""
        with safe_open(self._files[name], "np") as tensors:
            return tensors.get_slice(name)[start:stop].astype(np.float32)
