"""A run's answers as each of the model's layers gave them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from landwater.readouts import readout_of
from landwater.store.answers import Answers
from landwater.store.arrays import array_of
from landwater.store.record import LAYERS

SHOWN_LAYERS = 12  # In a table, or on a sheet of maps.


def evenly(count: int, most: int) -> list[int]:
    """Up to `most` of the layers 1 to `count`, evenly spaced and ending with the last."""
    return sorted({-(-count * i // most) for i in range(1, most + 1)} - {0})


def by_layer(answers: Answers, most: int | None = None) -> Iterator[tuple[int, Answers]]:
    """Yield each layer's number and answers, one at a time, or those of `most` of the layers."""
    if not (answers.record and (count := answers.record.layers)):
        return
    readout, (values, index) = readout_of(answers.record.question), array_of(answers, LAYERS)
    record = answers.record.model_copy(update={"layers": None, "experts": None})
    for layer in evenly(count, most or count):
        rows = pd.DataFrame(np.asarray(values[index, layer - 1]), columns=readout.numbers)
        table = answers.table.assign(**readout.readings(rows))
        yield layer, replace(answers, table=table, record=record)
