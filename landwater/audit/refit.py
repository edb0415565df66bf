"""The audit of a probe with the model: read the activations again, fit again, and compare."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from landwater.asking.activations import ActivationAsker
from landwater.audit.agreement import Outcome, Verdict, compare_rows, worst
from landwater.audit.checks import mismatches
from landwater.audit.probe import ProbeAudit, TaskProbeAudit
from landwater.backends.base import Backend
from landwater.base.progress_bar import progress_bar
from landwater.errors import LandwaterError, some
from landwater.probes import scores
from landwater.probes.fitting import Fit
from landwater.probes.results import Probe, layer_fits, rounded
from landwater.probes.task_probe import fit_task
from landwater.readouts.base import Row
from landwater.store.activations import Activations
from landwater.store.arithmetic import PORTABLE, STOCK
from landwater.store.record import ProbeRecord
from landwater.workflows.probe import fit_places
from landwater.workflows.probe_activations import read_activations
from landwater.workflows.probe_folder import ProbeFolder

# The fit is made by the linear algebra library, which rounds by the CPU and the number of threads.
R2_ROUNDING = 1e-3
SHIFT_ROUNDING = 0.01  # As a share of the probe's own error, both by root mean square.
TASK_ROUNDING = 1e-3  # In a task's prediction, as a share of their spread, and in a layer's score.


def fit_again(audit: ProbeAudit, backend: Backend) -> Outcome:
    probe, record, places = audit.probe, audit.record, audit.probe.places
    backend = backend.using(
        engine="shared", kernels="stock" if record.arithmetic == STOCK else "own"
    )
    with tempfile.TemporaryDirectory() as scratch:
        again = ProbeFolder(Path(scratch), ProbeRecord(model=record.model, inputs=record.inputs))
        activations = read_activations(again, places, backend)
        portable = record.arithmetic == again.record.arithmetic == PORTABLE
        if portable and again.record.reading != record.reading:
            raise LandwaterError("read again, the activations do not have the recorded sha256")
        sides, method = places["split"].to_numpy(), probe.fitting.method
        fit = fit_places(activations, record.inputs, places, sides, method, audit.options.threads)
    return compare(probe, fit, portable=portable)


def compare(probe: Probe, fit: Fit, *, portable: bool) -> Outcome:
    """`portable` says that the activations behind the two are known to be the same."""
    true, stored, layers = probe.true, probe.fitting.layers, layer_fits(probe.true, fit)
    if len(layers) != len(stored):
        raise LandwaterError(f"the model has {len(layers)} layers, not {len(stored)}")
    theirs = {"predicted": probe.predicted, **probe.comparisons}
    ours = {"predicted": fit.layers[probe.scores["best_layer"] - 1], **fit.comparisons}
    ours = {name: rounded(positions, true) for name, positions in ours.items()}
    differ = any(mismatches([a.model_dump() for a in stored], [b.model_dump() for b in layers]))
    if not differ and all(np.array_equal(ours[name], theirs[name]) for name in ours):
        detail = "read and fitted again, they and every layer's scores are identical"
        return Outcome(Verdict.EXACT, detail)

    gaps = {
        f"layer {i}": max(abs((a.r2 or 0) - (b.r2 or 0)), abs(a.r2_train - b.r2_train))
        for i, (a, b) in enumerate(zip(stored, layers, strict=True), 1)
    }
    gaps |= {
        name: abs(scores.r2(true, ours[name]) - scores.r2(true, theirs[name])) for name in ours
    }
    apart, off = (scores.errors_km(at, probe.predicted) for at in (ours["predicted"], true))
    shift, widest = np.linalg.norm(apart) / np.linalg.norm(off), max(gaps, key=gaps.__getitem__)
    detail = (
        f"read and fitted again, the predictions move by {shift:.2%} of their error, and R² by up "
        f"to {gaps[widest]:.2g} ({widest})"
    )
    if gaps[widest] <= R2_ROUNDING and shift <= SHIFT_ROUNDING:
        return Outcome(Verdict.WITHIN_TOLERANCE, f"{detail}, which is the fit's rounding")
    fresh, kept = (scores.r2(true, at) for at in (ours["predicted"], probe.predicted))
    detail += f"; they have R² {fresh:.3f}, and the stored ones {kept:.3f}"
    if portable and not probe.fitting.method.mlp:  # Training a network amplifies rounding.
        return Outcome(Verdict.FAILED, detail)
    advice = "to rule out rounding, audit on the kind of CPU and the versions in probe.json"
    return Outcome(Verdict.INCONCLUSIVE, f"{detail}; {advice}")


def fit_task_again(audit: TaskProbeAudit, backend: Backend) -> Outcome:
    """Ask every point again, and compare the rows, the activations and the fit to them."""
    probe, reading, rows = audit.probe, audit.record.reading, audit.spoken.rows
    asker = ActivationAsker(backend.using(engine="shared"), audit.spoken.record)
    portable = asker.record.arithmetic == asker.backend.origin.arithmetic == PORTABLE
    count = len(rows.points)
    again: dict[int, Row] = {}
    with tempfile.TemporaryDirectory() as scratch:
        activations = Activations(Path(scratch), range(count), reading.layers, reading.width)
        activations.require_room(count)
        with progress_bar(count) as bar:
            for block in activations.blocks:
                points = rows.points.at(index := np.array(activations.texts_of(block)))
                for batch in asker.ask(index, points, "shared"):
                    again |= dict(zip(batch.index.tolist(), batch.rows, strict=True))
                    bar.update(len(batch.rows))
                activations.write(block, asker.take_activations(points))
        names, asked = (
            [f"line {n}" for n in rows.table.index],
            pd.DataFrame(again[i] for i in rows.index.tolist()),
        )
        spoken = compare_rows(asker.readout, rows.table, asked, names, portable=portable)
        if spoken.verdict is Verdict.FAILED:
            raise LandwaterError(f"of the spoken answers, {spoken.detail}")
        same = not activations.missing() and activations.sha256() == reading.sha256
        if portable and not same:
            raise LandwaterError("read again, the activations do not have the recorded sha256")
        with threadpool_limits(backend.threads):
            table, fitting = fit_task(activations, probe.truth, probe.fitting.seed)
    detail = f"all {count:,} points asked again ({spoken.detail}) and fitted again"
    stored, fresh = (each.iloc[:, 3:].to_numpy(float) for each in (probe.predictions, table))
    if same and fitting == probe.fitting and np.array_equal(stored, fresh):
        return Outcome(
            spoken.verdict, f"{detail}; activations, predictions and scores are the same"
        )
    shift = np.abs(stored - fresh).max() / fresh.std()
    theirs, ours = (each.model_dump(mode="json") for each in (probe.fitting, fitting))
    moved = list(mismatches(theirs, ours, tolerance=TASK_ROUNDING))
    detail += f"; the predictions move by up to {shift:.2%} of their spread"
    detail += f", and these differ: {some(moved)}" * bool(moved)
    if shift <= TASK_ROUNDING and not moved:
        return Outcome(worst([spoken.verdict, Verdict.WITHIN_TOLERANCE]), detail)
    if same:
        return Outcome(Verdict.FAILED, detail)
    advice = f"to rule out rounding, audit with the CPU and versions in {audit.record.file}"
    return Outcome(Verdict.INCONCLUSIVE, f"{detail}; {advice}")
