"""Talks to the Hugging Face hub, and keeps its files in the hub's documented cache layout."""

import errno
import hashlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import huggingface_hub as hf
from filelock import FileLock
from huggingface_hub import constants, errors
from tqdm import tqdm

from landwater.base.files import NO_ROOM, cache_folder, with_filename
from landwater.base.hashing import file_sha256
from landwater.errors import InputError, LandwaterError, brief
from landwater.models.catalog import HubModel, RemoteFile, format_size

log = logging.getLogger(__name__)

_LARGEST_HTTP_BYTES = 50 * 10**9  # The hub serves larger files only through its Xet protocol.
_LARGEST_GIT_BYTES = 2 * 10**7
_READ_ONLY = (errno.EACCES, errno.EROFS)


class UnreachableError(LandwaterError):
    """The hub did not answer, as opposed to refusing."""


def models_folder() -> Path:
    """$LANDWATER_MODELS, else `models/` if the working folder has one, else the user's cache."""
    if chosen := os.environ.get("LANDWATER_MODELS"):
        return Path(chosen)
    return Path("models") if Path("models").is_dir() else cache_folder("models")


def repo_folder(repo: str) -> Path:
    return models_folder() / f"models--{repo.replace('/', '--')}"


@contextmanager
def _hub_errors(repo: str, file: str = "", revision: str | None = None) -> Iterator[None]:
    """Turn the client's errors into one-line messages."""
    what = repo + (f"@{revision}" if revision else "") + (f"/{file}" if file else "")
    try:
        yield
    except errors.GatedRepoError as error:
        raise InputError(
            f"{repo} is gated; accept its terms at hf.co/{repo}, then set HF_TOKEN to a token of "
            "that account or run `hf auth login`"
        ) from error
    except errors.RevisionNotFoundError as error:
        raise InputError(
            f"{repo} has no such revision; after the @ give one of its branches, tags or commits"
        ) from error
    except Exception as error:  # The HTTP client's errors have no common base with the hub's.
        if isinstance(error, OSError) and error.errno in (*NO_ROOM, *_READ_ONLY):
            raise OSError(error.errno, error.strerror, error.filename or what) from error
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise InputError(
                f"the hub has no {what} that you may read; check the name or the path, and if it "
                "is private set HF_TOKEN to a valid token"
            ) from error
        raise UnreachableError(
            f"cannot download {what}: {brief(error, 160)}; check the network and try again, "
            "or give the path of a GGUF"
        ) from error


def list_files(repo: str, revision: str | None) -> tuple[str, tuple[str, ...]]:
    """The commit that `revision` names, and the paths of its files."""
    with _hub_errors(repo, revision=revision):
        info = hf.HfApi().model_info(repo, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    return str(info.sha), tuple(file.rfilename for file in info.siblings or [])


def describe_file(repo: str, commit: str, name: str) -> RemoteFile:
    """A file's size and sha256. The hub lists no sha256 for small files kept in git."""
    with _hub_errors(repo, name):
        metadata = hf.get_hf_file_metadata(hf.hf_hub_url(repo, name, revision=commit))
    if metadata.size and metadata.etag and re.fullmatch(r"[0-9a-f]{64}", metadata.etag):
        return RemoteFile(name=name, sha256=metadata.etag, bytes=metadata.size)
    if (metadata.size or 0) > _LARGEST_GIT_BYTES:
        raise InputError(
            f"the hub lists no sha256 for {repo}/{name}; download it yourself and give its path"
        )
    with tempfile.TemporaryDirectory() as folder:
        return download_small_file(repo, commit, name, Path(folder))


def download_small_file(repo: str, commit: str, name: str, folder: Path) -> RemoteFile:
    """Download a file to `folder`, outside the cache, and describe it."""
    with _hub_errors(repo, name), _get(repo, commit, name) as response:
        content = response.read()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / Path(name).name).write_bytes(content)
    return RemoteFile(name=name, sha256=hashlib.sha256(content).hexdigest(), bytes=len(content))


@contextmanager
def _get(repo: str, commit: str, name: str, start: int = 0) -> Iterator[Any]:
    """Open a streamed response with a file's bytes from `start` on."""
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    if not constants.HF_HUB_DISABLE_IMPLICIT_TOKEN and (token := hf.get_token()):
        headers["Authorization"] = f"Bearer {token}"
    with hf.get_session().stream(
        "GET",
        hf.hf_hub_url(repo, name, revision=commit),
        headers=headers,
        follow_redirects=True,
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
    ) as response:
        hf.hf_raise_for_status(response)
        yield response


