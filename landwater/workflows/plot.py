"""Draw every figure that applies to some runs, into one folder."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import chain
from pathlib import Path

from landwater.base.options import CompareOptions, PlotOptions
from landwater.base.outputs import staging
from landwater.errors import InputError, require_choice, some
from landwater.figures import charts, inside, maps, ranking_charts, style
from landwater.figures.probe_task import figures as task_probe_figures
from landwater.figures.probes import figures as probe_figures
from landwater.figures.style import Figure, FigureStyle, shorten
from landwater.probes.results import Probe
from landwater.questions.words import words
from landwater.scoring.layers import difference
from landwater.scoring.leaderboard import leaderboards
from landwater.scoring.pairing import groups, on_shared_points
from landwater.scoring.scored import ScoredRun
from landwater.scoring.trend import Trend
from landwater.store.record import ProbeRecord, Record, TaskProbeRecord, kind_of
from landwater.workflows.compare import open_labelled
from landwater.workflows.probe_scoring import open_task_probe

log = logging.getLogger(__name__)

MAX_RUNS = 40

Figures = Iterator[tuple[str, Figure]]


def plot(paths: Sequence[Path], options: PlotOptions) -> list[Path]:
    """Draw the figures, and return their paths."""
    out, kind = Path(options.out), options.format.lower()
    require_choice("format", kind, style.FORMATS)
    if (suffix := out.suffix.lower()[1:]) in style.FORMATS:
        raise InputError(f"plot writes several files; give --out a folder, and --format {suffix}")
    probes = [Probe.open(path) for path in dict.fromkeys(paths) if kind_of(path) is ProbeRecord]
    of_tasks = [open_task_probe(p) for p in dict.fromkeys(paths) if kind_of(p) is TaskProbeRecord]
    paths = [path for path in paths if kind_of(path) is Record]
    if not paths:
        for_runs = ["layers", "against", *(field.name for field in fields(CompareOptions))]
        options.refuse(for_runs, "is for runs, not probes")
    runs, reference = open_labelled(paths, options)
    if (count := max(len(runs), len(probes))) > MAX_RUNS:
        raise InputError(f"{count} runs do not fit one gallery; plot at most {MAX_RUNS}")
    layers = list(dict.fromkeys(name.lower() for name in options.layers or ()))
    for name in layers:
        require_choice("layer", name, dict.fromkeys(key for run in runs for key in run.layers))
    styling = FigureStyle(**options.pick(*(field.name for field in fields(FigureStyle))))
    figures = (
        [_differences(_pairs(runs, reference), layers or ["map"], styling)] if reference else []
    )
    against = options.against
    trend = Trend.of_sizes(runs) if against is None else Trend.of_labels(runs, against)
    for group in groups(runs):
        figures.append(_chosen(group, layers, styling) if layers else _usual(group, styling))
        if not layers or options.by or against is not None:
            figures.append(_ranked(group, trend, styling, always=against is not None))
    figures.append(task_probe_figures(of_tasks, styling))
    names: dict[str, str] = {}  # By their lower case, which is all that some disks tell apart.
    with staging(out, overwrite=options.overwrite, redraw=True) as staged:
        for title, figure in chain(*figures, probe_figures(probes, styling)):
            stem = "-".join(words(shorten(title, 150), "._")).strip("-.")
            while stem.lower() in names:
                stem += "_"
            names[stem.lower()] = name = f"{stem}.{kind}"
            style.save(figure, staged / name)
    return [out / name for name in names.values()]


def _usual(group: Sequence[ScoredRun], styling: FigureStyle) -> Figures:
    for run in group:
        for key, layer in run.layers.items():
            if layer.plotted or layer.featured:
                yield f"{run.name}-{key}", maps.single(run, layer, styling)
        yield f"{run.name}-quadrants", charts.quadrant_bars(run, styling)
        yield from ((f"{run.name}-{key}", figure) for key, figure in inside.figures(run, styling))
    task = group[0].task
    for runs in _by_scale(group, "map"):
        yield f"{task.name}-gallery", maps.gallery(runs, "map", styling)
    if task.ranking(group[0]):
        yield f"{task.name}-roc-calibration", charts.curves(group, styling)


def _ranked(
    group: Sequence[ScoredRun], trend: Trend, styling: FigureStyle, *, always: bool
) -> Figures:
    """Draw each leaderboard, its groups, and its trend if `always` or if it has two positions."""
    for board in leaderboards(group):
        task, names = board.task.name, [row["run"] for row in board.scores["runs"]]
        yield f"{task}-leaderboard", ranking_charts.leaderboard(board, styling)
        if board.by:
            yield f"{task}-groups", ranking_charts.groups(board, styling)
        if always or len({trend.places[name][1] for name in names if name in trend.places}) > 1:
            if unplaced := [name for name in names if name not in trend.places]:
                log.warning("Size unknown, so not in the trend (see --against): %s", some(unplaced))
            yield f"{task}-trend", ranking_charts.trend(board, trend, styling)


def _chosen(group: Sequence[ScoredRun], layers: Sequence[str], styling: FigureStyle) -> Figures:
    for key in layers:
        runs = [run for run in group if key in run.layers]
        for run in runs:
            yield f"{run.name}-{key}", maps.single(run, run.layers[key], styling)
        for alike in _by_scale(runs, key):
            if len(alike) > 1:
                yield f"{group[0].task.name}-{key}-gallery", maps.gallery(alike, key, styling)


def _by_scale(runs: Sequence[ScoredRun], key: str) -> list[list[ScoredRun]]:
    """Group the runs whose layer `key` can share a colour bar."""
    labels = dict.fromkeys(run.layers[key].scale.label for run in runs)
    return [[run for run in runs if run.layers[key].scale.label == label] for label in labels]


def _pairs(runs: Sequence[ScoredRun], reference: ScoredRun) -> list[list[ScoredRun]]:
    """Each other run of the reference's task, and the reference, on the points of both."""
    [group] = (group for group in groups(runs) if reference in group)
    if not (others := [run for run in group if run is not reference]):
        raise InputError(
            f"no other run has the task and truth of the reference {reference.name}; "
            "give the run to subtract it from"
        )
    return [on_shared_points([run, reference])[0] for run in others]


def _differences(
    pairs: list[list[ScoredRun]], layers: Sequence[str], styling: FigureStyle
) -> Figures:
    for one, other in pairs:
        coarser = max(one, other, key=_step_deg)  # Its cells leave no gaps between the points.
        title = f"{shorten(one.name)} minus {shorten(other.name)}\nOn {len(one):,} shared points"
        for key in (key for key in layers if key in one.layers and key in other.layers):
            if not (scale := one.layers[key].scale).measures_same(other.layers[key].scale):
                raise InputError(
                    f"{one.name} shows {scale.label!r} and {other.name} shows "
                    f"{other.layers[key].scale.label!r}, so they have no difference; "
                    "drop --reference"
                )
            layer = difference(one.layers[key], other.layers[key], one.layers["truth"])
            yield (
                f"{one.name}-minus-{other.name}-{key}",
                maps.single(coarser, layer, styling, title),
            )


def _step_deg(run: ScoredRun) -> tuple[float, bool]:
    lattice = run.answers.lattice
    return lattice.lat_step if lattice else 360, bool(run.answers.region)
