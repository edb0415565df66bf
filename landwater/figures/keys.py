"""What a map's colours mean: a colour bar, or a legend of kinds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from landwater.figures import style
from landwater.figures.style import shorten, text_inches
from landwater.scoring.layers import Layer, Scale

_LEGEND_KINDS = 24
_LEGEND_POINTS = 8


def paint(scale: Scale) -> dict[str, Any]:
    return {"cmap": style.colour_map(scale), "norm": Normalize(scale.low, scale.high)}


class Key:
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


class Legend(Key):
    """A legend of the classes that are drawn, or of the commonest if there are many."""

    def __init__(self, layers: Sequence[Layer], width: float) -> None:
        super().__init__(layers, width)
        counts = np.bincount(self.values[~np.isnan(self.values)].astype(int))
        drawn = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        listed, scale = sorted(drawn[:_LEGEND_KINDS]), self.scale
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


def key_of(layers: Sequence[Layer], width: float) -> Key:
    return (Legend if layers[0].scale.kinds else Key)(layers, width)
