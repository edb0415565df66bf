"""How far one model's scores and answers move with the wording of the question."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from landwater.scoring.bootstrap import summarise
from landwater.scoring.metrics import Scores
from landwater.scoring.scored import ScoredRun
from landwater.scoring.wordings import spread

_WORDING = ("question or phrasing", "prompt tokens")
_CORRELATED = ("log-odds", "map")  # Layers. The first that is finite: votes' log-odds are not.


def phrasings(runs: Sequence[ScoredRun]) -> list[Scores]:
    """Summarise each set of runs that differ only in wording. They share their points."""
    by_model: dict[str, dict[str, ScoredRun]] = {}
    for run in runs:
        if (record := run.answers.record) and not run.wordings:
            rest = record.identity() | {"jitter": record.grid.jitter and [record.grid.seed]}
            wording = [rest.pop(name) for name in _WORDING]
            by_model.setdefault(repr(rest), {}).setdefault(repr(wording), run)
    return [
        _summary(list(by_wording.values()))
        for by_wording in by_model.values()
        if len(by_wording) > 1
    ]


def _summary(runs: list[ScoredRun]) -> Scores:
    first = runs[0]
    assert first.answers.record is not None
    key = next((key for key in _CORRELATED if all(_is_graded(run, key) for run in runs)), None)
    return {
        "model": first.answers.record.model.name,
        "runs": [run.name for run in runs],
        "spread": {
            metric.key: spread(np.array([run.statistics[metric.key][0] for run in runs]))
            for metric in first.task.metrics[:3]
        },
        "correlated": key and first.layers[key].scale.label,
        "correlations": [_pair(*pair, key) for pair in combinations(runs, 2)] if key else [],
    }


def _is_graded(run: ScoredRun, key: str) -> bool:
    layer = run.layers.get(key)
    return layer is not None and not layer.scale.kinds and bool(np.isfinite(layer.values).all())


def _pair(one: ScoredRun, other: ScoredRun, key: str) -> Scores:
    correlation = one.tiles.correlation(one.layers[key].values, other.layers[key].values)
    return {"runs": [one.name, other.name]} | summarise({"correlation": correlation})
