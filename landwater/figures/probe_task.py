"""A task's probe beside its control and the spoken answers: as a table, as maps, and by layer."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from landwater.figures import maps, style
from landwater.figures.style import DEFAULT_STYLE, FigureStyle, shorten, styled
from landwater.probes.task_probe import SMALLEST_GAIN, TaskProbe
from landwater.scoring.metrics import Metric, Table, show, show_interval

_LABELS = {
    "spoken": "Spoken answers",
    "probe": "Probe of the activations",
    "coordinates": "Coordinates alone, no model",
    "combined": "Coordinates and probe combined",
}
_VERDICTS = {
    True: "The model adds to what the coordinates alone give",
    False: "The model is not shown to add anything to the coordinates",
    None: "These points give no interval, so what the model adds is unknown",
}


def _score(probe: TaskProbe, name: str, metric: Metric) -> tuple[float | None, list[float] | None]:
    """A score and its interval. `name` is how its key ends, or `probe`."""
    key = metric.key if name == "probe" else f"{metric.key}_{name}"
    return probe.scores[key], probe.scores["intervals"][key]


def _shown(probe: TaskProbe, name: str, metric: Metric) -> str:
    value, ends = _score(probe, name, metric)
    return show(value, metric.form) + (f" ({show_interval(ends, metric.form)})" if ends else "")


def summary(probe: TaskProbe) -> Table:
    scores, metric, task = probe.scores, probe.metric, probe.truth.task
    metrics = list(dict.fromkeys([metric, *task.metrics]))[:2]
    rows = [["", *(each.label(scores["weights"]) for each in metrics)]]
    rows += [[label, *(_shown(probe, name, m) for m in metrics)] for name, label in _LABELS.items()]
    heading = [
        f"{scores['model']}: {task.title}, at {scores['points']:,} points",
        f"Tested on {scores['tiles']} tiles of {scores['tile_deg']:g}°, each held out in one of "
        f"{scores['folds']} folds",
    ]
    gain = metric.difference
    notes = [
        f"{_VERDICTS[scores['adds_to_coordinates']]}: combining the probe with them changes "
        f"{metric.name} by {_shown(probe, 'added', gain)}. To count, that interval must lie above "
        f"{gain.form(SMALLEST_GAIN)}.",
        f"Probe minus coordinates: {_shown(probe, 'over_coordinates', gain)}. Probe minus spoken "
        f"answers: {_shown(probe, 'over_spoken', gain)}. A probe learns the map from the truth in "
        "the other tiles, so beating the spoken answers does not show hidden knowledge.",
        f"The folds chose layers {', '.join(map(str, scores['chosen_layers']))} of "
        f"{len(scores['layers'])}, each without its test tiles. In brackets are 95% intervals; "
        "those of differences are paired.",
    ]
    return Table(heading, rows, notes + [f"Spoken answers: {n}" for n in probe.spoken.notes()])


@styled
def predicted_maps(probe: TaskProbe, styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """The spoken answers, the probe and the control, above the truth."""
    metric, scores, panels = probe.metric, probe.scores, []
    for name in ("spoken", "probe", "coordinates"):
        run = probe.runs[name]
        title = f"{_LABELS[name]}: {metric.label(scores['weights'])} {_shown(probe, name, metric)}"
        # A featured layer shows what the score sees, where the plain map would hide it.
        layer = [run.layers["map"], *(each for each in run.layers.values() if each.featured)][-1]
        held_out = f"each {scores['tile_deg']:g}° tile is predicted without its truth"
        title += f"\n{layer.title}; " + (shorten(scores["model"]) if name == "spoken" else held_out)
        panels.append((run, layer, _LABELS[name] if styling.no_titles else title))
    return maps.above_truth(panels, styling)


@styled
def layer_chart(probe: TaskProbe, styling: FigureStyle = DEFAULT_STYLE) -> Figure:
    """Each layer's held-out score, against the control and the spoken answers."""
    scores, metric, figure = probe.scores, probe.metric, styling.figure(6.4, 4.6)
    axes, key = figure.subplots(), metric.key
    values = np.array([layer[key] for layer in scores["layers"]], float)
    ends = np.array([each["intervals"][key] or [None] * 2 for each in scores["layers"]], float)
    depth, chosen = np.arange(1, len(values) + 1), np.unique(scores["chosen_layers"])
    axes.fill_between(depth, *ends.T, color=style.BLUE, alpha=0.15, linewidth=0)
    axes.plot(depth, values, color=style.BLUE, label="Probe of each layer, with its 95% interval")
    label = f"Layers that the folds chose, together: {show(scores[key], metric.form)}"
    axes.plot(chosen, values[chosen - 1], "o", color=style.BLUE, label=label, clip_on=False)
    for name, colour, dashes in (
        ("coordinates", style.INK, "--"),
        ("combined", style.GREEN, ":"),
        ("spoken", style.VERMILION, "-."),
    ):
        if (value := _score(probe, name, metric)[0]) is not None:
            label = f"{_LABELS[name]}: {metric.form(value)}"
            axes.axhline(value, color=colour, linestyle=dashes, linewidth=1.2, label=label)
    title = f"{shorten(scores['model'])}: {probe.truth.task.title}\n"
    title = styling.title(
        title + _VERDICTS[scores["adds_to_coordinates"]], figure.get_figwidth() - 1
    )
    axes.set(xlabel="Layer", ylabel=metric.label(scores["weights"]), title=title)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: metric.form(value)))
    axes.grid(axis="y", linewidth=0.3)
    figure.legend(loc="outside lower center")
    return figure


def figures(probes: Sequence[TaskProbe], styling: FigureStyle) -> Iterator[tuple[str, Figure]]:
    """What `plot` draws, each with its file's name."""
    for probe in probes:
        yield f"{probe.name}-map", predicted_maps(probe, styling)
        yield f"{probe.name}-depth", layer_chart(probe, styling)
