"""A run's answers as each of the model's layers gave them, and its export with its arrays."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from landwater.readouts import readout_of
from landwater.scoring.task import Task
from landwater.store.answers import Answers
from landwater.store.arrays import TOKENS, array_of
from landwater.store.record import EXPERTS, LAYERS
from landwater.store.variables import Variable

SHOWN_LAYERS = 12  # In a table, or on a sheet of maps.


def layer_count(answers: Answers) -> int:
    """0 unless the run stored its layers."""
    return (answers.record and answers.record.layers) or 0


def evenly(count: int, most: int) -> list[int]:
    """Up to `most` of the layers 1 to `count`, evenly spaced and ending with the last."""
    return sorted({-(-count * i // most) for i in range(1, most + 1)} - {0})


def by_layer(answers: Answers, most: int | None = None) -> Iterator[tuple[int, Answers]]:
    """Yield each layer's number and answers, one at a time, or those of `most` of the layers."""
    if not (answers.record and (count := layer_count(answers))):
        return
    readout, (values, index) = readout_of(answers.record.question), array_of(answers, LAYERS)
    record = answers.record.model_copy(update={"layers": None, "experts": None})
    for layer in evenly(count, most or count):
        rows = pd.DataFrame(np.asarray(values[index, layer - 1]), columns=readout.numbers)
        table = answers.table.assign(**readout.readings(rows))
        yield layer, replace(answers, table=table, record=record)


def exported(task: Task, answers: Answers) -> dict[str, Variable]:
    """The task's variables, then the same at each layer, and the chosen experts."""
    variables, layers = task.variables(answers), [task.variables(a) for _, a in by_layer(answers)]
    numbers = {"layer": (np.arange(1, len(layers) + 1, dtype=np.int32), {"long_name": "layer"})}
    for name, own in variables.copy().items() if layers else ():
        if name != "mass" and not own.along:
            values = np.column_stack([each[name].values for each in layers])
            attrs = own.attrs | {"long_name": f"{own.attrs['long_name']}, as each layer gives it"}
            variables[f"{name}_by_layer"] = Variable(values, attrs, ("layer",), numbers)
    if routers := answers.record and answers.record.experts:
        values, index = array_of(answers, EXPERTS)
        routed = np.array(routers.layers, np.int32), {"long_name": "layer that has experts"}
        for i, token in enumerate(TOKENS):
            attrs = {"long_name": f"experts chosen at the {token}, the best first", "units": "1"}
            variables[f"experts_at_{token}"] = Variable(
                np.asarray(values[index, i]), attrs, ("router", "rank"), {"router": routed}
            )
    return variables
