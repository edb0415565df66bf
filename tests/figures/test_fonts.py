"""Names in other scripts. Private-use characters stand for them, since no machine has those."""

import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import matplotlib
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from landwater.figures import fonts
from tests.support.maps import noisy, saved

NAME = "\U0010fff0"


def install_font(folder):
    """A font whose only character is a triangle."""
    pen, font = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    pen.lineTo((400, 700))
    pen.lineTo((800, 0))
    pen.closePath()
    glyphs = {".notdef": TTGlyphPen(None).glyph(), "triangle": pen.glyph()}
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({ord(NAME): "triangle"})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (800, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Triangle", "styleName": "Regular", "psName": "Triangle"})
    font.setupOS2()
    font.setupPost()
    folder.mkdir(parents=True)
    font.save(folder / "triangle.ttf")


def figures_in(folder):
    texts = [path.read_text() for path in Path(folder).glob("*.svg")]
    assert len(texts) > 4
    return texts


def test_a_name_is_drawn_in_an_installed_font_or_else_as_code_points(cli, tmp_path):
    command = ["plot", saved(noisy(45)), "--format=svg", "--label", f"a{NAME}", "--out"]
    fonts._advise.cache_clear()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        assert cli(*command, "before").ok().err.count("install a font") == 1
    assert all("a[U+10FFF0]" in figure for figure in figures_in("before"))

    Path("matplotlib").mkdir()
    for cached in Path(matplotlib.get_cachedir()).glob("fontlist*.json"):
        shutil.copy(cached, "matplotlib")
    install_font(tmp_path / "fonts")  # After matplotlib has cached its list of fonts.
    done = subprocess.run(
        [sys.executable, "-m", "landwater", *command, "after"],
        env=os.environ | {"XDG_DATA_HOME": str(tmp_path), "MPLCONFIGDIR": "matplotlib"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "Glyph" not in done.stderr and "install a font" not in done.stderr
    assert all('href="#Triangle-' in figure for figure in figures_in("after"))
