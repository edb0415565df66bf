"""The layers of a map of classes."""

from collections.abc import Sequence

import numpy as np

from landwater.questions.bands import softmax
from landwater.scoring.joined import JoinedRun
from landwater.scoring.layers import Layer, Scale
from landwater.tasks.classes.scores import ClassList, centred, choice, credit, support

# From Paul Tol's schemes, which stay distinct under the common kinds of colour blindness.
_COLOURS = ("#ddcc77", "#44aa99", "#cc6677", "#332288", "#117733", "#aa4499", "#ee7733", "#882255")
_CHANNEL_WEIGHTS = (2, 4, 3)  # How much the eye makes of a change in red, green and blue.
_WATER = "#bfe0f5"
_ERRORS = Scale.of_kinds("Errors", {"Right": "#ffffff", "Tied": "#f3c46b", "Wrong": "#b84a00"})
_CONFIDENCE = Scale("Probability of the true class", "viridis", 0, 1, "{:.2f}".format)
_ONE_SIDED = 0.9


def _distinct(count: int) -> list[str]:
    """Pick colours, each the farthest from those before it and from black, grey and white."""
    choices = np.mgrid[25:255:21, 25:255:21, 25:255:21].reshape(3, -1).T
    nearest, taken = np.full(len(choices), np.inf), [np.full(3, grey) for grey in (0, 217, 255)]
    for i in range(count + 2):
        nearest = np.minimum(nearest, (choices - taken[i]) ** 2 @ _CHANNEL_WEIGHTS)
        if i >= 2:
            taken.append(choices[nearest.argmax()])
    return ["#" + bytes(rgb.tolist()).hex() for rgb in taken[3:]]


def class_scale(names: Sequence[str], land_classes: np.ndarray, sizes: np.ndarray) -> Scale:
    """Past the named colours, the classes of the largest `sizes` get those that differ most."""
    palette = list(_COLOURS)
    if (count := int(land_classes.sum())) > len(palette):
        distinct = _distinct(count)
        palette = [distinct[i] for i in np.argsort(-sizes[land_classes], kind="stable").argsort()]

    def blue(i: int) -> str:
        return "#" + bytes(round(part * 0.85**i) for part in bytes.fromhex(_WATER[1:])).hex()

    places = np.where(land_classes, land_classes.cumsum(), (~land_classes).cumsum()) - 1
    colours = [palette[i] if dry else blue(i) for i, dry in zip(places, land_classes, strict=True)]
    return Scale.of_kinds("Class", dict(zip(names, colours, strict=True)))


def _first(chosen: np.ndarray) -> np.ndarray:
    return np.where(chosen.any(axis=1), chosen.argmax(axis=1), np.nan)


def layers(run: JoinedRun, scale: Scale, classes: ClassList) -> dict[str, Layer]:
    logp, true, land_classes = support(run, classes), run["true_class"], classes.on_land
    said, right = _first(choice(logp)), credit(choice(logp), true)
    layers = {"map": Layer("Likeliest class", said, scale, plotted=True)}
    if (level := centred(logp)) is not None:
        hidden = bool(np.bincount(said.astype(int)).max() >= _ONE_SIDED * len(run))
        title = "Likeliest class, after subtracting each class's mean"
        why = "Here each point shows the class that it favours more than other points do."
        if hidden:
            why = f"The model gives one answer nearly everywhere, which hides what it knows. {why}"
        layers["centred"] = Layer(
            title, _first(choice(level)), scale, featured=hidden, meaning=why, relative=True
        )
    if not land_classes.all():
        on_land = np.where(run["land"], _first(choice(logp, land_classes)), np.nan)
        layers["on-land"] = Layer(
            "Likeliest land class, on true land", on_land, scale, featured=True
        )
    with np.errstate(invalid="ignore"):  # An answer that is no class supports none.
        shares = np.nan_to_num(softmax(logp))
    if level is not None:
        others = np.where(np.eye(len(land_classes), dtype=bool)[true], -np.inf, logp)
        log_odds = logp[np.arange(len(run)), true] - np.logaddexp.reduce(others, axis=1)
        own_range = Scale.fitted("Log-odds of the true class", log_odds)
        layers["log-odds"] = Layer(own_range.label, log_odds, own_range)
    return layers | {
        "confidence": Layer(_CONFIDENCE.label, shares[np.arange(len(run)), true], _CONFIDENCE),
        "truth": Layer("Truth", true, scale),
        "errors": Layer("Errors", (right < 1) * 1 + (right == 0), _ERRORS, plotted=True),
    }
