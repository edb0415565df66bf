"""A run as a georeferenced file."""

import re
from pathlib import Path

from landwater.base.files import write_bytes
from landwater.base.options import ScoreOptions
from landwater.base.outputs import staging
from landwater.scoring.lens import exported
from landwater.store import export as formats
from landwater.workflows.score import open_single


def export(run: Path, options: ScoreOptions, out: Path | None, *, overwrite: bool = False) -> Path:
    task, answers = open_single(run, options)
    out = out or Path(re.sub(r"[/\\:]", "-", answers.name) + ".nc")
    content = formats.encode(answers, exported(task, answers), task.world, out)
    with staging(out.parent, overwrite=overwrite) as staged:
        write_bytes(staged / out.name, content)
    return out
