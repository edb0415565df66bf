"""Draw text in any script, with the installed fonts that have the characters DejaVu Sans lacks."""

import logging
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FaceFlags, FT2Font

log = logging.getLogger(__name__)

_USUAL = "DejaVu Sans"  # It comes with matplotlib.


@cache
def _installed() -> list[str]:
    """Families with a regular face, sans-serif first. Matplotlib's list misses any added lately."""
    manager, installed = font_manager.fontManager, set(font_manager.findSystemFonts())
    for path in sorted(installed - {font.fname for font in manager.ttflist}):
        with suppress(OSError, RuntimeError):  # Such as a font of bitmaps.
            manager.addfont(path)
    names = {
        font.name
        for font in manager.ttflist
        if font.fname in installed and (font.style, font.weight) == ("normal", 400)
        if "lastresort" not in font.name.lower().replace(" ", "")  # It has only boxes.
    }
    return sorted(names, key=lambda name: ("Sans" not in name, name))


@cache
def _characters(family: str) -> frozenset[str]:
    font = font_manager.get_font(
        font_manager.findfont(font_manager.FontProperties(family=[family]))
    )
    return frozenset(map(chr, font.get_charmap()) if _has_outlines(font) else ())


def _has_outlines(font: FT2Font) -> bool:
    return FaceFlags.SCALABLE in font.face_flags and FaceFlags.COLOR not in font.face_flags


def families(text: str) -> list[str]:
    """DejaVu Sans, then few other fonts, so that one font shapes a whole word."""
    chosen, missing = [_USUAL], set(text) - _characters(_USUAL) - {"\n"}
    while missing:
        best = max(_installed(), key=lambda name: len(missing & _characters(name)), default=_USUAL)
        if not missing & _characters(best):
            break
        chosen.append(best)
        missing -= _characters(best)
    return chosen


def drawable(text: str) -> str:
    """The text, with its code point for each character that no font has."""
    missing = set(text).difference("\n", *map(_characters, families(text)))
    if missing:
        _advise()
    return "".join(f"[U+{ord(c):04X}]" if c in missing else c for c in text)


@cache
def _advise() -> None:
    log.warning(
        "No installed font has some characters of a name, so the figure gives their code points; "
        "install a font for that script, such as Noto Sans, and draw it again with landwater plot"
    )
