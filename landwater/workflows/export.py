"""A run as a georeferenced file."""

import re
from pathlib import Path

from landwater.base.files import write_bytes
from landwater.base.options import PathLike
from landwater.base.outputs import staging
from landwater.scoring.task import Task
from landwater.store import export as formats
from landwater.store.answers import Answers
from landwater.workflows.score import open_answers, require_one


def open_single(run: Path, task: PathLike | None) -> tuple[Task, Answers]:
    found = open_answers([run], task)
    require_one(run, [answers.name for _, answers in found])
    return found[0]


def export(run: Path, task: PathLike | None, out: Path | None, *, overwrite: bool = False) -> Path:
    own, answers = open_single(run, task)
    out = out or Path(re.sub(r"[/\\:]", "-", answers.name) + ".nc")
    content = formats.encode(answers, own.variables(answers), own.world, out)
    with staging(out.parent, overwrite=overwrite) as staged:
        write_bytes(staged / out.name, content)
    return out
