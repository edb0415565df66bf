"""Resolves a name on the hub to the files of one commit, without downloading any weights."""

import logging
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from landwater.base.files import write_text
from landwater.base.hashing import text_sha256
from landwater.errors import InputError, some
from landwater.models import hub
from landwater.models.catalog import HubModel, RemoteFile, catalog
from landwater.models.names import HubName, adapter_error
from landwater.models.parts import is_language_model, part_names, quantization_of

log = logging.getLogger(__name__)

DEFAULT_QUANTIZATION = "Q8_0"
_CONVERTED_QUANTIZATIONS = (DEFAULT_QUANTIZATION, "F16", "F32")
_Q8_0_BITS = 8.5
_LOOKUPS = "lookups"
_SINGLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")


def look_up(name: HubName) -> HubModel:
    """Pin `name` to a commit and its files' hashes. Offline, use the latest matching download."""
    saved = [model for model in _saved(name.repo) if _selects(name, model)]
    at_commit: dict[str | None, HubModel] = {model.revision: model for model in reversed(saved)}
    if name.revision in at_commit:
        return at_commit[name.revision]
    try:
        commit, listing = hub.list_files(name.repo, name.revision)
    except hub.UnreachableError:
        for model in saved:
            if _is_revision(name.revision, model) and hub.is_ready(model):
                log.info(
                    "Cannot reach the hub; using %s at %.12s from disk", name.repo, model.revision
                )
                return model
        raise
    if commit in at_commit:
        model = at_commit[commit]
    elif file := _choose_gguf(name, listing):
        files = [hub.describe_file(name.repo, commit, part) for part in part_names(file)]
        model = HubModel(repo=name.repo, revision=commit, files=tuple(files))
    else:
        model = _plan_conversion(name, commit, listing)
    return model.model_copy(update={"asked": name.revision, "listing": listing})


def save(model: HubModel) -> None:
    """Keep a lookup for use offline, unless the folder of models is read-only."""
    text = model.model_dump_json(exclude_defaults=True)
    with suppress(OSError):
        write_text(hub.repo_folder(model.repo) / _LOOKUPS / f"{text_sha256(text)[:16]}.json", text)


def smaller_quantizations(model: HubModel) -> dict[str, int]:
    """The repository's smaller models, largest first, as `--model` names with sizes in bytes."""
    commit, listing = hub.list_files(model.repo, model.revision)
    sizes = {}
    for file, choice in _choices(HubName(model.repo), _ggufs(listing)).items():
        parts = [hub.describe_file(model.repo, commit, part) for part in part_names(file)]
        sizes[str(replace(choice, revision=commit))] = sum(part.bytes for part in parts)
    if model.converted and (current := quantization_of(model.converted)) in ("F16", "F32"):
        bits = {"F16": 16, "F32": 32}[current]
        default = HubName(model.repo, DEFAULT_QUANTIZATION, commit)
        sizes.setdefault(str(default), round(model.converted_bytes * _Q8_0_BITS / bits))
    smaller = [(name, size) for name, size in sizes.items() if size < model.weights_bytes]
    return dict(sorted(smaller, key=lambda item: -item[1]))


def _saved(repo: str) -> Iterator[HubModel]:
    """Earlier lookups, latest first, and then the catalog's pins without their prompt options."""
    paths = (hub.repo_folder(repo) / _LOOKUPS).glob("*.json")
    for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns):
        with suppress(ValidationError):
            yield HubModel.model_validate_json(path.read_bytes())
    for pin in catalog().values():
        if pin.repo == repo:
            listing = [file.name for file in pin.files]
            yield HubModel.of(pin.model_dump(exclude={"prompt"}) | {"listing": listing})


def _is_revision(revision: str | None, model: HubModel) -> bool:
    if revision and re.fullmatch(r"[0-9a-f]{7,}", revision):
        return model.revision.startswith(revision)
    return (revision or "main") == (model.asked or "main")


def _selects(name: HubName, model: HubModel) -> bool:
    """Whether `name` chooses the same files from the commit as an earlier lookup did."""
    try:
        file = _choose_gguf(name, model.listing)
    except InputError:
        return False
    if model.converted and not file:
        return quantization_of(model.converted) == (name.quantization or DEFAULT_QUANTIZATION)
    return file == model.files[0].name


def _ggufs(listing: tuple[str, ...]) -> list[str]:
    """The first part of each language model's GGUF."""
    return sorted({part_names(file)[0] for file in listing if is_language_model(file)})


def _choices(name: HubName, ggufs: list[str]) -> dict[str, HubName]:
    """The shortest name that selects each file."""
    labels = [quantization_of(file) for file in ggufs]
    return {
        file: replace(name, quantization=label, file=None)
        if label and labels.count(label) == 1
        else replace(name, quantization=None, file=file)
        for file, label in zip(ggufs, labels, strict=True)
    }


