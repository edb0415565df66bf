"""The layers of a map of classes."""

import colorsys
from collections.abc import Sequence

import numpy as np

from landwater.scoring.layers import Layer, Scale
from landwater.scoring.scored import ScoredRun
from landwater.tasks.class_scores import centred, choice, credit, support

# From Paul Tol's schemes, which stay distinct under the common kinds of colour blindness.
_COLOURS = ("#ddcc77", "#44aa99", "#cc6677", "#332288", "#117733", "#aa4499", "#ee7733", "#882255")
_WATER = "#bfe0f5"
_ERRORS = Scale.of_kinds("Errors", {"Right": "#ffffff", "Tied": "#f3c46b", "Wrong": "#b84a00"})
_CONFIDENCE = Scale("Probability of the true class", "viridis", 0, 1, "{:.2f}".format)
_ONE_SIDED = 0.9


def class_scale(names: Sequence[str], land_classes: np.ndarray) -> Scale:
    """Past the named colours, hues follow the golden angle, so that no two are the same."""

    def colour(i: int) -> str:
        if land_classes.sum() <= len(_COLOURS):
            return _COLOURS[i]
        rgb = colorsys.hls_to_rgb(i * 0.381966 % 1, (0.35, 0.55, 0.75)[i % 3], 0.6)
        return "#" + bytes(round(255 * part) for part in rgb).hex()

    def blue(i: int) -> str:
        return "#" + bytes(round(part * 0.85**i) for part in bytes.fromhex(_WATER[1:])).hex()

    places = np.where(land_classes, land_classes.cumsum(), (~land_classes).cumsum()) - 1
    colours = [(colour if dry else blue)(i) for i, dry in zip(places, land_classes, strict=True)]
    return Scale.of_kinds("Class", dict(zip(names, colours, strict=True)))


def _first(chosen: np.ndarray) -> np.ndarray:
    return np.where(chosen.any(axis=1), chosen.argmax(axis=1), np.nan)


def layers(run: ScoredRun, scale: Scale, land_classes: np.ndarray) -> dict[str, Layer]:
    logp, true = support(run), run["true_class"]
    said, right = _first(choice(logp)), credit(choice(logp), true)
    found = {"map": Layer("Likeliest class", said, scale, plotted=True)}
    if (level := centred(logp)) is not None:
        hidden = np.bincount(said.astype(int)).max() >= _ONE_SIDED * len(run)
        title = "Likeliest class, each one's mean taken away"
        why = "The model gives one answer nearly everywhere, which hides what it knows. " * bool(
            hidden
        )
        why += "Here each point shows the class that it favours more than other points do."
        found["centred"] = Layer(
            title, _first(choice(level)), scale, featured=bool(hidden), meaning=why
        )
    if not land_classes.all():
        on_land = np.where(run["land"], _first(choice(logp, land_classes)), np.nan)
        found["on-land"] = Layer(
            "Likeliest land class, on true land", on_land, scale, featured=True
        )
    shares = np.exp(logp - np.logaddexp.reduce(logp, axis=1, keepdims=True))
    if level is not None:
        others = np.where(np.eye(len(land_classes), dtype=bool)[true], -np.inf, logp)
        log_odds = logp[np.arange(len(run)), true] - np.logaddexp.reduce(others, axis=1)
        own_range = Scale.fitted("Log-odds of the true class", log_odds)
        found["log-odds"] = Layer(own_range.label, log_odds, own_range)
    return found | {
        "confidence": Layer(_CONFIDENCE.label, shares[np.arange(len(run)), true], _CONFIDENCE),
        "truth": Layer("Truth", true, scale),
        "errors": Layer("Errors", (right < 1) * 1 + (right == 0), _ERRORS, plotted=True),
    }
