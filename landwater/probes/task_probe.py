"""A probe of a task's truth: its fit, and its scores beside the control and the spoken answers."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from landwater.base.progress_bar import progress_bar
from landwater.errors import InputError
from landwater.probes.coordinates import KERNELS, kernel_features
from landwater.probes.folds import FOLDS, Folds, deal
from landwater.scoring.bootstrap import FEWEST_TILES, Tiles, interval, number, summarise, tile_of
from landwater.scoring.metrics import Metric, Scores
from landwater.scoring.pairing import on_shared_points
from landwater.scoring.scored import ScoredRun
from landwater.scoring.task import Statistics
from landwater.store.activations import Activations
from landwater.store.fields import MAX_TABLE_MB
from landwater.store.probe_settings import TaskFitting

FEWEST_POINTS = 30
SMALLEST_GAIN = 0.005  # Blending in noise can move a score by less, with a narrow interval.
FITS = ("probe", "coordinates", "combined")
_DIGITS = 4  # Stored of a prediction, counted from the truth's standard deviation.
_BYTES_A_NUMBER = 9


def require_fittable(targets: pd.DataFrame, centres: Mapping[str, np.ndarray]) -> None:
    """Raise unless there are regions to hold out, a truth that varies, and room to store it."""
    if len(targets) < FEWEST_POINTS:
        raise InputError(
            f"a probe needs {FEWEST_POINTS} points, and there are {len(targets)}; "
            "use a finer --step or more points"
        )
    if (megabytes := targets.size * len(FITS) * _BYTES_A_NUMBER / 1e6) > MAX_TABLE_MB:
        raise InputError(
            f"the predictions would take {megabytes:,.0f} MB, past the limit of {MAX_TABLE_MB}; "
            "use a coarser --step or a --region"
        )
    if Tiles(**centres, regional=True).count < FEWEST_TILES:
        raise InputError("the points lie too close together to hold out regions; spread them out")
    if not np.ptp(targets.to_numpy(), axis=0).any():
        raise InputError(
            "the truth is the same at every point, so there is nothing to fit; "
            "choose another --region or other points"
        )


def folds_of(truth: ScoredRun, seed: int) -> Folds:
    """Deal out the tiles that intervals resample. `truth` is a run with no answers in it."""
    tiles = tile_of(**truth.answers.centres, size_deg=truth.tiles.size_deg)
    targets = truth.task.probe_targets(truth.answers.table)
    return Folds(deal(tiles, seed), targets.to_numpy(), truth.weights)


def prediction_columns(truth: ScoredRun, fit: str) -> list[str]:
    return [f"{fit}_{name}" for name in truth.task.probe_targets(truth.answers.table)]


def _answering(truth: ScoredRun, predicted: np.ndarray) -> ScoredRun:
    """The run that has these predictions of the task's targets for answers."""
    task, readings = truth.task.read_predictions(predicted)
    table = pd.concat([truth.answers.table, pd.DataFrame(readings)], axis=1)
    return replace(truth, answers=replace(truth.answers, table=table), task=task)


def _metrics(run: ScoredRun, suffix: str = "") -> Statistics:
    return {metric.key + suffix: run.statistics[metric.key] for metric in run.task.metrics}


def fit_task(
    activations: Activations, truth: ScoredRun, seed: int
) -> tuple[pd.DataFrame, TaskFitting]:
    """Return the table of predictions.csv, and the fit's record."""
    folds, layers = folds_of(truth, seed), []
    decimals = _DIGITS - int(np.floor(np.log10(folds.targets.std(axis=0).max())))

    def rounded(predicted: np.ndarray) -> np.ndarray:
        return predicted.round(decimals) + 0.0

    def score_layer(predicted: np.ndarray) -> None:
        layers.append(summarise(_metrics(_answering(truth, rounded(predicted)))))

    readers = [partial(activations.read, i) for i in range(1, activations.layers + 1)]
    probe, chosen = folds.choose_layer(
        progress_bar(len(readers), unit="layers", items=readers), score_layer
    )
    where, tile_deg = truth.answers.where, truth.tiles.size_deg
    kernels = kernel_features(**where, tile_deg=tile_deg, width=activations.width)
    control, _ = folds.choose_layer(progress_bar(len(KERNELS), unit="kernels", items=kernels))
    combined, shares = folds.blend(control, probe)
    tables = [pd.DataFrame(where | {"fold": folds.fold + 1})] + [
        pd.DataFrame(rounded(folds.held_out(nested)), columns=prediction_columns(truth, fit))
        for fit, nested in zip(FITS, (probe, control, combined), strict=True)
    ]
    return pd.concat(tables, axis=1), TaskFitting(
        seed=seed,
        truth=truth.truth.used.sha256,
        chosen_layers=tuple(chosen),
        probe_shares=tuple(shares.round(3).tolist()),
        layers=tuple(layers),
    )


@dataclass(frozen=True)
class TaskProbe:
    """A finished probe. `truth` has the run's points and the truth at them, but no answers."""

    folder: Path
    fitting: TaskFitting
    predictions: pd.DataFrame
    spoken: ScoredRun
    truth: ScoredRun

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @cached_property
    def runs(self) -> dict[str, ScoredRun]:
        """Each of FITS as a run, and then the spoken answers."""
        columns = {fit: prediction_columns(self.truth, fit) for fit in FITS}
        fits = {f: _answering(self.truth, self.predictions[columns[f]].to_numpy()) for f in FITS}
        return fits | {"spoken": self.spoken}

    @cached_property
    def metric(self) -> Metric:
        """The score that the probe is judged by: the task's first that is defined."""
        metrics, control = self.truth.task.metrics, self.runs["coordinates"].statistics
        return next((m for m in metrics if np.isfinite(control[m.key][0])), metrics[0])

    @cached_property
    def scores(self) -> Scores:
        """What `probe --task T --json` prints."""
        runs, key, fitting = self.runs, self.metric.key, self.fitting
        values = _metrics(runs["probe"])
        for name in ("coordinates", "combined", "spoken"):
            values |= _metrics(runs[name], f"_{name}")
        (probe, spoken), _ = on_shared_points([runs["probe"], self.spoken])
        control = values[f"{key}_coordinates"]
        values[f"{key}_over_coordinates"] = values[key] - control
        values[f"{key}_over_spoken"] = probe.statistics[key] - spoken.statistics[key]
        values[f"{key}_added"] = added = values[f"{key}_combined"] - control
        low, _ = interval(self.metric.sign * added) or (None, None)
        heading, record = self.spoken.heading(), self.spoken.answers.record
        return {
            "model": record and record.model.name,
            **{name: heading[name] for name in ("task", "truth", "grid", "weights")},
            "points": len(self.truth),
            "tiles": self.truth.tiles.count,
            "tile_deg": self.truth.tiles.size_deg,
            "folds": FOLDS,
            "metric": key,
            "adds_to_coordinates": None if low is None else low > SMALLEST_GAIN,
            "best_layer": statistics.median_low(fitting.chosen_layers),
            "chosen_layers": list(fitting.chosen_layers),
            "probe_shares": list(map(number, fitting.probe_shares)),
            **summarise(values),
            "layers": [{"layer": i, **layer} for i, layer in enumerate(fitting.layers, 1)],
        }
