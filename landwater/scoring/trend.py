"""Where runs lie along an axis: by their models' sizes, or by the number that ends each label."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from landwater.errors import InputError
from landwater.scoring.scored import ScoredRun
from landwater.store.record import Weights

_SUFFIXES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
_LABEL = re.compile(
    r"(?P<series>.*?)(?P<sign>(?<![^\s=])-)?(?<![\d.,])"
    r"(?P<digits>([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d+)?(e[+-]?\d{1,2})?)(?P<suffix>[kmbt]?)",
    re.IGNORECASE,
)
_SPACED_THOUSANDS = re.compile(r"(?<![\w.-])\d{1,3}[\s_']\d{3}$")  # One number, or a name and one.


@dataclass(frozen=True)
class Trend:
    """`places` holds each run's series and position, by name. A line joins the runs of a series."""

    axis: str
    places: dict[str, tuple[str, float]]

    @classmethod
    def of_sizes(cls, runs: Sequence[ScoredRun]) -> "Trend":
        """Place the runs that record their weights. Each is a series of its own."""
        models = {run.name: run.answers.record and run.answers.record.model for run in runs}
        places = {
            name: (name, sum(file.bytes for file in model.files) / 1e9)
            for name, model in models.items()
            if isinstance(model, Weights)
        }
        return cls("Size of the model's weights, GB", places)

    @classmethod
    def of_labels(cls, runs: Sequence[ScoredRun], axis: str) -> "Trend":
        """Place each run by a label such as `OLMo 20k`, whose series is OLMo."""
        return cls(axis, {run.name: _parse(run.name) for run in runs})


def _parse(label: str) -> tuple[str, float]:
    match = _LABEL.fullmatch(label.strip().replace("−", "-"))
    if not match or _SPACED_THOUSANDS.search(label.strip()):
        raise InputError(
            f"--against needs each label to end in one number, and {label!r} does not; "
            "give each run a --label such as 'step 20000', 'step=20k' or 1.7B"
        )
    value = float((match["sign"] or "") + match["digits"].replace(",", ""))
    return match["series"].rstrip(" =:_-"), value * _SUFFIXES[match["suffix"].lower()]
