"""Write a command's output files without replacing a user's own, or an earlier result."""

import filecmp
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from landwater.base import hashing
from landwater.errors import InputError


@contextmanager
def staging(folder: Path, *, overwrite: bool, redraw: bool = False) -> Iterator[Path]:
    """Yield a temporary folder, whose files all move to `folder` if the block succeeds.

    Without `overwrite`, none moves if one would replace a file with other content. With `redraw`,
    for figures and pages, that file may be one that landwater drew and nobody has changed since.
    """
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.is_dir())
    try:
        temporary = tempfile.TemporaryDirectory(".partial", ".", nearest)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from error
    with temporary as name:
        try:
            yield Path(name)
            targets = {new: folder / new.name for new in sorted(Path(name).iterdir())}
            for new, target in targets.items():
                if target.is_file() and not overwrite:
                    _require_replaceable(target, new, redraw)
            folder.mkdir(parents=True, exist_ok=True)
            for new, target in targets.items():
                new.replace(target)
                if redraw:
                    hashing.remember(_drawn_key(target), "")
        except OSError as error:
            if error.filename and Path(error.filename).parent == Path(name):
                error.filename = str(folder / Path(error.filename).name)
            raise


def _drawn_key(path: Path) -> str:
    return hashing.text_sha256(f"drawn {hashing.file_sha256(path, afresh=True)}")


def _require_replaceable(target: Path, new: Path, redraw: bool) -> None:
    if filecmp.cmp(target, new, shallow=False):
        return
    if redraw and hashing.recall(_drawn_key(target)) is not None:
        return
    problem = "is not as landwater drew it on this machine" if redraw else "holds something else"
    raise InputError(
        f"{target} exists and {problem}; choose another --out, or replace it with --overwrite"
    )
