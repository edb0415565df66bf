"""Quick pictures of a run in progress: its map.png, and colour blocks for a terminal.

They are painted pixel by pixel, since a matplotlib figure takes twenty times as long.
"""

from functools import cache

import numpy as np
from matplotlib import font_manager
from matplotlib.colors import Normalize
from PIL import Image, ImageDraw, ImageFont
from rich.color import Color
from rich.segment import Segment, Segments
from rich.style import Style

from landwater.figures import maps, style
from landwater.geo.lattice import Lattice
from landwater.geo.regions import Region
from landwater.scoring.layers import Layer, Scale
from landwater.scoring.scored import ScoredRun

_WIDTH, _HEIGHT, _MARGIN, _LINE, _KEY = 720, 360, 12, 20, 160  # In pixels.
_LIST_CELLS = 120  # Points on no grid are drawn as cells, this many along the longer side.


def _fit(box: Region, width: int, height: int) -> tuple[int, int]:
    """The largest size of a map of the box within these limits."""
    across, down = box.east - box.west, box.north - box.south
    scale = min(width / across, height / down)
    return max(1, round(across * scale)), max(1, round(down * scale))


def _coloured(values: np.ndarray, scale: Scale) -> Image.Image:
    colours = style.colour_map(scale).with_extremes(bad=style.UNASKED)
    shares = Normalize(scale.low, scale.high)(values.astype(float).clip(scale.low, scale.high))
    return Image.fromarray(colours(shares, bytes=True)).convert("RGB")


def _map(run: ScoredRun, layer: Layer, box: Region, size: tuple[int, int]) -> Image.Image:
    if lattice := run.answers.lattice:
        cells = maps.cells(run, layer.values)
    else:
        step = max(box.east - box.west, box.north - box.south) / _LIST_CELLS
        lattice = Lattice(90 - step / 2, step / 2 - 180, step, step)
        cells = lattice.image(layer.values, **lattice.nearest(**run.answers.where))
    lat = np.linspace(box.north, box.south, 2 * size[1] + 1)[1::2]
    lon = np.linspace(box.west, box.east, 2 * size[0] + 1)[1::2]
    row = np.abs(lattice.lat[:, None] - lat).argmin(axis=0)
    column = np.abs((lattice.lon[:, None] - lon + 180) % 360 - 180).argmin(axis=0)
    rows, columns = np.unique(row, return_inverse=True), np.unique(column, return_inverse=True)
    small = np.asarray(_coloured(cells[np.ix_(rows[0], columns[0])], layer.scale))
    return Image.fromarray(small.take(rows[1], axis=0).take(columns[1], axis=1))


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(font_manager.findfont("DejaVu Sans")), 13)


class Draft:
    """Draws one run again and again, within `box`."""

    def __init__(self, box: Region) -> None:
        self._box, self._size = box, _fit(box, _WIDTH, _HEIGHT)
        self._truth: Image.Image | None = None

    def picture(self, run: ScoredRun, status: list[str]) -> Image.Image:
        """The panels of the finished map.png, under its title and the lines of `status`."""
        heading, truth = [maps.model_and_question(run), *status], run.layers["truth"]
        shown = [run.layers["map"], *(layer for layer in run.layers.values() if layer.featured)]
        panels = [(layer, _map(run, layer, self._box, self._size)) for layer in shown]
        if not self._truth and (values := maps.truth_image(run, self._box, _WIDTH)) is not None:
            self._truth = _coloured(values, truth.scale).resize(
                self._size, Image.Resampling.NEAREST
            )
        panels.append((truth, self._truth or _map(run, truth, self._box, self._size)))

        top, step = _MARGIN + _LINE * len(heading), self._size[1] + _LINE + _MARGIN
        page = Image.new("RGB", (_WIDTH + 2 * _MARGIN, top + step * len(panels) + _MARGIN), "white")
        pen = ImageDraw.Draw(page)

        def write(x: int, y: int, text: str, anchor: str = "la") -> None:
            pen.text((x, y), style.shorten(text, 104), style.INK, _font(), anchor)

        for line, text in enumerate(heading):
            write(_MARGIN, _MARGIN + _LINE * line, text)
        for i, (layer, image) in enumerate(panels):
            y, scale, left = top + _MARGIN + step * i, layer.scale, _WIDTH - _KEY - 60
            write(_MARGIN, y, layer.title)
            page.paste(image, (_MARGIN, y + _LINE))
            if not scale.kinds and not layer.words:
                bar = np.tile(np.linspace(scale.low, scale.high, _KEY), (12, 1))
                page.paste(_coloured(bar, scale), (left, y + 2))
                write(left - 6, y, scale.form(scale.low), "ra")
                write(left + _KEY + 6, y, scale.form(scale.high))
        return page

    def blocks(self, run: ScoredRun, *, columns: int, lines: int) -> tuple[str, Segments]:
        """The title and map of the featured layer, or else the answers, two pixels a character."""
        layer = next((each for each in run.layers.values() if each.featured), run.layers["map"])
        width, height = _fit(self._box, columns, 2 * lines)
        pixels = np.asarray(_map(run, layer, self._box, (width, height + height % 2))).tolist()
        segments = []
        for upper, lower in zip(pixels[::2], pixels[1::2], strict=True):
            segments += [Segment("▀", _style(*a, *b)) for a, b in zip(upper, lower, strict=True)]
            segments.append(Segment.line())
        return layer.title, Segments(segments)


@cache
def _style(*rgb_rgb: int) -> Style:
    """Cached, since a style keeps its escape codes. A colour map has only 256 colours."""
    return Style.from_color(Color.from_rgb(*rgb_rgb[:3]), Color.from_rgb(*rgb_rgb[3:]))
