"""Figures of what was read inside the model: its layers and its experts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from landwater.figures import maps, style
from landwater.figures.style import DEFAULT_STYLE, FigureStyle, shorten, styled
from landwater.scoring.bootstrap import summarise
from landwater.scoring.layers import Layer
from landwater.scoring.lens import SHOWN_LAYERS
from landwater.scoring.scored import ScoredRun

# A layer may say one thing everywhere, so the first of these that its task has is drawn.
_REVEALING = ("own-range", "centred", "log-odds", "map")


def figures(run: ScoredRun, styling: FigureStyle = DEFAULT_STYLE) -> Iterator[tuple[str, Figure]]:
    """Draw the figures that apply to the run, named as in `Record.pictures`."""
    if "layers" in run.scores:
        yield "depth", depth(run, styling)
        layers = [_of_layer(number, each) for number, each in run.by_layer(SHOWN_LAYERS)]
        yield "layers", maps.panels(run, layers, styling)
    if run.routing:
        layers = [
            replace(each, title=f"{each.title}\n{each.meaning}")
            for each in run.routing.layers(run).values()
        ]
        same = replace(run.layers["map"], title="No expert's use varies. The answers:")
        yield "experts", maps.panels(run, layers or [same], styling)


def _of_layer(number: int, run: ScoredRun) -> Layer:
    """One layer's map, on a scale that all layers can share."""
    layer, first = next(run.layers[k] for k in _REVEALING if k in run.layers), run.task.metrics[0]
    title = f"Layer {number}: {first.name} {first.with_interval(summarise(run.statistics))}"
    if (scale := layer.scale).kinds:
        return replace(layer, title=title, scale=replace(scale, label=layer.title))
    label = f"{scale.label}, scaled from 0 to 1 in each map"
    shared = replace(scale, label=label, low=0, high=1)
    return Layer(title, (layer.values - scale.low) / (scale.high - scale.low), shared)


@styled
def depth(run: ScoredRun, styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """The main scores against the layer, with 95% intervals and the best baseline of each."""
    metrics, layers, inches = run.task.metrics[:3], run.scores["layers"], styling.width or 7.2
    figure, numbers = styling.figure(inches, 0.8 + 1.6 * len(metrics)), range(1, len(layers) + 1)
    panels = figure.subplots(len(metrics), sharex=True, squeeze=False)[:, 0]
    for axes, metric in zip(panels, metrics, strict=True):
        key = metric.key
        ends = np.array([each["intervals"][key] or (None, None) for each in layers], float)
        axes.fill_between(numbers, *ends.T, color=style.BLUE, alpha=0.2, linewidth=0)
        axes.plot(numbers, np.array([each[key] for each in layers], float), ".-", color=style.BLUE)
        baselines = [
            (each[key], run.task.baselines[name].label)
            for name, each in run.scores["baselines"].items()
            if each and each.get(key) is not None and not run.task.baselines[name].ceiling
        ]
        if baselines:
            value, label = max(baselines, key=lambda each: metric.sign * each[0])
            axes.axhline(value, color=style.GREY, linestyle="--", linewidth=1, label=label)
            axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), borderaxespad=0)
        style.score_axis(axes.yaxis, metric, metric.label(run.weighting), 1.5)
    panels[-1].set_xlabel("Layer. Bands are 95% intervals.")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    name = shorten(run.name) + " (partial)" * run.answers.is_partial
    return styling.heading(figure, f"{name}, layer by layer")
