"""Draw every figure that applies to some runs, into one folder."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from landwater.errors import InputError, require_choice
from landwater.figures import charts, maps, style
from landwater.figures.probes import figures as probe_figures
from landwater.probes.results import Probe
from landwater.scoring import leaderboard, pairing
from landwater.scoring.scored import ScoredRun

MAX_RUNS = 40


def plot(runs: Sequence[ScoredRun], probes: Sequence[Path], out: Path, kind: str) -> Iterator[Path]:
    """Yields each file as it is written."""
    require_choice("format", kind, style.FORMATS)
    if (count := max(len(runs), len(probes))) > MAX_RUNS:
        raise InputError(f"{count} runs do not fit one gallery; plot at most {MAX_RUNS}")
    taken: set[str] = set()
    probed = probe_figures(list(map(Probe.open, dict.fromkeys(probes))))
    for name, figure in chain(*map(_figures, pairing.groups(runs)), probed):
        stem = re.sub(r"[^\w.]+", "-", name).strip("-.")
        while stem.lower() in taken:
            stem += "_"
        taken.add(stem.lower())
        style.save(figure, out / f"{stem}.{kind}")
        yield out / f"{stem}.{kind}"


def _figures(group: Sequence[ScoredRun]) -> Iterator[tuple[str, style.Figure]]:
    for run in group:
        for key, layer in run.layers.items():
            if layer.plotted or layer.featured:
                yield f"{run.name}-{key}", maps.single(run, layer)
        yield f"{run.name}-quadrants", charts.quadrant_bars(run)
    task = group[0].task
    yield f"{task.name}-gallery", maps.gallery(group)
    if task.ranking(group[0]):
        yield f"{task.name}-roc-calibration", charts.curves(group)
    for board in leaderboard.leaderboards(group):
        yield f"{task.name}-leaderboard", charts.leaderboard(board)
