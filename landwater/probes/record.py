"""probe.json: all that is needed to repeat a probe, and how it went."""

from pathlib import Path
from typing import Final, Literal

from pydantic import Field

from landwater.base.files import write_text
from landwater.base.settings import Settings
from landwater.errors import InputError
from landwater.store.arithmetic import STOCK, Machine, Origin
from landwater.store.record import (
    FORMAT_VERSION,
    MAP,
    PROBE_RECORD,
    SCORES,
    FileName,
    Weights,
    read_json,
    to_json,
)

PREDICTIONS: Final = "predictions.csv"
DEPTH: Final = "depth.png"
RESULTS: Final = (PREDICTIONS, SCORES, MAP, DEPTH)
ACTIVATIONS: Final = "activations"


class PlacesUsed(Settings):
    """`sha256` is of the places as read, whatever form their file had."""

    name: str
    builtin: bool
    sha256: str


class Inputs(Settings):
    """All that decides the activations."""

    model: Weights
    places: PlacesUsed
    prompt: str
    region_first: bool

    def differences(self, other: "Inputs") -> list[str]:
        same = {
            "model": [f.sha256 for f in self.model.files] == [f.sha256 for f in other.model.files],
            "places": self.places.sha256 == other.places.sha256,
            "prompt": (self.prompt, self.region_first) == (other.prompt, other.region_first),
        }
        return [name for name, equal in same.items() if not equal]


class Reading(Settings):
    """`text` and `tokens` are what the model was given for the first place."""

    layers: int
    width: int
    text: str
    tokens: tuple[int, ...]
    decoded_tokens: int = 0
    seconds: float = 0
    machines: tuple[Machine, ...] = ()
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


class ProbeRecord(Settings):
    """It has no `fitting` and no `sha256` until the probe is finished."""

    format_version: int = FORMAT_VERSION
    arithmetic: str = STOCK  # Of the activations. Format 1 had only llama.cpp's.
    inputs: Inputs
    reading: Reading
    fitting: Fitting | None = None
    sha256: dict[FileName, str] = Field(default_factory=dict)

    @property
    def origin(self) -> Origin:
        return Origin(self.arithmetic, self.reading.machines)


def read_probe_record(folder: Path) -> ProbeRecord:
    path = folder / PROBE_RECORD
    if not path.is_file():
        raise InputError(f"{folder} has no {PROBE_RECORD}; give a folder made by `landwater probe`")
    values = read_json(path)
    if (version := values.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format_version {version!r}, and this landwater reads up to "
            f"{FORMAT_VERSION}; upgrade landwater"
        )
    return ProbeRecord.of(values, path)


def write_probe_record(folder: Path, record: ProbeRecord) -> None:
    values = record.model_dump(mode="json") | {"format_version": FORMAT_VERSION}
    write_text(folder / PROBE_RECORD, to_json(values))
