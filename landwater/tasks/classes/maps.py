"""The layers of a map of classes."""

from collections.abc import Sequence
from functools import cache
from itertools import compress, product

import numpy as np

from landwater.questions.bands import softmax
from landwater.scoring.joined import JoinedRun
from landwater.scoring.layers import Layer, Scale
from landwater.tasks.classes.scores import ClassList, centred, choice, credit, support
from landwater.truth.places import builtin_classes

# From Paul Tol's schemes, which stay distinct under the common kinds of colour blindness.
_COLOURS = ("#ddcc77", "#44aa99", "#cc6677", "#332288", "#117733", "#aa4499", "#ee7733", "#882255")
# Björn Ottosson's two matrices for Oklab.
_TO_CONES = ((0.4122, 0.5363, 0.0514), (0.2119, 0.6807, 0.1074), (0.0883, 0.2817, 0.63))
_TO_OKLAB = ((0.2105, 0.7936, -0.0041), (1.978, -2.4286, 0.4506), (0.0259, 0.7828, -0.8087))
# Countries this many pixels apart may have colours this many times closer than those that touch.
_LEEWAY, _FAR_LEEWAY = {48: 2, 24: 1.8, 8: 1.4, 1: 1}, 3
_WATER = "#bfe0f5"
_ERRORS = Scale.of_kinds("Errors", {"Right": "#ffffff", "Tied": "#f3c46b", "Wrong": "#b84a00"})
_CONFIDENCE = Scale("Probability of the true class", "viridis", 0, 1, "{:.2f}".format)
_ONE_SIDED = 0.9


def _oklab(rgb: np.ndarray) -> np.ndarray:
    """Convert colours to Oklab, in which distance is about how different two colours look."""
    return np.cbrt((rgb / 255) ** 2.2 @ np.transpose(_TO_CONES)) @ np.transpose(_TO_OKLAB)


def _country_image(names: Sequence[str]) -> np.ndarray:
    """Draw the world at 0.25° as indices into `names`, with -1 where none names the country."""
    countries = builtin_classes("countries")
    index = np.array([names.index(name) if name in names else -1 for name in countries.names])
    lat, lon = np.arange(89.875, -90, -0.25), np.arange(-179.875, 180, 0.25)
    return np.append(index, -1).astype(np.int16)[countries.classes(lat=lat[:, None], lon=lon)]


@cache
def _distinct(names: tuple[str, ...]) -> list[str]:
    """Give each class a colour far from the others, and neither dark nor grey.

    Countries choose largest first, and keep farthest from the colours of their neighbours.
    """
    image = _country_image(names)
    leeway = np.full((len(names) + 1,) * 2, np.inf)  # The last row and column take the -1s.
    for (pixels, factor), axis in product(_LEEWAY.items(), (0, 1)):
        other = np.roll(image, pixels, axis)
        differs = image != other
        one, other = image[differs], other[differs]
        leeway[one, other] = leeway[other, one] = factor
    choices = np.mgrid[25:255:21, 25:255:21, 25:255:21].reshape(3, -1).T
    lab = _oklab(choices)
    is_clear = (lab[:, 0] > 0.45) & (np.hypot(lab[:, 1], lab[:, 2]) > 0.07)
    choices, lab = choices[is_clear], lab[is_clear]
    from_all = np.linalg.norm(lab - _oklab(np.full(3, 217)), axis=1)  # The grey of no value.
    from_neighbours, colours = np.full((len(names), len(choices)), np.inf), [""] * len(names)
    for i in np.argsort(-np.bincount(image[image >= 0], minlength=len(names)), kind="stable"):
        best = np.minimum(_FAR_LEEWAY * from_all, from_neighbours[i]).argmax()
        colours[i] = "#" + bytes(choices[best].tolist()).hex()
        distance = np.linalg.norm(lab - lab[best], axis=1)
        near = np.flatnonzero(np.isfinite(leeway[i, :-1]))
        from_neighbours[near] = np.minimum(from_neighbours[near], leeway[i, near, None] * distance)
        from_all = np.minimum(from_all, distance)
    return colours


def class_scale(names: Sequence[str], land_classes: np.ndarray) -> Scale:
    """Colour the classes: water in blues, and land so that neighbouring countries differ."""
    land = tuple(compress(names, land_classes))
    palette = _distinct(land) if len(land) > len(_COLOURS) else _COLOURS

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