def _missing_files(model: HubModel) -> list[RemoteFile]:
    snapshot = repo_folder(model.repo) / "snapshots" / model.revision
    return [file for file in model.files if not (snapshot / file.name).is_file()]


def _blob(model: HubModel, file: RemoteFile, suffix: str = "") -> Path:
    return repo_folder(model.repo) / "blobs" / (file.sha256 + suffix)


def is_ready(model: HubModel) -> bool:
    """Whether the GGUF is on disk, or can be made without the network."""
    is_converted = model.converted and (models_folder() / model.converted).is_file()
    return bool(is_converted) or not _missing_files(model)


def bytes_to_download(model: HubModel) -> int:
    """The size of the missing files, less what other commits and interrupted downloads left."""
    total = 0
    for file in _missing_files(model):
        stored = [_blob(model, file), _blob(model, file, ".partial")]
        total += file.bytes - max((p.stat().st_size for p in stored if p.is_file()), default=0)
    return total


def download(model: HubModel) -> list[Path]:
    """Download the missing files, check every file's sha256, and return their paths."""
    folder = models_folder()
    if missing := _missing_files(model):
        size = bytes_to_download(model)
        folder.mkdir(parents=True, exist_ok=True)
        if (needed := size + model.converted_bytes) > (free := shutil.disk_usage(folder).free):
            raise LandwaterError(
                f"{model.repo} needs {format_size(needed)} and {folder} has {format_size(free)} "
                "free; make room, or set LANDWATER_MODELS to a larger disk"
            )
        log.info("Downloading %s (%s) to %s", model.repo, format_size(size), folder)
    for file in missing:
        with _hub_errors(model.repo, file.name):
            _download_blob(model, file)
    return [_checked_path(model, file) for file in model.files]


def _download_blob(model: HubModel, file: RemoteFile) -> None:
    """Download a large file into the cache, resumably: `hf_hub_download` always starts again.

    The small files kept in git, and those too large for plain HTTP, are left to `hf_hub_download`.
    """
    metadata = hf.get_hf_file_metadata(
        hf.hf_hub_url(model.repo, file.name, revision=model.revision)
    )
    if metadata.etag != file.sha256 or file.bytes > _LARGEST_HTTP_BYTES:
        return
    blob, partial = _blob(model, file), _blob(model, file, ".partial")
    blob.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(_blob(model, file, ".lock")):
        if blob.exists():
            return
        with with_filename(partial), partial.open("ab") as out:
            while (start := out.tell()) < file.bytes:
                try:
                    _append(model, file, out)
                except Exception as error:  # Go on after a dropped connection that made progress.
                    if isinstance(error, OSError) or out.tell() <= start:
                        raise
        partial.replace(blob)


def _append(model: HubModel, file: RemoteFile, out: BinaryIO) -> None:
    """Write the rest of a file to `out`."""
    if start := out.tell():
        log.info("Resuming %s after %s", file.name, format_size(start))
    with _get(model.repo, model.revision, file.name, start) as response:
        if response.status_code != 206:  # The server sends the whole file.
            out.truncate(out.seek(0))
        style: dict[str, Any] = {"desc": file.name, "unit": "B", "unit_scale": True}
        with tqdm(total=file.bytes, initial=out.tell(), disable=None, **style) as bar:
            for chunk in response.iter_bytes():
                bar.update(out.write(chunk))
    if out.tell() < file.bytes:
        raise EOFError("the server sent only part of the file")


def _checked_path(model: HubModel, file: RemoteFile) -> Path:
    with _hub_errors(model.repo, file.name):
        path = Path(
            hf.hf_hub_download(
                model.repo, file.name, revision=model.revision, cache_dir=models_folder()
            )
        )
    if (sha256 := file_sha256(path)) != file.sha256:
        path.resolve().unlink()
        path.unlink(missing_ok=True)
        raise LandwaterError(
            f"{file.name} has sha256 {sha256[:12]}..., not the pinned {file.sha256[:12]}...; "
            "the damaged download was deleted, so try again"
        )
    return path.absolute()


@contextmanager
def deleted_if_refused(model: HubModel) -> Iterator[None]:
    """If the block raises an `InputError`, delete the commit's files, unless some predate it."""
    is_new = not (repo_folder(model.repo) / "snapshots" / model.revision).exists()
    try:
        yield
    except InputError:
        if is_new and repo_folder(model.repo).exists():
            hf.scan_cache_dir(models_folder()).delete_revisions(model.revision).execute()
        raise
