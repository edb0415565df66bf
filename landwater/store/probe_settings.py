"""The parts of a record that only a probe has."""

from typing import Any, Literal

from pydantic import Field

from landwater.base.settings import Settings


class PlacesUsed(Settings):
    """`sha256` is of the places as read, whatever form their file had."""

    name: str
    builtin: bool
    sha256: str


class Inputs(Settings):
    """All that decides a model's activations."""

    places: PlacesUsed
    prompt: str
    region_first: bool


class Reading(Settings):
    """`text` and `tokens` are what the model was given for the first place."""

    layers: int
    width: int
    text: str
    tokens: tuple[int, ...]
    sha256: str | None = None  # Of all the activations, once they are read.


class Method(Settings):
    """All that decides the fit, given the activations."""

    hold_out: Literal["names", "countries", "file"]
    target: Literal["degrees", "sphere"]
    mlp: bool
    seed: int = Field(ge=0, lt=2**32)


class LayerFit(Settings):
    """A layer's scores on the test places, and its leave-one-out R² and ridge strength."""

    r2: float | None
    spearman: float | None
    median_km: float | None
    r2_train: float
    alpha: float


class Fitting(Settings):
    method: Method
    layers: tuple[LayerFit, ...] = Field(min_length=1)
    seconds: float


class TaskReading(Settings):
    layers: int
    width: int
    sha256: str | None = None  # Of all the activations, once they are read.


class TaskFitting(Settings):
    """`truth` is its sha256. Each fold chose a layer, and the probe's share of the combination."""

    seed: int = Field(ge=0, lt=2**32)
    truth: str | None = None
    chosen_layers: tuple[int, ...] = Field(min_length=1)
    probe_shares: tuple[float, ...]
    layers: tuple[dict[str, Any], ...] = Field(min_length=1)  # Each one's scores.
