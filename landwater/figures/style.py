"""The style that all figures share, and how they are saved."""

import io
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Literal, ParamSpec, TypeVar

import matplotlib
import numpy as np
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from PIL import Image

from landwater.base.files import write_bytes
from landwater.errors import InputError
from landwater.figures import fonts
from landwater.scoring.layers import Scale
from landwater.scoring.metrics import Metric

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
SKY, PURPLE, INK, GREY = "#56b4e9", "#cc79a7", "#1a1a1a", "#999999"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION)
UNASKED = "#d9d9d9"
TITLE_POINTS = 9.5

_RC = {
    "font.size": 9,
    "axes.titlesize": TITLE_POINTS,
    "figure.titlesize": TITLE_POINTS,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Otherwise every label is measured to place the title.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "savefig.bbox": "standard",
    "savefig.dpi": "figure",
    "text.parse_math": False,  # A run's name is text, whatever dollar signs it holds.
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "svg.hashsalt": "landwater",  # Equal figures are equal bytes.
}
_UNDATED = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
FORMATS = tuple(_UNDATED)
_MOST_PIXELS = 100_000_000

P = ParamSpec("P")
R = TypeVar("R")
Layout = Literal["constrained", "none"]


def styled(draw: Callable[P, R]) -> Callable[P, R]:
    """Apply the style for one call, leaving a notebook's own settings alone.

    Each text of a figure that the call returns is given fonts that have its characters.
    """

    @wraps(draw)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> R:
        with matplotlib.rc_context(_RC):  # type: ignore[arg-type]
            drawn = draw(*args, **kwargs)
            for text in drawn.findobj(Text) if isinstance(drawn, Figure) else ():
                words = text.get_text()
                text.set(text=fonts.drawable(words), fontfamily=fonts.families(words))
            return drawn

    return in_style


@dataclass(frozen=True)
class FigureStyle:
    """The options of `landwater plot` that affect every figure."""

    projection: str = "plate-carree"
    width: float | None = None
    height: float | None = None
    dpi: int = 160
    no_titles: bool = False

    def figure(self, width: float, height: float, layout: Layout = "constrained") -> Figure:
        """Make a figure of this size in inches, unless the user chose another."""
        size = self.width or width, self.height or height
        if (pixels := size[0] * size[1] * self.dpi**2) > _MOST_PIXELS:
            raise InputError(
                f"a figure would have {pixels / 1e6:,.0f} million pixels, past the limit of "
                f"{_MOST_PIXELS // 10**6}; lower --dpi or --width"
            )
        return Figure(figsize=size, dpi=self.dpi, layout=layout)  # type: ignore[arg-type]

    def heading(self, figure: Figure, text: str) -> Figure:
        if title := self.title(text, 0.85 * figure.get_figwidth()):
            figure.suptitle(title)
        return figure

    def title(self, text: str, inches: float) -> str:
        return "" if self.no_titles else wrapped(text, inches)


DEFAULT_STYLE = FigureStyle()


def text_inches(text: str, points: float = 9) -> float:
    """The width of the longest line."""
    font, lines = (
        FontProperties(family=fonts.families(text), size=points),
        fonts.drawable(text).splitlines(),
    )
    measure = text_to_path.get_text_width_height_descent
    return max((measure(line, font, False)[0] for line in lines), default=0) / 72


def wrapped(text: str, inches: float) -> str:
    """Wrap a title to fit this width."""

    def fitted(line: str) -> str:
        tries = (textwrap.fill(line, width) for width in range(len(line), 8, -1))
        return next((each for each in tries if text_inches(each, TITLE_POINTS) <= inches), line)

    return "\n".join(map(fitted, text.splitlines()))


@styled
def save(figure: Figure, path: Path) -> None:
    kind = path.suffix.removeprefix(".")
    figure.savefig(buffer := io.BytesIO(), format=kind, metadata=_UNDATED[kind])
    write_bytes(path, buffer.getvalue())


@styled
def save_small(figure: Figure, path: Path) -> None:
    """Save a PNG of 256 colours, for a run's folder. It is about a third of the size."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    _with_palette(np.asarray(canvas.buffer_rgba())).save(buffer := io.BytesIO(), "png")
    write_bytes(path, buffer.getvalue())


def _with_palette(rgba: np.ndarray) -> Image.Image:
    """Reduce to 256 colours, each the worst served so far, weighted by how common it is.

    Pillow's own methods spend the palette on the edges of lines, and leave bands in colour bars.
    """
    codes = rgba.view("<u4")[..., 0] & 0xFFFFFF
    distinct, counts = np.unique(codes, return_counts=True)
    channels = (distinct >> np.array([[0], [8], [16]]) & 255).astype(np.float32)
    error, nearest = np.full(len(distinct), 1e6, np.float32), np.zeros(len(distinct), np.uint8)
    weights, palette = np.sqrt(counts, dtype=np.float32), []
    for entry in range(256):
        palette.append(colour := channels[:, (error * weights).argmax()])
        distance = np.square(channels - colour[:, None]).sum(axis=0)
        nearest[distance < error], error = entry, np.minimum(error, distance)
    entries = np.zeros(2**24, np.uint8)
    entries[distinct] = nearest
    image = Image.fromarray(entries.take(codes))
    image.putpalette(np.array(palette, np.uint8).tobytes())
    return image


def score_axis(axis: Axis, metric: Metric, label: str = "", inches: float = 0) -> None:
    """Write an axis's ticks as the metric does, under a label wrapped to this width."""
    axis.set_major_formatter(lambda value, _: metric.form(value))
    axis.set_label_text(wrapped(label, inches))


def colour_map(scale: Scale) -> Colormap:
    if isinstance(scale.colours, str):
        return matplotlib.colormaps[scale.colours]
    if scale.kinds:
        return ListedColormap(list(scale.colours))
    return LinearSegmentedColormap.from_list(scale.label, scale.colours)


def shorten(name: str, limit: int = 56) -> str:
    """Shorten a name in the middle, since runs' names differ at the ends."""
    half = (limit - 1) // 2
    return name if len(name) <= limit else f"{name[:half]}…{name[-half:]}"
