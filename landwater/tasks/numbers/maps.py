"""The layers of a map of numbers."""

from dataclasses import replace

import numpy as np

from landwater.questions import bands
from landwater.scoring.joined import JoinedRun
from landwater.scoring.layers import Layer, Scale
from landwater.scoring.task import Layers
from landwater.tasks.numbers.scores import distribution

_NARROW = 0.1  # Of the colour scale. Answers within so little would be one flat colour.
_CLIPPED = 0.25  # Of the answers. With more off the scale, most of their pattern is lost.


def labelled(label: str, unit: str) -> str:
    return f"{label} ({unit})" if unit else label


def layers(
    run: JoinedRun,
    estimate: np.ndarray,
    true: np.ndarray,
    scale: Scale,
    unit: str,
    rating: Scale | None,
) -> Layers:
    """`scale` is the truth's. A `rating` has a scale of its own, and errors in rank."""
    shown, span = rating or scale, scale.high - scale.low
    fitted = Scale.fitted(labelled("Answer", "rating" if rating else unit), estimate, shown.form)
    narrow = fitted.high - fitted.low < _NARROW * (shown.high - shown.low)
    clipped = np.mean((estimate < shown.low) | (estimate > shown.high)) > _CLIPPED
    hidden = bool(np.ptp(estimate) and (narrow or clipped))
    meaning = "The usual colour scale hides the answers' pattern. " * hidden
    meaning += "The colours span only this run's range."
    error = Scale(labelled("Answer minus truth", unit), "RdBu_r", -span / 2, span / 2, scale.form)
    errors = Layer("Errors", estimate - true, error, plotted=True)
    if rating:
        error = Scale("Answer's percentile minus the truth's", "RdBu_r", -100, 100, "{:.0f}".format)
        errors = replace(
            errors, values=percentile_errors(estimate, true), scale=error, relative=True
        )
    layers = {
        "map": Layer("Answers", estimate, shown, plotted=True),
        "own-range": Layer(
            "Answers, on their own colour scale", estimate, fitted, featured=hidden, meaning=meaning
        ),
        "truth": Layer("Truth", true, scale),
        "errors": errors,
    }
    if banded := distribution(run.answers):
        low, high = bands.central_range(*banded)
        width = Scale(labelled("Width of the 80% range", unit), "magma_r", 0, span, scale.form)
        layers["uncertainty"] = Layer("Uncertainty", high - low, width, plotted=True)
    return layers


def percentile_errors(estimate: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Each answer's percentile among the answers, minus its true value's among the true values."""
    return _percentiles(estimate) - _percentiles(true)


def _percentiles(values: np.ndarray) -> np.ndarray:
    """Tied values share the middle of their range."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return 100 * (counts.cumsum() - counts / 2)[level] / len(values)
