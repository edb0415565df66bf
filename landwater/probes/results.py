"""A fitted probe as it is stored, and its scores, which need neither model nor activations."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from landwater.errors import InputError
from landwater.importers.table import read_table
from landwater.probes import scores
from landwater.probes.fitting import Fit, best_layer
from landwater.probes.splits import TEST, TRAIN, UNUSED, groups
from landwater.store.fields import Fields
from landwater.store.probe_settings import Fitting, LayerFit
from landwater.store.record import PREDICTIONS, ProbeRecord, read_record_as

_FORMULA = r"^(?='*[-+=@])"  # A spreadsheet would run such text, so it gets a leading '.


def rounded(positions: np.ndarray, true: np.ndarray) -> np.ndarray:
    """As predictions are stored: to 0.01°, or finer for places that lie close together."""
    return positions.round(max(2, math.ceil(3 - math.log10(true.std(axis=0).min())))) + 0.0


def layer_fits(true: np.ndarray, fit: Fit) -> tuple[LayerFit, ...]:
    return tuple(
        LayerFit(**scores.metrics(true, rounded(predicted, true)), r2_train=r2_train, alpha=alpha)
        for predicted, r2_train, alpha in zip(fit.layers, fit.r2_train, fit.alphas, strict=True)
    )


def prediction_table(places: pd.DataFrame, sides: np.ndarray, fit: Fit) -> pd.DataFrame:
    """Make predictions.csv. It lists every place, so that the split can be audited."""
    table = places[["name", "country", "lat", "lon"]].assign(split=sides)
    for column in ("name", "country"):
        table[column] = table[column].str.replace(_FORMULA, "'", regex=True)
    chosen = {"predicted": fit.layers[best_layer(fit.r2_train) - 1], **fit.comparisons}
    true = places.loc[sides == TEST, ["lat", "lon"]].to_numpy()
    for name, positions in chosen.items():
        table.loc[sides == TEST, [f"{name}_lat", f"{name}_lon"]] = rounded(positions, true)
    return table


def _require(fields: Fields, *columns: str) -> None:
    if absent := [column for column in columns if column not in fields.text]:
        raise InputError(f"{fields.path} has no column {absent[0]}; restore the file")


def _positions(fields: Fields, prefix: str = "") -> np.ndarray:
    columns = (f"{prefix}lat", f"{prefix}lon")
    _require(fields, *columns)
    return np.stack([fields.numbers(column) for column in columns], axis=1)


@dataclass(frozen=True)
class Probe:
    """`places` is all of them, with `split`. The arrays are (test place, 2), in degrees."""

    folder: Path
    record: ProbeRecord
    fitting: Fitting
    places: pd.DataFrame
    true: np.ndarray
    predicted: np.ndarray
    comparisons: dict[str, np.ndarray]

    @classmethod
    def open(cls, folder: Path) -> "Probe":
        record = read_record_as(ProbeRecord, folder)
        if not (fitting := record.fitting):
            raise InputError(f"{folder} is not finished; repeat its `landwater probe` command")
        fields = read_table(folder / PREDICTIONS, answers=False)
        _require(fields, "name", "country", "split")
        places = fields.text[["name", "country", "split"]].replace(
            "^'" + _FORMULA[1:], "", regex=True
        )
        fields.refuse(
            ~places["split"].isin([TRAIN, TEST, UNUSED]).to_numpy(), "is unknown", "split"
        )
        places[["lat", "lon"]] = _positions(fields)
        tested = Fields(fields.path, fields.text[places["split"] == TEST])
        if tested.text.empty:
            raise InputError(f"{fields.path} has no test place; restore the file")
        others = ["spelling", "shuffled", *["mlp"] * fitting.method.mlp]
        return cls(
            folder,
            record,
            fitting,
            places.reset_index(drop=True),
            _positions(tested),
            _positions(tested, "predicted_"),
            {name: _positions(tested, f"{name}_") for name in others},
        )

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @cached_property
    def scores(self) -> dict[str, Any]:
        """What `probe --json` prints."""
        method, layers, sides = self.fitting.method, self.fitting.layers, self.places["split"]
        linear = scores.metrics(self.true, self.predicted)
        others = {name: scores.metrics(self.true, at) for name, at in self.comparisons.items()}
        r2, r2_spelling = linear["r2"], others["spelling"]["r2"]
        held = groups(self.places[sides == TEST], method.hold_out)
        return {
            "model": self.record.model.name,
            "places": len(sides),
            **{f"{side}_places": int((sides == side).sum()) for side in (TRAIN, TEST, UNUSED)},
            "hold_out": method.hold_out,
            "target": method.target,
            "best_layer": best_layer([layer.r2_train for layer in layers]),
            **linear,
            **{f"r2_{name}": other["r2"] for name, other in others.items()},
            "r2_over_spelling": None if r2 is None or r2_spelling is None else r2 - r2_spelling,
            "intervals": scores.intervals(
                self.true, self.predicted, self.comparisons["spelling"], held
            ),
            "comparisons": others,
            "layers": [{"layer": i, **layer.model_dump()} for i, layer in enumerate(layers, 1)],
        }
