"""The audit with the model: ask a fresh sample of a run's points again."""

import logging
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from landwater.backends.base import Cache
from landwater.backends.llama.backend import LlamaBackend
from landwater.base.options import RunOptions, ScoreOptions, VerifyOptions
from landwater.errors import LandwaterError, some
from landwater.models.weights import hashes
from landwater.scoring.agreement import Verdict, compare_rows
from landwater.store.arithmetic import PORTABLE, Origin
from landwater.store.read import Rows, answers_of, read_rows
from landwater.store.record import RECORD, THOUGHTS, Record, Weights, read_record
from landwater.store.thoughts import ThoughtFile
from landwater.tasks.choose import task_of
from landwater.workflows.audit import Finding, attempt
from landwater.workflows.collect import progress_bar
from landwater.workflows.rethink import check_draws, require_whole
from landwater.workflows.score import Scorer

log = logging.getLogger(__name__)

_CONFIDENCE = 0.95


class Reasker:
    """Hashes and loads the model once, for any number of runs."""

    def __init__(self, options: VerifyOptions) -> None:
        self._options = options
        asking = RunOptions.of(options.pick("model", "threads") | {"engine": "plain"})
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
        asker = self._backend.asker(record)
        here, portable = asker.runner.arithmetic, record.arithmetic == PORTABLE
        if here.name != record.arithmetic:
            detail = (
                f"the run is in the {record.arithmetic} arithmetic, and here this model gets "
                f"{here.name}. {here.notice or f'Use the landwater version that {RECORD} names.'}"
            )
            return Finding("answers", False, detail, Verdict.INCONCLUSIVE)
        thoughts, index = ThoughtFile(folder, record, rows.points), rows.index[chosen]
        if not thoughts.complete[index].all():
            raise LandwaterError(f"{THOUGHTS} lacks thoughts to replay; restore it")
        if record.think:
            require_whole(asker.requests.thinker, thoughts.of(index))
        with progress_bar(count, items=asker.plain_rows(points, thoughts.at)) as bar:
            again = pd.DataFrame(list(bar))
        names = [
            f"line {line} ({p.lat:g}, {p.lon:g})"
            for line, p in zip(stored.index, points, strict=True)
        ]
        outcomes = [compare_rows(asker.readout, stored, again, names, portable=portable)]
        if record.think:
            log.info("Checking that the model wrote those thoughts")
            outcomes.append(check_draws(asker, thoughts.of(index), portable=portable))
        verdict = max((outcome.verdict for outcome in outcomes), key=list(Verdict).index)
        details = [outcome.detail for outcome in outcomes]

        if verdict is Verdict.INCONCLUSIVE:
            fresh, kept = (
                self._score(folder, record, replace(rows, index=index, table=table, stored=table))
                for table in (again, stored)
            )
            details.append(f"as asked again, these rows score [{fresh}], and as stored [{kept}]")
            details.append(_explanation(record.origin, here.origin))
        elif count < total and verdict is not Verdict.FAILED:
            details.append(
                f"had {caught_share(total, count):.2%} of the rows been forged, a sample of "
                f"this size would meet one {_CONFIDENCE:.0%} of the time"
            )
        if verdict is Verdict.WITHIN_TOLERANCE and options.exact:
            details.append("--exact does not accept that")
        asked = f"all {total:,}" if count == total else f"{count:,} of {total:,}"
        detail = f"{asked} rows asked again: {'; '.join(details)}"
        return Finding("answers", verdict.passes(exact=options.exact), detail, verdict)

    def _score(self, folder: Path, record: Record, rows: Rows) -> str:
        task, options = task_of(record.question, folder), ScoreOptions(truth=self._options.truth)
        try:
            scored = Scorer().score(task, answers_of(folder, record, rows), options)
            return task.headline(scored.scores)
        except LandwaterError as error:
            return f"no score: {error}"


def _explanation(recorded: Origin, here: Origin) -> str:
    if not recorded.conflict(here):
        return f"{RECORD} names this very CPU and build, so suspect an edit"
    return (
        f"the {recorded.arithmetic} arithmetic differs between CPUs as much as an edit could, so "
        f"audit with the CPU and versions in {RECORD} ({some(m.cpu for m in recorded.machines)})"
    )


def caught_share(total: int, asked: int) -> float:
    """The smallest share of forged rows that a sample of `asked` meets with `_CONFIDENCE`."""
    forged = np.arange(1, total + 1)
    missed = np.exp(hypergeom.logpmf(0, total, forged, asked))
    return float(forged[np.argmax(missed <= 1 - _CONFIDENCE)] / total)
