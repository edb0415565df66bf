"""Downloads from the Hugging Face hub, checked by sha256."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub as hf

from landwater.base.files import cache_folder
from landwater.base.hashing import file_sha256
from landwater.errors import InputError, LandwaterError, brief
from landwater.models.catalog import Entry, RemoteFile, format_size
from landwater.models.parts import part_names

log = logging.getLogger(__name__)


def models_folder() -> Path:
    """$LANDWATER_MODELS, else `models/` if the working folder has one, else the user's cache."""
    if chosen := os.environ.get("LANDWATER_MODELS"):
        return Path(chosen)
    return Path("models") if Path("models").is_dir() else cache_folder("models")


@contextmanager
def _hub_errors(what: str) -> Iterator[None]:
    try:
        yield
    except (
        hf.errors.RemoteEntryNotFoundError,
        hf.errors.RepositoryNotFoundError,
        hf.errors.RevisionNotFoundError,
        hf.errors.HFValidationError,
    ) as error:
        raise InputError(
            f"the hub has no {what} that you may read; check the name, "
            "and set HF_TOKEN if it is gated"
        ) from error
    except Exception as error:  # The HTTP client's errors have no common base with the hub's.
        raise LandwaterError(
            f"cannot download {what}: {brief(error, 160)}; check the network and try again, "
            "or give the path of a GGUF"
        ) from error


def look_up(spec: str) -> Entry:
    """Pin `hf:OWNER/REPO[@REVISION]/FILE` to a commit and to the hashes that the hub lists."""
    words = spec.removeprefix("hf:").split("/", 2)
    if len(words) < 3 or not all(words) or not words[2].endswith(".gguf"):
        raise InputError(f"{spec} does not name a GGUF file; write hf:OWNER/REPO/FILE.gguf")
    repo, _, revision = f"{words[0]}/{words[1]}".partition("@")
    files = []
    for name in part_names(words[2]):
        with _hub_errors(f"{repo}/{name}"):
            found = hf.get_hf_file_metadata(hf.hf_hub_url(repo, name, revision=revision or None))
        if not found.commit_hash or not found.etag or len(found.etag) != 64:
            raise LandwaterError(
                f"the hub lists no sha256 for {repo}/{name}; download it yourself and give its path"
            )
        revision = found.commit_hash
        files.append(RemoteFile(name=name, sha256=found.etag, bytes=found.size))
    return Entry(repo=repo, revision=revision, files=tuple(files))


def missing_files(entry: Entry) -> list[RemoteFile]:
    folder = models_folder()
    return [
        file
        for file in entry.files
        if not isinstance(
            hf.try_to_load_from_cache(entry.repo, file.name, folder, entry.revision), str
        )
    ]


def download(entry: Entry) -> list[Path]:
    folder = models_folder()
    if missing := missing_files(entry):
        size = entry.model_copy(update={"files": missing}).size
        folder.mkdir(parents=True, exist_ok=True)
        if size and size > (free := shutil.disk_usage(folder).free):
            raise LandwaterError(
                f"{entry.repo} needs {format_size(size)} and {folder} has {format_size(free)} "
                "free; "
                "make room, or set LANDWATER_MODELS to a larger disk"
            )
        log.info("Downloading %s (%s) to %s", entry.repo, format_size(size), folder)
    return [_fetch(entry, file, folder) for file in entry.files]


def _fetch(entry: Entry, file: RemoteFile, folder: Path) -> Path:
    with _hub_errors(f"{entry.repo}/{file.name}"):
        path = Path(
            hf.hf_hub_download(entry.repo, file.name, revision=entry.revision, cache_dir=folder)
        )
    if (found := file_sha256(path)) != file.sha256:
        path.resolve().unlink()
        path.unlink(missing_ok=True)
        raise LandwaterError(
            f"{file.name} has sha256 {found[:12]}..., not the pinned {file.sha256[:12]}...; "
            "the damaged download was deleted, so try again"
        )
    return path
