"""Downloads from the Hugging Face hub, checked by sha256."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub as hf
from filelock import FileLock
from huggingface_hub.file_download import http_get, repo_folder_name
from huggingface_hub.utils import build_hf_headers

from landwater.base.files import NO_ROOM, cache_folder, with_filename
from landwater.base.hashing import file_sha256, recall, remember, text_sha256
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
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise OSError(error.errno, error.strerror, error.filename or what) from error
        raise LandwaterError(
            f"cannot download {what}: {brief(error, 160)}; check the network and try again, "
            "or give the path of a GGUF"
        ) from error


def look_up(spec: str) -> Entry:
    """Pin `hf:OWNER/REPO[@REVISION]/FILE` to a commit and to the hashes that the hub lists.

    When the hub cannot be reached, a copy downloaded before is used.
    """
    words = spec.removeprefix("hf:").split("/", 2)
    if len(words) < 3 or not all(words) or not words[2].endswith(".gguf"):
        raise InputError(f"{spec} does not name a GGUF file; write hf:OWNER/REPO/FILE.gguf")
    repo, _, revision = f"{words[0]}/{words[1]}".partition("@")
    names = part_names(words[2])
    try:
        entry = _listed(repo, revision, names)
    except InputError:
        raise
    except LandwaterError:
        if not (kept := _downloaded(repo, revision, names)):
            raise
        log.info("Cannot reach the hub; using %s at %s from disk", repo, kept.revision[:12])
        return kept
    if revision and revision != entry.revision:
        remember(text_sha256(f"hf:{repo}@{revision}"), entry.revision)
    return entry


def _listed(repo: str, revision: str, names: list[str]) -> Entry:
    files = []
    for name in names:
        with _hub_errors(f"{repo}/{name}"):
            found = hf.get_hf_file_metadata(hf.hf_hub_url(repo, name, revision=revision or None))
        if not found.commit_hash or not found.etag or len(found.etag) != 64:
            raise LandwaterError(
                f"the hub lists no sha256 for {repo}/{name}; download it yourself and give its path"
            )
        revision = found.commit_hash
        files.append(RemoteFile(name=name, sha256=found.etag, bytes=found.size))
    return Entry(repo=repo, revision=revision, files=tuple(files))


def _repo_folder(repo: str) -> Path:
    return models_folder() / repo_folder_name(repo_id=repo, repo_type="model")


def _downloaded(repo: str, revision: str, names: list[str]) -> Entry | None:
    """The commit that `revision` last named, or with none given the one downloaded last."""
    commit = recall(text_sha256(f"hf:{repo}@{revision}")) or revision
    snapshots = [
        folder
        for folder in _repo_folder(repo).glob("snapshots/*")
        if folder.name.startswith(commit) and all((folder / name).is_file() for name in names)
    ]
    if not snapshots:
        return None
    folder = max(snapshots, key=lambda folder: (folder / names[0]).lstat().st_mtime_ns)
    files = []
    for name in names:
        path = folder / name  # A link leads to a file named by the sha256 that the hub listed.
        sha256 = path.readlink().name if path.is_symlink() else file_sha256(path)
        files.append(RemoteFile(name=name, sha256=sha256, bytes=path.stat().st_size))
    return Entry(repo=repo, revision=folder.name, files=tuple(files))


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
        begun = sum(p.stat().st_size for f in missing if (p := _partial(entry, f)).is_file())
        if size and size - begun > (free := shutil.disk_usage(folder).free):
            raise LandwaterError(
                f"{entry.repo} needs {format_size(size)} and {folder} has {format_size(free)} "
                "free; "
                "make room, or set LANDWATER_MODELS to a larger disk"
            )
        log.info("Downloading %s (%s) to %s", entry.repo, format_size(size), folder)
    for file in missing:
        with _hub_errors(f"{entry.repo}/{file.name}"):
            _download_blob(entry, file)
    return [_fetch(entry, file, folder) for file in entry.files]


def _partial(entry: Entry, file: RemoteFile) -> Path:
    return _repo_folder(entry.repo) / "blobs" / f"{file.sha256}.partial"


def _download_blob(entry: Entry, file: RemoteFile) -> None:
    """Put a file where `hf_hub_download` finds it. That would discard an interrupted download.

    Left to it are the small files kept in git, and those too large to be served over plain HTTP.
    """
    url = hf.hf_hub_url(entry.repo, file.name, revision=entry.revision)
    found = hf.get_hf_file_metadata(url)
    if found.etag != file.sha256 or (found.size or 0) > hf.constants.MAX_HTTP_DOWNLOAD_SIZE:
        return
    partial = _partial(entry, file)
    partial.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(partial.with_suffix(".lock")):
        if (blob := partial.with_suffix("")).exists():
            return
        with with_filename(partial), partial.open("ab") as out:
            if done := out.tell():
                log.info("Resuming %s after %s", file.name, format_size(done))
            http_get(
                url,
                out,
                resume_size=done,
                headers=build_hf_headers() | {"Accept-Encoding": "identity"},
                expected_size=found.size,
                displayed_filename=file.name,
            )
        partial.replace(blob)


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
