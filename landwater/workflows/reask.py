"""The audit with the model: ask a fresh sample of a run's points again."""

import random
from pathlib import Path

import numpy as np
from scipy.stats import hypergeom

from landwater.base.settings import Compute
from landwater.errors import LandwaterError
from landwater.models.weights import find_source, hashes
from landwater.store.agreement import Agreement
from landwater.store.read import read_rows
from landwater.store.record import Record, read_record
from landwater.workflows.asking import Asker, Job, Slot, this_machine
from landwater.workflows.filling import progress_bar
from landwater.workflows.verify import Finding, attempt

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
        again = []
        with progress_bar(len(chosen)) as bar:
            for line in asker.plain_lines(points):
                again.append(line)
                bar.update()
        names = [
            f"line {i + 2} ({p.lat:g}, {p.lon:g})" for i, p in zip(chosen, points, strict=True)
        ]
        agreement = Agreement(asker.layout, [rows.lines[i] for i in chosen], again, names)
        verdict = agreement.verdict(record.machines, this_machine())
        if len(chosen) == total:
            return f"all {total:,} rows asked again: {verdict}"
        return (
            f"{len(chosen):,} of {total:,} rows asked again: {verdict}; had "
            f"{caught_share(total, len(chosen)):.2%} of the rows been forged, a sample of this "
            f"size would meet one {_CONFIDENCE:.0%} of the time"
        )


def caught_share(total: int, asked: int) -> float:
    """The smallest share of forged rows that a sample of `asked` meets with `_CONFIDENCE`."""
    forged = np.arange(1, total + 1)
    missed = np.exp(hypergeom.logpmf(0, total, forged, asked))
    return float(forged[np.argmax(missed <= 1 - _CONFIDENCE)] / total)
