"""The look that all figures share, and how they are saved."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

import matplotlib
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from PIL import Image

from landwater.base.files import write_bytes
from landwater.scoring.layers import Scale

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
SKY, PURPLE, INK, GREY = "#56b4e9", "#cc79a7", "#1a1a1a", "#999999"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION)
UNASKED = "#d9d9d9"

_RC = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "savefig.dpi": 160,
    "savefig.bbox": "tight",  # The layout alone can push a fixed-aspect map's labels off the page.
    "text.parse_math": False,  # A run's name is text, whatever dollar signs it holds.
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "svg.hashsalt": "landwater",  # Equal figures are equal bytes.
}
_UNDATED = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
FORMATS = tuple(_UNDATED)

P = ParamSpec("P")
R = TypeVar("R")


def styled(draw: Callable[P, R]) -> Callable[P, R]:
    """Apply the style for one call, leaving a notebook's own settings alone."""

    @wraps(draw)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> R:
        with matplotlib.rc_context(_RC), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            return draw(*args, **kwargs)

    return in_style


@styled
def save(figure: Figure, path: Path) -> None:
    kind = path.suffix.removeprefix(".")
    figure.savefig(buffer := io.BytesIO(), format=kind, metadata=_UNDATED[kind])
    write_bytes(path, buffer.getvalue())


@styled
def save_small(figure: Figure, path: Path) -> None:
    """A PNG of 256 colours: a quarter of the size, for a figure of many dots."""
    whole, small = io.BytesIO(), io.BytesIO()
    figure.savefig(whole, format="png")
    Image.open(whole).convert("RGB").quantize().save(small, "png", optimize=True)
    write_bytes(path, small.getvalue())


def colour_map(scale: Scale) -> Colormap:
    if isinstance(scale.colours, str):
        return matplotlib.colormaps[scale.colours]
    if scale.kinds:
        return ListedColormap(list(scale.colours))
    return LinearSegmentedColormap.from_list(scale.label, scale.colours)


def shorten(name: str, limit: int = 56) -> str:
    """Keeps both ends, since runs' names differ there."""
    half = (limit - 1) // 2
    return name if len(name) <= limit else f"{name[:half]}…{name[-half:]}"
