"""The audit of a probe with the model: read the activations again, fit again, and compare."""

import tempfile
from pathlib import Path

import numpy as np

from landwater.audit.agreement import Outcome, Verdict
from landwater.audit.checks import mismatches
from landwater.audit.probe import ProbeAudit
from landwater.backends.base import Backend
from landwater.errors import LandwaterError
from landwater.probes import scores
from landwater.probes.fitting import Fit
from landwater.probes.results import Probe, layer_fits, rounded
from landwater.store.arithmetic import PORTABLE, STOCK
from landwater.store.folder import Folder
from landwater.store.record import ProbeRecord
from landwater.workflows.probe import fit_places
from landwater.workflows.probe_activations import read_activations

# The fit is made by the linear algebra library, which rounds by the CPU and the number of threads.
R2_ROUNDING = 1e-3
SHIFT_ROUNDING = 0.01  # As a share of the probe's own error, both by root mean square.


def fit_again(audit: ProbeAudit, backend: Backend) -> Outcome:
    probe, record, places = audit.probe, audit.record, audit.probe.places
    backend = backend.using(
        engine="shared", kernels="stock" if record.arithmetic == STOCK else "own"
    )
    with tempfile.TemporaryDirectory() as scratch:
        again = Folder(Path(scratch), ProbeRecord(model=record.model, inputs=record.inputs))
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
    shift, worst = np.linalg.norm(apart) / np.linalg.norm(off), max(gaps, key=gaps.__getitem__)
    detail = (
        f"read and fitted again, the predictions move by {shift:.2%} of their error, and R² by up "
        f"to {gaps[worst]:.2g} ({worst})"
    )
    if gaps[worst] <= R2_ROUNDING and shift <= SHIFT_ROUNDING:
        return Outcome(Verdict.WITHIN_TOLERANCE, f"{detail}, which is the fit's rounding")
    fresh, kept = (scores.r2(true, at) for at in (ours["predicted"], probe.predicted))
    detail += f"; they have R² {fresh:.3f}, and the stored ones {kept:.3f}"
    if portable and not probe.fitting.method.mlp:  # Training a network amplifies rounding.
        return Outcome(Verdict.FAILED, detail)
    advice = "to rule out rounding, audit on the kind of CPU and the versions in probe.json"
    return Outcome(Verdict.INCONCLUSIVE, f"{detail}; {advice}")
