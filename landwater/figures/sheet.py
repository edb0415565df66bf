"""Lay out maps, their titles and their keys, in inches.

Matplotlib's own layouts push the labels of axes with a fixed aspect off the page.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from landwater.errors import InputError
from landwater.figures import style
from landwater.figures.frames import Frame
from landwater.figures.style import TITLE_POINTS, FigureStyle, shorten, text_inches, wrapped
from landwater.scoring.layers import Layer, Scale

_LEFT, _RIGHT, _ABOVE, _BELOW, _LINE = 0.52, 0.22, 0.09, 0.25, 0.165  # Around a panel.
_TALLEST, _SMALLEST = 0.8, 0.3  # A panel's height over its width, and in inches.
_LEGEND_KINDS, _LEGEND_POINTS = 24, 8


def paint(scale: Scale) -> dict[str, Any]:
    return {"cmap": style.colour_map(scale), "norm": Normalize(scale.low, scale.high)}


class ColourBar:
    """A colour bar for layers that share one scale, in a figure `width` inches wide."""

    def __init__(self, layers: Sequence[Layer], width: float) -> None:
        self.scale, self.width = layers[0].scale, width
        self.values = np.concatenate([layer.values for layer in layers])
        self.inches = 0.58  # Its height.

    def draw(self, figure: Figure, top: float) -> None:
        """`top` is in inches above the figure's foot."""
        scale, length = self.scale, min(3.6, 0.75 * self.width)
        box = np.array([(self.width - length) / 2, top - 0.14, length, 0.11])
        clipped = int((self.values < scale.low).any()) + 2 * int((self.values > scale.high).any())
        figure.colorbar(
            ScalarMappable(**paint(scale)),
            cax=figure.add_axes(tuple(box / np.tile(figure.get_size_inches(), 2))),
            orientation="horizontal",
            label=scale.label,
            extend=("neither", "min", "max", "both")[clipped],
            ticks=MaxNLocator(6 if length > 2.6 else 4, steps=[1, 2, 2.5, 5, 10]),
            format=StrMethodFormatter("{x:z,g}"),
        )


class Legend:
    """A legend of the classes that are drawn, or of the commonest if there are many."""

    def __init__(self, layers: Sequence[Layer], width: float) -> None:
        scale, values = layers[0].scale, np.concatenate([layer.values for layer in layers])
        counts = np.bincount(values[~np.isnan(values)].astype(int))
        drawn = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        listed = sorted(drawn[:_LEGEND_KINDS])
        self.handles = [Patch(facecolor=scale.colours[i], edgecolor=style.GREY) for i in listed]
        self.labels = [shorten(scale.kinds[i], 28) for i in listed]
        if len(drawn) > _LEGEND_KINDS:
            self.handles.append(Patch(visible=False))
            self.labels.append(f"and {len(drawn) - _LEGEND_KINDS} rarer ones")
        column = 0.34 + text_inches("\n".join(self.labels), _LEGEND_POINTS)
        rows = max(1, math.ceil(len(self.labels) / max(1, width // column)))
        self.columns, self.inches = max(1, math.ceil(len(self.labels) / rows)), 0.08 + 0.17 * rows

    def draw(self, figure: Figure, top: float) -> None:
        figure.legend(
            self.handles,
            self.labels,
            loc="upper center",
            bbox_to_anchor=(0.5, top / figure.get_figheight()),
            borderaxespad=0,
            ncols=self.columns,
            fontsize=_LEGEND_POINTS,
        )


class Sheet:
    """A panel for each title and layer. Rows on one scale share a key, under the last of them."""

    def __init__(
        self,
        frame: Frame,
        titles: Sequence[str],
        layers: Sequence[Layer],
        styling: FigureStyle,
        columns: int = 1,
    ) -> None:
        width = styling.width or (5.2 * columns if columns > 1 or frame.shape > 0.7 else 7.2)
        across, rows = width / columns - _LEFT - _RIGHT, math.ceil(len(titles) / columns)
        titles = [wrapped(title, across + _RIGHT / 2) for title in titles]
        in_rows = [titles[row * columns :][:columns] for row in range(rows)]
        heads = [_ABOVE + _LINE * max(len(t.splitlines()) for t in row) for row in in_rows]
        scales = [layer.scale for layer in layers[::columns]]
        keys = {
            row: (Legend if scale.kinds else ColourBar)(
                [layer for layer in layers if layer.scale == scale], width
            )
            for row, scale in enumerate(scales)
            if scales[row + 1 : row + 2] != [scale]
        }
        rest = sum(heads) + rows * _BELOW + sum(key.inches for key in keys.values())
        tall = (
            (styling.height - rest) / rows
            if styling.height
            else across * min(frame.shape, _TALLEST)
        )
        if styling.height and tall < _SMALLEST:
            raise InputError(
                f"a height of {styling.height:g} inches leaves no room for {rows} rows of maps; "
                f"raise --height past {rest + rows * _SMALLEST:.1f}, or drop it"
            )
        self.frame, self.inches = frame, min(across, tall / frame.shape)  # A map's width.
        self.figure = styling.figure(width, top := rest + rows * tall, layout="none")
        self.panels: list[Axes] = []
        for row, head in enumerate(heads):
            top -= head
            for column, title in enumerate(in_rows[row]):
                self._add(title, column * width / columns + _LEFT, top, across, tall)
            top -= tall + _BELOW
            if row in keys:
                keys[row].draw(self.figure, top)
                top -= keys[row].inches

    def _add(self, title: str, left: float, top: float, across: float, tall: float) -> None:
        figure, (width, height) = self.figure, self.figure.get_size_inches()
        box = left / width, (top - tall) / height, across / width, tall / height
        self.panels.append(figure.add_axes(box))
        figure.text(box[0], (top + 0.05) / height, title, fontsize=TITLE_POINTS, va="bottom")
