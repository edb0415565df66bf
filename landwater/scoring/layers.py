"""What a map can show, and in which colours. Figures and the page draw from the same layers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from landwater.scoring.metrics import Form, decimal


@dataclass(frozen=True)
class Scale:
    """Colours from `low` to `high`, or one for each of `kinds`, which are numbered from 0.

    `colours` is the name of a matplotlib colour map, or a list of colours. `infinite` is how
    minus and plus infinity are read out. `groups` numbers the kinds, giving one number to those
    that a difference of two runs does not tell apart.
    """

    label: str
    colours: str | tuple[str, ...]
    low: float
    high: float
    form: Form = decimal
    kinds: tuple[str, ...] = ()
    infinite: tuple[str, str] = ("below any value", "above any value")
    groups: tuple[int, ...] = ()

    def measures_same(self, other: "Scale") -> bool:
        """Whether values on the two scales can be subtracted, as a rating and a height cannot."""
        return (self.label, self.kinds) == (other.label, other.kinds)

    @classmethod
    def of_kinds(cls, label: str, colours: dict[str, str], groups: tuple[int, ...] = ()) -> Self:
        high, kinds = len(colours) - 0.5, tuple(colours)
        return cls(label, tuple(colours.values()), -0.5, high, kinds=kinds, groups=groups)

    @classmethod
    def fitted(cls, label: str, values: np.ndarray, form: Form = decimal) -> Self:
        """On the values' own range, less the outer 2% at each end."""
        finite = values[np.isfinite(values)]
        low, high = np.percentile(finite, [2, 98]).tolist() if len(finite) else (0, 0)
        pad = 0.5 * (low == high)
        return cls(label, "cividis", low - pad, high + pad, form)


@dataclass(frozen=True)
class Layer:
    """A value at each point, or NaN.

    The page offers every layer. `plot` draws those that are `plotted` or `featured`, and map.png
    shows the `featured` ones beside the answers. `meaning` is the page's caption. `words` name the
    values 0, 1, ... of a layer that borrows a continuous scale. In a `relative` layer, a point's
    value depends on which other points the run has.
    """

    title: str
    values: np.ndarray
    scale: Scale
    featured: bool = False
    plotted: bool = False
    meaning: str = ""
    words: tuple[str, ...] = ()
    relative: bool = False

    @property
    def compared(self) -> np.ndarray:
        """The values as a difference compares them."""
        groups = self.scale.groups
        return np.array(groups)[self.values.astype(int)] if groups else self.values


def on_one_scale(layers: Sequence[Layer]) -> list[Layer]:
    """Several runs' layers of one kind, with a range that takes in each of theirs."""
    low, high = min(each.scale.low for each in layers), max(each.scale.high for each in layers)
    scale = replace(layers[0].scale, low=low, high=high)
    return [replace(each, scale=scale) for each in layers]


def difference(one: Layer, other: Layer, truth: Layer) -> Layer:
    """`one` minus `other`, on the same points. Of kinds: where they differ, and which is true."""
    same, title = one.compared == other.compared, f"{one.title}: difference"
    if not one.scale.kinds:
        gap = np.subtract(one.values, other.values, out=np.zeros(len(same)), where=~same)
        sizes = np.abs(gap[np.isfinite(gap) & ~same])
        reach = float(f"{np.percentile(sizes, 98):.2g}") if len(sizes) else 1
        label = f"{one.scale.label}, difference"
        return Layer(title, gap, Scale(label, "RdBu_r", -reach, reach, one.scale.form))
    colours, kinds = {"Same": "#ffffff", "Different": "#999999"}, 1.0 * ~same
    if one.scale == truth.scale:
        colours = {"Same": "#ffffff", "Different, both wrong": "#999999"}
        colours |= {"Only the run is right": "#0072b2", "Only the reference is right": "#d55e00"}
        kinds *= 1 + (one.values == truth.values) + 2 * (other.values == truth.values)
    kinds[np.isnan(one.values + other.values)] = np.nan
    return Layer(title, kinds, Scale.of_kinds("Difference", colours))
