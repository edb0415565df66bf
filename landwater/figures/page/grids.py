"""A run at one stride, as the script needs it: its points, layers and figures.

The script scores nothing. Every figure, at every stride and threshold, comes from the task.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from landwater.figures import style
from landwater.figures.page.packing import millionths
from landwater.geo.grid import format_deg
from landwater.scoring.bootstrap import number, summarise, values
from landwater.scoring.layers import Layer, Scale
from landwater.scoring.metrics import Metric
from landwater.scoring.scored import ScoredRun

THRESHOLDS = [percent / 100 for percent in range(1, 100)]
_MASS = Scale("Mass", "viridis", 0, 1, "{:.2f}".format)
_EXPLAINS = (
    "These are shares of the variation in whether the expert is chosen. A quadrant is a quarter "
    "of the globe, such as the north-east, and a tile is a block of nearby points."
)
_RAMP_COLOURS = 129
_MOST_LAYER_POINTS = 600_000  # A larger run offers fewer of its layers.


def grid_data(run: ScoredRun, whole: ScoredRun) -> dict[str, Any]:
    """`run` is `whole`, or `whole` at a stride."""
    answers, lattice, layers = run.answers, run.answers.lattice, _layers(run)
    for key, layer in whole.routing.layers(run).items() if whole.routing else ():
        scale = replace(layer.scale, label=layer.title)
        layers[key] = replace(layer, scale=scale, meaning=f"{layer.meaning}. {_EXPLAINS}")
    return {
        "stride": run.options.stride,
        "label": lattice and lattice.label,
        "summary": _summary(run, whole),
        "lattice": lattice
        and {
            "lat": lattice.lat.tolist(),
            "lon": lattice.lon.tolist(),
            "latStep": lattice.lat_step,
            "lonStep": lattice.lon_step,
        },
        **{name: millionths(degrees) for name, degrees in answers.centres.items()},
        "asked": answers.is_jittered and {k: millionths(v) for k, v in answers.where.items()},
        "votes": answers.get("votes"),
        "layers": {key: _layer(layer, list(layers.values())) for key, layer in layers.items()},
        "depths": _depths(run, max(2, _MOST_LAYER_POINTS // len(whole))),
        **_figures(run),
    }


def _depths(run: ScoredRun, most: int) -> list[dict[str, Any]]:
    """The maps and figures of up to `most` of the model's layers, ending with the last."""
    depths = []
    for depth, each in run.by_layer(most):
        layers = list(each.layers.values())
        drawn = {key: _layer(layer, layers) for key, layer in each.layers.items() if key != "truth"}
        main = {metric: each.statistics[metric.key] for metric in run.task.metrics[:3]}
        scores = _written(main | run.task.threshold_statistics(each), each)
        depths.append({"depth": depth, "layers": drawn, "scores": scores})
    return depths


def _summary(run: ScoredRun, whole: ScoredRun) -> str:
    answers, lattice, stride = run.answers, run.answers.lattice, run.options.stride
    points = f"{len(run):,} points" + (f" in {answers.region.title}" if answers.region else "")
    if not (lattice and whole.answers.lattice):
        return f"{points}, on no grid."
    jitter = " Each was asked at a random place in its cell." * answers.is_jittered
    if stride == 1:
        return f"{points}, on the {lattice.label} grid.{jitter}"
    step = f"--step {format_deg(lattice.lat_step)}"
    return (
        f"{points}: one row and column in {stride} of the {whole.answers.lattice.label} grid "
        f"(--stride {stride})."
        + f" They are not the points of a {lattice.label} run ({step})." * (not lattice.is_centred)
        + jitter
    )


def _layers(run: ScoredRun) -> dict[str, Layer]:
    if "mass" not in run.answers:
        return dict(run.layers)
    meaning = (
        "The probability that fell on an allowed answer. Where it is low, the model would mostly "
        "say something else."
    )
    return run.layers | {"mass": Layer(_MASS.label, run["mass"], _MASS, meaning=meaning)}


@lru_cache(maxsize=64)
def colours(scale: Scale, count: int = _RAMP_COLOURS) -> list[str]:
    channels = np.rint(255 * style.colour_map(scale)(np.linspace(0, 1, count))[:, :3])
    return ["#" + bytes(rgb).hex() for rgb in channels.astype(int).tolist()]


