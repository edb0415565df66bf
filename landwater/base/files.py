"""Reading text within a limit, and writing files whole or not at all."""

import errno
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from landwater.errors import InputError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("LANDWATER_CACHE") or platformdirs.user_cache_dir("landwater"), name)


def read_text(path: Path, *, limit_mb: int = 1) -> str:
    """UTF-8 text, with any line ends read as `\\n`."""
    try:
        if path.stat().st_size > limit_mb * 1_000_000:
            raise InputError(
                f"{path} is over the limit of {limit_mb} MB; check that it is the right file"
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


@contextmanager
def with_filename(file: object) -> Iterator[None]:
    """A failed write does not say which file it was to, so this does."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(file)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name to write to, which becomes `path` only if the block succeeds.

    The block must raise if a write fails. GDAL and HDF5 do not, so they write to memory instead.
    """
    temporary = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    try:
        with with_filename(path):
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
        try:
            temporary.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Remove the temporary files that `replacing` left when its process was killed."""
    for path in folder.glob(f".{'[0-9a-f]' * 12}.partial"):
        path.unlink()


def to_json(values: object) -> str:
    return json.dumps(values, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())
