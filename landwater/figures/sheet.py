"""Lay out maps, their titles and their keys, in inches.

Matplotlib's own layouts push the labels of axes with a fixed aspect off the page.
"""

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from landwater.errors import InputError
from landwater.figures.frames import Frame
from landwater.figures.keys import key_of
from landwater.figures.style import TITLE_POINTS, FigureStyle, wrapped
from landwater.scoring.layers import Layer

_LEFT, _RIGHT, _ABOVE, _BELOW, _LINE = 0.52, 0.22, 0.09, 0.25, 0.165  # Around a panel.
_TALLEST, _SMALLEST = 0.8, 0.3  # A panel's height over its width, and in inches.


class Sheet:
    """One panel for each title. `keyed` gives the layers of the key under a row."""

    def __init__(
        self,
        frame: Frame,
        titles: Sequence[str],
        keyed: Mapping[int, Sequence[Layer]],
        styling: FigureStyle,
        columns: int = 1,
    ) -> None:
        width = styling.width or (5.2 * columns if columns > 1 or frame.shape > 0.7 else 7.2)
        across, rows = width / columns - _LEFT - _RIGHT, math.ceil(len(titles) / columns)
        titles = [wrapped(title, across + _RIGHT / 2) for title in titles]
        in_rows = [titles[row * columns :][:columns] for row in range(rows)]
        heads = [_ABOVE + _LINE * max(len(t.splitlines()) for t in row) for row in in_rows]
        keys = {row % rows: key_of(layers, width) for row, layers in keyed.items()}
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
