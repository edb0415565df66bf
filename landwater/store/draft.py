"""The map.png of an unfinished run.

It holds the hash of its pixels. A hash in the record would not do, since a kill could come between
writing the two files, and the run would then take its draft for someone else's file.
"""

import hashlib
import io
from contextlib import suppress
from pathlib import Path

from PIL import Image, PngImagePlugin

from landwater.base.files import write_bytes

_KEY = "landwater draft"


def _sha256(image: Image.Image) -> str:
    return hashlib.sha256(image.tobytes()).hexdigest()


def write_draft(path: Path, image: Image.Image) -> None:
    info = PngImagePlugin.PngInfo()
    info.add_text(_KEY, _sha256(image))
    image.save(buffer := io.BytesIO(), "png", pnginfo=info, compress_level=1)
    write_bytes(path, buffer.getvalue())


def is_draft(path: Path) -> bool:
    """Whether `write_draft` wrote this file, and nobody has edited it."""
    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as image:
        return _KEY in image.info and image.info[_KEY] == _sha256(image)
    return False