def _offer(name: HubName, ggufs: list[str]) -> str:
    choices = list(_choices(name, ggufs).values())
    if all(choice.quantization for choice in choices):
        labels = some((choice.quantization for choice in choices), most=40)
        return f"give {replace(name, quantization='QUANT', file=None)} with one of {labels}"
    return f"give one of {some(choices, most=12)}"


def _choose_gguf(name: HubName, listing: tuple[str, ...]) -> str | None:
    """The first part of the GGUF that `name` selects, or None to convert the safetensors."""
    ggufs = _ggufs(listing)
    if name.file:
        if absent := [part for part in part_names(name.file) if part not in listing]:
            advice = _offer(name, ggufs) if ggufs else "check the name"
            raise InputError(f"{name.repo} has no {some(absent)}; {advice}")
        return part_names(name.file)[0]
    wanted = name.quantization or DEFAULT_QUANTIZATION
    matches = [file for file in ggufs if quantization_of(file) == wanted]
    matches = matches or [file for file in ggufs if quantization_of(file) == f"UD-{wanted}"]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{name.repo} has several {wanted} models; {_offer(name, matches)}")
    has_safetensors = "config.json" in listing and (_SINGLE in listing or _INDEX in listing)
    if has_safetensors and wanted in _CONVERTED_QUANTIZATIONS:
        return None
    if len(ggufs) == 1 and not name.quantization:
        return ggufs[0]
    if ggufs:
        raise InputError(f"{name.repo} has no {wanted} model; {_offer(name, ggufs)}")
    if has_safetensors:
        raise InputError(
            f"{name.repo} holds safetensors, which convert to {some(_CONVERTED_QUANTIZATIONS)} "
            f"but not to {wanted}; choose one of those, or name a repository of its GGUFs"
        )
    if "adapter_config.json" in listing:
        raise adapter_error(name.repo)
    raise InputError(
        f"{name.repo} holds neither a language model's GGUF nor model.safetensors with a "
        "config.json; name a repository that does"
    )


def _plan_conversion(name: HubName, commit: str, listing: tuple[str, ...]) -> HubModel:
    """Check the settings and the tokenizer in a temporary folder, and list the files to convert."""
    from landwater.models.checkpoint import UnsupportedError, read_json
    from landwater.models.convert import check_metadata, converted_bytes

    repo, quantization = name.repo, name.quantization or DEFAULT_QUANTIZATION
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, repo)
        try:
            files = [hub.download_small_file(repo, commit, "config.json", folder)]
            size = converted_bytes(folder, quantization)
            if "tokenizer.json" not in listing:
                raise UnsupportedError("it has no tokenizer.json")
            others = [*_TOKENIZER_FILES, *[_INDEX] * (_SINGLE not in listing)]
            files += [
                hub.download_small_file(repo, commit, f, folder) for f in others if f in listing
            ]
            check_metadata(folder)
            index = read_json(folder / _INDEX, required=False).get("weight_map", {"": _SINGLE})
        except UnsupportedError as error:
            raise cannot_convert(name, error, listing) from error
        except InputError as error:  # Name the repository, not the temporary folder.
            raise InputError(str(error).replace(f"{temporary}/", "")) from error
    files += [hub.describe_file(repo, commit, shard) for shard in sorted(set(index.values()))]
    converted = _conversion_path(repo, files, quantization)
    return HubModel(
        repo=repo, revision=commit, files=tuple(files), converted=converted, converted_bytes=size
    )


def _conversion_path(repo: str, files: list[RemoteFile], quantization: str) -> str:
    """Named by the files' hashes, so that a commit which only edits the README reuses it."""
    for pin in catalog().values():
        if pin.converted and set(pin.files) == set(files) and quantization == DEFAULT_QUANTIZATION:
            return pin.converted
    owner, _, model = repo.partition("/")
    digest = text_sha256("".join(file.sha256 for file in files))[:12]
    return f"converted/{owner}--{model}/{digest}/{model}-{quantization}.gguf"


def cannot_convert(
    model: HubName | Path, reason: Exception, listing: tuple[str, ...] = ()
) -> InputError:
    """The error for a repository or a folder that the converter refuses, with ways to a GGUF."""
    what, folder = (str(model), str(model)) if isinstance(model, Path) else (model.repo, "FOLDER")
    options = ["--outtype", "q8_0", "--outfile", f"{Path(what).name}-Q8_0.gguf"]
    command = shlex.join(["convert_hf_to_gguf.py", folder, *options])
    advice = f"use the script in llama.cpp's source, then give the GGUF: python {command}"
    if isinstance(model, HubName):
        others = "name a repository of its GGUFs (see Quantizations on its page), or download it"
        advice = _offer(model, ggufs) if (ggufs := _ggufs(listing)) else f"{others} and {advice}"
    return InputError(f"cannot convert {what}, since {reason}; {advice}")
