"""A run as a georeferenced file."""

import re
from pathlib import Path

import numpy as np

from landwater.base.files import write_bytes
from landwater.base.options import ScoreOptions
from landwater.base.outputs import staging
from landwater.scoring.lens import by_layer
from landwater.scoring.task import Task
from landwater.store import export as formats
from landwater.store.answers import Answers
from landwater.store.arrays import TOKENS, array_of
from landwater.store.record import EXPERTS
from landwater.store.variables import Variable
from landwater.workflows.score import open_single


def export(run: Path, options: ScoreOptions, out: Path | None, *, overwrite: bool = False) -> Path:
    task, answers = open_single(run, options)
    out = out or Path(re.sub(r"[/\\:]", "-", answers.name) + ".nc")
    content = formats.encode(answers, exported(task, answers), task.world, out)
    with staging(out.parent, overwrite=overwrite) as staged:
        write_bytes(staged / out.name, content)
    return out


def exported(task: Task, answers: Answers) -> dict[str, Variable]:
    """List the task's variables, then the same at each layer, and the chosen experts."""
    variables, layers = task.variables(answers), [task.variables(a) for _, a in by_layer(answers)]
    numbers = {"layer": (np.arange(1, len(layers) + 1, dtype=np.int32), {"long_name": "layer"})}
    for name, variable in variables.copy().items() if layers else ():
        if name != "mass" and not variable.along:
            values = np.column_stack([each[name].values for each in layers])
            attrs = variable.attrs | {
                "long_name": f"{variable.attrs['long_name']}, as each layer gives it"
            }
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
