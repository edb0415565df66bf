"""The audit with the model: ask a fresh sample of a run's points again."""

import random
from pathlib import Path

import numpy as np
from scipy.stats import hypergeom

from landwater.errors import LandwaterError, some
from landwater.models.weights import find_source, hashes
from landwater.runs.read import read_rows
from landwater.runs.record import ROUNDING, Record, read_record
from landwater.settings import Compute
from landwater.workflows.asking import Asker, Job, Slot, this_machine
from landwater.workflows.filling import progress_bar
from landwater.workflows.verify import Finding, attempt

# In log-odds, between llama.cpp builds. docs/runs.md has the measurement behind them.
ROW_TOLERANCE = 1.0
MEAN_TOLERANCE = 0.2
_CONFIDENCE = 0.95


class Auditor:
    """Hashes and loads the model once, for any number of runs."""

    def __init__(self, model: str, compute: Compute) -> None:
        self._paths = find_source(model).fetch()
        self._sha256 = list(hashes(self._paths, afresh=True))
        self._compute, self._slot = compute, Slot()

    def audit(self, folder: Path, sample: int | None) -> list[Finding]:
        """Asks `sample` rows, or all if it is None."""
        record = read_record(folder)
        weights = attempt("weights", lambda: self._weights(record))
        if not weights.passed:
            return [weights]
        return [weights, attempt("answers", lambda: self._answers(folder, record, sample))]

    def _weights(self, record: Record) -> str:
        files = record.model.files
        if self._sha256 != [file.sha256 for file in files]:
            raise LandwaterError(
                f"{self._paths[0].name} is not the recorded {files[0].name} "
                f"(sha256 {files[0].sha256}); give the weights that the run used"
            )
        return "the model matches the recorded sha256"

    def _answers(self, folder: Path, record: Record, sample: int | None) -> str:
        rows = read_rows(folder, record)
        if not (total := len(rows.lines)):
            raise LandwaterError("there is no row to ask again")
        # Unseeded: a forger must not be able to know which rows will be asked.
        chosen = sorted(random.SystemRandom().sample(range(total), min(sample or total, total)))
        points = record.grid.at(rows.index[chosen])
        runner = self._slot.runner(self._paths[0], self._compute)
        asker = Asker(runner, Job.of_record(record), "plain")
        found = []
        with progress_bar(len(chosen)) as bar:
            for i, line in zip(chosen, asker.plain_lines(points), strict=True):
                found.append((*asker.layout.difference(rows.lines[i], line), rows.lines[i] == line))
                bar.update()
        change, same_text, identical = map(np.array, zip(*found, strict=True))
        names = np.array(
            [f"line {i + 2} ({p.lat:g}, {p.lon:g})" for i, p in zip(chosen, points, strict=True)]
        )
        machines = list(record.machines)
        # Where this machine reproduces the run's bits, no row has the excuse of another CPU.
        exact = len(machines) == 1 and (machines[0] == this_machine() or identical.mean() > 0.5)
        verdict = (
            "bit-identical"
            if identical.all()
            else _on_same_build(names, change, same_text, identical)
            if exact
            else _on_other_build(names, change, same_text)
        )
        if len(chosen) == total:
            return f"all {total:,} rows asked again: {verdict}"
        return (
            f"{len(chosen):,} of {total:,} rows asked again: {verdict}; a forged share of "
            f"{caught_share(total, len(chosen)):.2%} or more is sampled {_CONFIDENCE:.0%} of "
            "the time"
        )


def caught_share(total: int, asked: int) -> float:
    """The smallest share of forged rows that a sample of `asked` meets with `_CONFIDENCE`."""
    forged = np.arange(1, total + 1)
    missed = np.exp(hypergeom.logpmf(0, total, forged, asked))
    return float(forged[np.argmax(missed <= 1 - _CONFIDENCE)] / total)


def _refuse(bad: np.ndarray, names: np.ndarray, change: np.ndarray, why: str) -> None:
    if bad.any():
        raise LandwaterError(
            f"{bad.sum():,} of the {len(bad):,} rows asked again disagree {why} "
            f"(log-odds differ by up to {change[bad].max():.2g}): {some(names[bad].tolist(), 10)}"
        )


def _on_same_build(
    names: np.ndarray, change: np.ndarray, same_text: np.ndarray, identical: np.ndarray
) -> str:
    bad = (change > ROUNDING) | ~same_text | ((change == 0) & ~identical)
    _refuse(bad, names, change, "on a build that should give the same bits")
    return f"equal within float rounding ({change.max():.2g} in log-odds)"


def _on_other_build(names: np.ndarray, change: np.ndarray, same_text: np.ndarray) -> str:
    _refuse(change > ROW_TOLERANCE, names, change, f"beyond the tolerance of {ROW_TOLERANCE}")
    if change.mean() > MEAN_TOLERANCE:
        why = f"together, by {change.mean():.2g} on average where {MEAN_TOLERANCE} is allowed"
        _refuse(change > MEAN_TOLERANCE, names, change, why)
    return (
        "within the tolerance for another CPU or llama.cpp build (log-odds differ by "
        f"{change.mean():.2g} on average and {change.max():.2g} at most; "
        f"an edit smaller than {ROW_TOLERANCE} would pass)"
    )
