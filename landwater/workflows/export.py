"""A run as a georeferenced file."""

import re
from pathlib import Path

from landwater.base.options import PathLike
from landwater.scoring.task import Task
from landwater.store import export as formats
from landwater.store.answers import Answers
from landwater.workflows.score import open_answers, require_one


def open_single(run: Path, task: PathLike | None) -> tuple[Task, Answers]:
    found = open_answers([run], task)
    require_one(run, [answers.name for _, answers in found])
    return found[0]


def export(run: Path, task: PathLike | None, out: Path | None) -> Path:
    own, answers = open_single(run, task)
    out = out or Path(re.sub(r"[/\\:]", "-", answers.name) + ".nc")
    formats.export(answers, own.variables(answers), own.world, out)
    return out
