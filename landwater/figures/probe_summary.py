"""A probe's scores beside its controls, as a table."""

from typing import Any

from landwater.probes.results import Probe
from landwater.scoring.metrics import Table, show

COMPARISONS = {
    "mlp": "MLP on the same layer",
    "spelling": "Spelling alone, no model",
    "shuffled": "Shuffled positions",
}
_HELD_OUT = {"names": "random names", "countries": "whole countries", "file": "the file's split"}
ratio = "{:z.3f}".format


def km(distance: float) -> str:
    return f"{distance:,.0f} km" if distance >= 100 else f"{distance:.3g} km"


def summary(probe: Probe) -> Table:
    scores, inputs = probe.scores, probe.record.inputs
    ends = scores["intervals"]
    forms = {"r2": ratio, "spearman": ratio, "median_km": km}

    def between(key: str, form: Any) -> str:
        return " to ".join(map(form, ends[key])) if ends[key] else "none"

    def row(name: str, values: dict[str, Any]) -> list[str]:
        return [name, *(show(values[key], form) for key, form in forms.items())]

    others = scores["comparisons"]
    rows = [
        ["", "R²", "Spearman", "Median error"],
        row(f"Linear probe, layer {scores['best_layer']} of {len(scores['layers'])}", scores),
        ["  95% interval", *(between(key, form) for key, form in forms.items())],
        *(row(label, others[name]) for name, label in COMPARISONS.items() if name in others),
    ]
    heading = [
        f"{scores['model']}: {scores['places']:,} places from {inputs.places.name}",
        f"Fitted to {scores['train_places']:,} and tested on {scores['test_places']:,}, "
        f"held out by {_HELD_OUT[scores['hold_out']]}",
    ]
    gain, interval = show(scores["r2_over_spelling"], ratio), ends["r2_over_spelling"]
    if not interval:
        reading = "Too few groups were held out to give an interval"
    elif interval[0] > 0:
        reading = "It places names better than their spelling does"
    elif interval[1] < 0:
        reading = "It places names worse than their spelling does"
    else:
        reading = "That does not show that it knows more than spelling"
    notes = [
        f"The model adds {gain} of R² to spelling (95% interval: "
        f"{between('r2_over_spelling', ratio)}). {reading}.",
        "The layer was chosen on the training places alone. The shuffled control's R² should be "
        "near 0; its predictions barely move, so its Spearman is chance.",
    ]
    if unused := scores["unused_places"]:
        notes.append(f"Left out of training for sharing a name with a test place: {unused:,}.")
    if any(None in values.values() for values in (scores, *others.values())):
        notes.append("A score is undefined where the positions do not vary.")
    return Table(heading, rows, notes)
