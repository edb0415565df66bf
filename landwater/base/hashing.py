"""sha256 of files, remembered so that a large one is read only once."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path

from landwater.base.files import cache_folder, write_bytes

log = logging.getLogger(__name__)


def text_sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def text_file_sha256(path: Path) -> str:
    """As `text_sha256` of the file's text with `\\n` line ends, without holding it in memory."""
    digest = hashlib.sha256()
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while text := file.read(2**20):
            digest.update(text.encode())
    return digest.hexdigest()


def stamp(path: Path) -> str:
    """Changes whenever the file does: unlike mtime, ctime cannot be set back."""
    stat = path.stat()
    facts = (path.resolve(), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return text_sha256(repr(facts))


def recall(key: str) -> str | None:
    try:
        return os.fsdecode((cache_folder("known") / key).read_bytes())
    except OSError:
        return None


def remember(key: str, value: str) -> None:
    """Best effort: a read-only cache costs time, never a run."""
    with suppress(OSError):
        write_bytes(cache_folder("known") / key, os.fsencode(value))


def file_sha256(path: Path, *, afresh: bool = False) -> str:
    key = stamp(path)
    if not afresh and (known := recall(key)):
        return known
    if (size := path.stat().st_size) > 2e9:
        log.info("Hashing %s (%.1f GB)", path.name, size / 1e9)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    remember(key, digest)
    return digest
