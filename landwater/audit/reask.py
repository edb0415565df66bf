"""The audit of answers with the model: ask a fresh sample of a run's points again."""

import logging
import random
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from landwater.asking.points import PointAsker
from landwater.audit.agreement import Outcome, Verdict, compare_arrays, compare_rows, worst
from landwater.audit.answers import AnswersAudit
from landwater.backends.base import Backend
from landwater.base.progress_bar import progress_bar
from landwater.errors import LandwaterError, some
from landwater.store.arithmetic import PORTABLE, Origin
from landwater.store.arrays import array_files
from landwater.store.read import Rows
from landwater.store.record import RECORD, THOUGHTS
from landwater.store.thoughts import Thought, ThoughtFile

log = logging.getLogger(__name__)

_CONFIDENCE = 0.95


def ask_again(audit: AnswersAudit, backend: Backend) -> Outcome:
    record, rows, options = audit.record, audit.rows, audit.options
    if not (total := len(rows.lines)):
        raise LandwaterError("there is no row to ask again")
    # Unseeded: a forger must not be able to know which rows will be asked.
    count = total if options.all else min(options.sample, total)
    chosen = sorted(random.SystemRandom().sample(range(total), count))
    index, stored = rows.index[chosen], rows.table.iloc[chosen]
    points, portable = rows.points.at(index), record.arithmetic == PORTABLE
    asker = PointAsker(backend, record)
    here, notice = asker.backend.origin, asker.backend.notice
    if here.arithmetic != record.arithmetic:
        return Outcome(
            Verdict.INCONCLUSIVE,
            f"the run is in the {record.arithmetic} arithmetic, and here this model gets "
            f"{here.arithmetic}. {notice or f'Use the landwater version that {RECORD} names.'}",
        )
    thoughts = ThoughtFile(audit.folder, record, rows.points)
    if not thoughts.complete[index].all():
        raise LandwaterError(f"{THOUGHTS} lacks thoughts to replay; restore it")
    if bad := [_name(t) for t in thoughts.of(index) if not asker.is_intact(t)]:
        raise LandwaterError(
            f"in {THOUGHTS}, the stored text or closing does not match its token ids: {some(bad)}"
        )
    with progress_bar(count, items=asker.replay(points, thoughts.at)) as bar:
        again = pd.DataFrame(list(bar))
    names = [f"line {n} ({p.lat:g}, {p.lon:g})" for n, p in zip(stored.index, points, strict=True)]
    outcomes = [compare_rows(asker.readout, stored, again, names, portable=portable)]
    for name, file in array_files(audit.folder, record, len(rows.points)).items():
        kept_values = file.read()[index]
        outcomes.append(compare_arrays(name, kept_values, again[name], names, portable=portable))
    if record.think:
        outcomes.append(_check_draws(asker, thoughts.of(index), portable=portable))
    verdict = worst(outcome.verdict for outcome in outcomes)
    details = [outcome.detail for outcome in outcomes]

    if verdict is Verdict.INCONCLUSIVE:
        fresh, kept = (
            _headline(audit, replace(rows, index=index, table=table, stored=table))
            for table in (again, stored)
        )
        details.append(f"as asked again, these rows score [{fresh}], and as stored [{kept}]")
        details.append(_explanation(record.origin, here))
    elif count < total and verdict is not Verdict.FAILED:
        details.append(
            f"had {caught_share(total, count):.2%} of the rows been forged, a sample of "
            f"this size would meet one {_CONFIDENCE:.0%} of the time"
        )
    asked = f"all {total:,}" if count == total else f"{count:,} of {total:,}"
    return Outcome(verdict, f"{asked} rows asked again: {'; '.join(details)}")


def _name(thought: Thought) -> str:
    return f"({thought.lat:g}, {thought.lon:g}) sample {thought.sample}"


def _check_draws(asker: PointAsker, thoughts: Iterable[Thought], *, portable: bool) -> Outcome:
    """Compare each token with the one that its seed draws, in case the answer was written in.

    Outside the portable arithmetic, another CPU's rounding can change a draw as an edit would.
    """
    log.info("Checking that the model wrote those thoughts")
    counts = [(_name(r.thought), r.draws, r.mismatches) for r in asker.redraw(thoughts)]
    draws, wrong = sum(n for _, n, _ in counts), sum(n for _, _, n in counts)
    if not wrong:
        detail = f"each of their thoughts' {draws:,} tokens is the one that its seed draws"
        return Outcome(Verdict.EXACT, detail)
    return Outcome(
        Verdict.FAILED if portable else Verdict.INCONCLUSIVE,
        f"{wrong:,} of their thoughts' {draws:,} tokens are not those that their seeds draw: "
        f"{some(name for name, _, mismatches in counts if mismatches)}",
    )


def _headline(audit: AnswersAudit, rows: Rows) -> str:
    try:
        scored = audit.score(rows)
        return scored.task.headline(scored.scores)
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
