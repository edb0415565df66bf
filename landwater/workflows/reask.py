"""The audit with the model: ask a fresh sample of a run's points again."""

import logging
import random
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from landwater.backends.base import Cache
from landwater.backends.llama.asker import this_machine
from landwater.backends.llama.backend import LlamaBackend
from landwater.base.options import RunOptions, VerifyOptions
from landwater.errors import LandwaterError, some
from landwater.models.weights import hashes
from landwater.scoring.agreement import Agreement, Verdict
from landwater.store.read import read_rows
from landwater.store.record import THOUGHTS, Record, Weights, read_record
from landwater.store.thoughts import ThoughtFile
from landwater.workflows.audit import Finding, attempt
from landwater.workflows.collect import progress_bar
from landwater.workflows.rethink import require_drawn, require_whole

log = logging.getLogger(__name__)

_CONFIDENCE = 0.95


class Reasker:
    """Hashes and loads the model once, for any number of runs."""

    def __init__(self, options: VerifyOptions) -> None:
        self._options = options
        asking = RunOptions.of(
            options.pick("model", "threads") | {"engine": "plain", "kernels": "stock"}
        )
        self._backend = LlamaBackend(asking, Cache())
        self._sha256 = hashes(self._backend.paths, afresh=True)

    def findings(self, folder: Path) -> list[Finding]:
        record = read_record(folder)
        weights = attempt("weights", lambda: self._weights(record))
        if not weights.passed:
            return [weights]
        try:
            return [weights, self._answers(folder, record)]
        except LandwaterError as error:
            return [weights, Finding("answers", False, str(error), Verdict.FAILED)]

    def _weights(self, record: Record) -> str:
        assert isinstance(record.model, Weights)
        files = record.model.files
        if self._sha256 != [file.sha256 for file in files]:
            recorded = some(f"{file.name} (sha256 {file.sha256})" for file in files)
            raise LandwaterError(
                f"{self._backend.paths[0].name} is not the recorded "
                f"{recorded or record.model.name}; give the weights that the run used"
            )
        return "the model matches the recorded sha256"

    def _answers(self, folder: Path, record: Record) -> Finding:
        rows, options = read_rows(folder, record), self._options
        if not (total := len(rows.lines)):
            raise LandwaterError("there is no row to ask again")
        # Unseeded: a forger must not be able to know which rows will be asked.
        count = total if options.all else min(options.sample, total)
        chosen = sorted(random.SystemRandom().sample(range(total), count))
        points, stored = rows.points.at(rows.index[chosen]), rows.table.iloc[chosen]
        asker, again = self._backend.asker(record), []
        thoughts, index = ThoughtFile(folder, record, rows.points), rows.index[chosen]
        if not thoughts.complete[index].all():
            raise LandwaterError(f"{THOUGHTS} lacks thoughts to replay; restore it")
        if record.think:
            require_whole(asker.requests.thinker, thoughts.of(index))
        with progress_bar(count) as bar:
            for row in asker.plain_rows(points, thoughts.at):
                again.append(row)
                bar.update()
        names = [
            f"line {line} ({p.lat:g}, {p.lon:g})"
            for line, p in zip(stored.index, points, strict=True)
        ]
        agreement = Agreement(asker.readout, stored, pd.DataFrame(again), names)
        verdict, detail, caught_above = agreement.outcome(record.machines, this_machine())
        if record.think:
            log.info("Checking that the model wrote those thoughts")
            drawn = require_drawn(asker, thoughts.of(index), exact=verdict is Verdict.EXACT)
            detail += f"; {drawn}"
        asked = f"all {total:,}" if count == total else f"{count:,} of {total:,}"
        if count < total and verdict is not Verdict.INCONCLUSIVE:
            by = f" by more than {caught_above:g}" if caught_above else ""
            detail += (
                f"; had {caught_share(total, count):.2%} of the rows been forged{by}, a sample of "
                f"this size would meet one {_CONFIDENCE:.0%} of the time"
            )
        if verdict is Verdict.WITHIN_TOLERANCE and options.exact:
            detail += "; --exact does not accept that"
        passed = verdict is Verdict.EXACT or (
            verdict is Verdict.WITHIN_TOLERANCE and not options.exact
        )
        return Finding("answers", passed, f"{asked} rows asked again: {detail}", verdict)


def caught_share(total: int, asked: int) -> float:
    """The smallest share of forged rows that a sample of `asked` meets with `_CONFIDENCE`."""
    forged = np.arange(1, total + 1)
    missed = np.exp(hypergeom.logpmf(0, total, forged, asked))
    return float(forged[np.argmax(missed <= 1 - _CONFIDENCE)] / total)
