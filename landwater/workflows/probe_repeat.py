"""The audit of a probe with the model: read the activations again, fit again, and compare."""

import tempfile
from pathlib import Path

import numpy as np

from landwater.base.options import ProbeOptions, VerifyOptions
from landwater.base.settings import Compute
from landwater.errors import LandwaterError, some
from landwater.probes import scores
from landwater.probes.fitting import Fit
from landwater.probes.results import Probe, layer_fits, rounded
from landwater.scoring.agreement import Verdict
from landwater.workflows import probe_reading as reading
from landwater.workflows.audit import Finding, mismatches
from landwater.workflows.probe import fit_places

# For another CPU's rounding. docs/probes.md has the measurement behind them.
R2_TOLERANCE = 0.01
SHIFT_TOLERANCE = 0.1  # As a share of the probe's own error, both by root mean square.
_ADVICE = "to rule out rounding, audit on the kind of CPU and the versions in probe.json"


def repeat(folder: Path, options: VerifyOptions) -> list[Finding]:
    try:
        probe = Probe.open(folder)
        recorded, method, places = probe.record.inputs, probe.fitting.method, probe.places
        inputs, paths = reading.inputs_of(ProbeOptions(options.model), places, recorded)
        if inputs.differences(recorded):
            detail = f"{paths[0].name} is not the recorded {recorded.model.name}"
            return [Finding("weights", False, f"{detail}; give the weights that the probe used")]
        compute = Compute.of(options.pick("threads"))
        with tempfile.TemporaryDirectory() as scratch:
            _, activations = reading.read(Path(scratch), None, inputs, paths, places, compute)
            sides = places["split"].to_numpy()
            fit = fit_places(activations, inputs, places, sides, method, compute)
        verdict, detail = compare(probe, fit)
    except LandwaterError as error:
        verdict, detail = Verdict.FAILED, str(error)
    if refused := options.exact and verdict is Verdict.WITHIN_TOLERANCE:
        detail += "; --exact does not accept that"
    return [Finding("predictions", not (refused or verdict is Verdict.FAILED), detail, verdict)]


def compare(probe: Probe, fit: Fit) -> tuple[Verdict, str]:
    """Raises if the fit does not bear the probe out."""
    true, stored, layers = probe.true, probe.fitting.layers, layer_fits(probe.true, fit)
    if len(layers) != len(stored):
        raise LandwaterError(f"the model has {len(layers)} layers, not {len(stored)}")
    theirs = {"predicted": probe.predicted, **probe.comparisons}
    ours = {"predicted": fit.layers[probe.scores["best_layer"] - 1], **fit.comparisons}
    ours = {name: rounded(positions, true) for name, positions in ours.items()}
    differ = any(mismatches([a.model_dump() for a in stored], [b.model_dump() for b in layers], ""))
    if not differ and all(np.array_equal(ours[name], theirs[name]) for name in ours):
        return Verdict.EXACT, "read and fitted again, they and every layer's scores are identical"

    gaps = {
        f"layer {i}": max(abs((a.r2 or 0) - (b.r2 or 0)), abs(a.r2_train - b.r2_train))
        for i, (a, b) in enumerate(zip(stored, layers, strict=True), 1)
    }
    gaps |= {
        name: abs(scores.r2(true, ours[name]) - scores.r2(true, theirs[name])) for name in ours
    }
    if far := [name for name, gap in gaps.items() if gap > R2_TOLERANCE]:
        raise LandwaterError(
            f"fitted again, R² is off by more than {R2_TOLERANCE}: {some(far)}; {_ADVICE}"
        )
    apart, off = (scores.errors_km(at, probe.predicted) for at in (ours["predicted"], true))
    shift = np.linalg.norm(apart) / np.linalg.norm(off)
    moved = f"the predictions move by {shift:.1%} of their error"
    if shift > SHIFT_TOLERANCE:
        raise LandwaterError(f"fitted again, {moved}, past {SHIFT_TOLERANCE:.0%}; {_ADVICE}")
    return Verdict.WITHIN_TOLERANCE, (
        f"read and fitted again, {moved} and R² by at most {max(gaps.values()):.2g}, as another "
        "CPU or number of threads can make them"
    )
