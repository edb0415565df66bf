"""Parses the names of models on the Hugging Face hub, and tells them from local paths."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from landwater.errors import InputError, brief
from landwater.models.catalog import catalog
from landwater.models.parts import quantization_of

_PREFIX = re.compile(r"hf:(//)?|(https://)?(hf|huggingface)\.co/", re.IGNORECASE)
_REPO = r"(?P<repo>\w[\w.-]*/\w[\w.-]*)"
_QUANT = r"(:(?P<quantization>[\w.-]+))?"
_FILE = r"/(?P<file>.+\.gguf)"
_FORMS = (
    rf"{_REPO}/(blob|resolve)/(?P<revision>[^/]+){_FILE}(\?download=true)?",
    rf"{_REPO}(@(?P<revision>refs/\w+/[^/]+|[^/:]+))?{_FILE}",
    rf"{_REPO}{_QUANT}(@(?P<revision>[^\s:@]+))?/?",
    rf"{_REPO}@(?P<revision>[^\s:@]+){_QUANT}",
    rf"{_REPO}/tree/(?P<revision>[^/]+)/?",
)


@dataclass(frozen=True)
class HubName:
    """A repository, and optionally a revision and either a quantization or a file."""

    repo: str
    quantization: str | None = None
    revision: str | None = None
    file: str | None = None

    def __str__(self) -> str:
        parts = {":": self.quantization, "@": self.revision, "/": self.file}
        return f"hf:{self.repo}" + "".join(mark + part for mark, part in parts.items() if part)


def parse_hub_name(model: str, folder: Path = Path()) -> HubName | None:
    """Parse `model`, or return None if it is not the name of something on the hub.

    Without a prefix, `A/B` is a path if `folder` holds something called A or if it ends in `.gguf`,
    so that a mistyped path never fetches a stranger's model.
    """
    if prefix := _PREFIX.match(model):
        text = model[prefix.end() :]
    elif model.endswith(".gguf") or not re.match(_REPO, model) or _starts_in(folder, model):
        return None
    else:
        text = model
    for form in _FORMS:
        if match := re.fullmatch(form, text):
            name = HubName(**match.groupdict())
            quantization = (name.quantization or "LATEST").upper()  # Ollama's default tag.
            return replace(name, quantization=None if quantization == "LATEST" else quantization)
    if prefix:
        raise InputError(
            f"{brief(model)} does not name a model on the hub; write "
            "OWNER/REPO[:QUANT][@REVISION] or hf:OWNER/REPO[@REVISION]/FILE.gguf"
        )
    return None


def require_known(model: str) -> None:
    """Raise unless `model` is in the catalog, is written as a name on the hub, or is a path."""
    if model.lower() in catalog() or parse_hub_name(model):
        return
    # Path would raise for a name that is too long, or for an unknown ~user.
    if not os.path.exists(os.path.expanduser(model)):  # noqa: PTH110, PTH111
        raise InputError(
            f"{brief(model)} is neither a file nor a catalog model; give the path of a GGUF or of "
            "a safetensors folder, a name from `landwater models list`, or hf:OWNER/REPO"
        )


def adapter_error(place: object) -> InputError:
    return InputError(
        f"{place} holds an adapter such as LoRA, which is not a whole model; merge it into its "
        "base with peft's merge_and_unload(), and save that and its tokenizer to a new folder"
    )


def _starts_in(folder: Path, model: str) -> bool:
    return (folder / model.partition("/")[0][:255]).exists()


def locate_model(model: str, folder: Path) -> str:
    """Rewrite a model named by a settings file in `folder`, to mean the same from here."""
    if model.lower() in catalog() or re.match(r"\w{2,}:", model):
        return model
    if name := parse_hub_name(model, folder):
        return model if parse_hub_name(model) else str(name)
    path = str(folder / os.path.expanduser(model))  # noqa: PTH111  (as in `require_known`)
    return f"./{path}" if parse_hub_name(path) else path


def pin_to_run(model: str, *, repo: str | None, revision: str | None, file: str) -> str:
    """Fill in a run's commit and quantization, if `model` names its repository without them."""
    name = parse_hub_name(model)
    if not name or name.repo.lower() != (repo or "").lower():
        return model
    quantization = name.quantization or (None if name.file else quantization_of(file))
    return str(replace(name, revision=name.revision or revision, quantization=quantization))
