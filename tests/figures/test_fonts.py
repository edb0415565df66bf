"""Names in other scripts. Private-use characters stand for them, since no machine has those."""

import os
import subprocess
import sys
from pathlib import Path

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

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


def test_a_name_is_drawn_in_an_installed_font_or_else_as_code_points(tmp_path):
    def plot(out):
        command = [sys.executable, "-m", "landwater", "plot", saved(noisy(45)), "--format=svg"]
        done = subprocess.run(
            [*command, "--label", f"a{NAME}", "--out", out],
            env=os.environ | {"XDG_DATA_HOME": str(tmp_path), "MPLCONFIGDIR": "matplotlib"},
            capture_output=True,
            text=True,
            check=True,
        )
        assert "Glyph" not in done.stderr
        return done.stderr, [path.read_text() for path in Path(out).glob("*.svg")]

    said, figures = plot("before")
    assert said.count("install a font") == 1
    assert len(figures) > 4 and all("a[U+10FFF0]" in figure for figure in figures)
    install_font(tmp_path / "fonts")  # After matplotlib has cached its list of fonts.
    said, figures = plot("after")
    assert "install a font" not in said
    assert len(figures) > 4 and all('href="#Triangle-' in figure for figure in figures)