def _reading(layer: Layer, layers: Sequence[Layer]) -> str | None:
    """Its label at a pinned point. A layer that only recolours an earlier one has none."""
    if next(other for other in layers if np.shares_memory(other.values, layer.values)) is not layer:
        return None
    alone = [other.scale.label for other in layers].count(layer.scale.label) == 1
    return layer.scale.label if alone else layer.title


def _layer(layer: Layer, layers: Sequence[Layer]) -> dict[str, Any]:
    scale, kinds = layer.scale, layer.scale.kinds or layer.words
    return {
        "title": layer.title,
        "reading": _reading(layer, layers),
        "meaning": layer.meaning,
        "featured": bool(layer.featured),
        "relative": layer.relative,
        "values": layer.values,
        "scale": {
            "label": scale.label,
            "low": scale.low,
            "high": scale.high,
            "kinds": kinds,
            "groups": scale.groups,
            "colours": colours(replace(scale, low=0, high=1), len(kinds) or _RAMP_COLOURS),
            "infinite": scale.infinite,
            **_notation(scale),
        },
    }


def _notation(scale: Scale) -> dict[str, Any]:
    """How the scale writes numbers, read off how it writes 1: `1.00`, `1 m` or `100.0%`."""
    parts = re.search(r"(\d+)\.?(\d*)(.*)", scale.form(1))
    whole, decimals, unit = parts.groups() if parts else ("1", "", "")
    return {"factor": int(whole), "decimals": len(decimals), "unit": unit}


def _figures(run: ScoredRun) -> dict[str, Any]:
    main = {metric: run.statistics[metric.key] for metric in run.task.metrics[:3]}
    moved = run.task.threshold_statistics(run)
    shown = main | moved
    return {
        "figures": [
            {"key": m.key, "label": m.label(run.weighting), "meaning": m.meaning, "main": m in main}
            for m in shown
        ],
        "scores": _written(shown, run),
        "threshold": _thresholds(run) if moved else None,
    }


def _written(statistics: Mapping[Metric, np.ndarray], run: ScoredRun) -> dict[str, list[str]]:
    """Each value and, as on the score card, its interval."""
    carded = {m.key: statistics[m] for m in run.task.metrics if m in statistics}
    scores = summarise(carded) | values({m.key: each for m, each in statistics.items()})
    return {metric.key: [metric.show(scores), metric.interval(scores)] for metric in statistics}


def _thresholds(run: ScoredRun) -> dict[str, Any]:
    """For each of THRESHOLDS, the figures that move and how the layers differ from the last.

    A point changes its answer once, so all the changes together are about the size of a layer.
    """

    @cache
    def statistics_at(i: int) -> dict[Metric, np.ndarray]:
        return run.task.threshold_statistics(run.at_threshold(THRESHOLDS[i]))

    def figures_at(i: int) -> list[float | None]:
        return [number(statistic[0]) for statistic in statistics_at(i).values()]

    def steps(low: int, high: int) -> set[int]:
        """Where the figures change after `low`. Answers never change back, so none is missed."""
        if figures_at(low) == figures_at(high):
            return set()
        middle = (low + high) // 2
        return {high} if middle == low else steps(low, middle) | steps(middle, high)

    scores: list[dict[str, list[str]]] = []
    before, moves = run.layers, {0} | steps(0, len(THRESHOLDS) - 1)
    changes: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {key: [] for key in before}
    for i, threshold in enumerate(THRESHOLDS):
        after = run.at_threshold(threshold).layers if i in moves else before
        scores.append(_written(statistics_at(i), run) if i in moves else scores[-1])
        for key, layer in after.items():
            new, old = layer.values, before[key].values
            differs = new is not old and (new != old) & ~(np.isnan(new) & np.isnan(old))
            changed = np.flatnonzero(differs)
            changes[key].append((changed, new[changed]))
        before = after
    layers = {
        key: {
            "ends": np.cumsum([len(points) for points, _ in moved]),
            "points": np.concatenate([points for points, _ in moved]),
            "values": np.concatenate([new for _, new in moved]),
        }
        for key, moved in changes.items()
    }
    return {"label": run.task.threshold_label, "scores": scores, "layers": layers}
