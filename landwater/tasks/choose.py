"""What `--task` names: a built-in task, or a task file."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from landwater.base.settings import read_toml
from landwater.errors import InputError, require_choice
from landwater.questions.land_water import LAND_WATER
from landwater.questions.question import Question
from landwater.readouts import READOUTS, readout_of
from landwater.scoring.task import Task
from landwater.tasks import TASKS


@dataclass(frozen=True)
class Chosen:
    task: Task
    question: Question
    in_text: Question  # What to ask instead, of a model that gives nothing but text.
    truth: str | None = None  # The truth's file, if a task file names one.


def is_task_file(task: str) -> bool:
    return task.lower().endswith(".toml")


def _named(name: object, where: object = "") -> Task:
    try:
        require_choice("task", str(name), [*(n for n, t in TASKS.items() if t.world), "FILE.toml"])
    except InputError as error:
        raise InputError(f"{where}: {error}" if where else str(error)) from error
    return TASKS[str(name)]


def task_of(question: Question, where: object = "the question") -> Task:
    try:
        return _named(question.task, where).asking(question)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from error


def choose_task(name: str, phrasing: str | None = None, readout: str | None = None) -> Chosen:
    truth = as_number = None
    if is_task_file(name):
        if phrasing:
            raise InputError(f"{name} sets its own phrasing; drop --phrasing")
        question, truth = _read_task_file(Path(name).expanduser())
        if question.candidates and readout == question.candidates.read_as in ("bands", "rating"):
            readout = None
    else:
        task = _named(name)
        require_choice("readout", readout or "votes", dict.fromkeys([*task.readouts, *READOUTS]))
        task_readout = readout if readout in task.readouts else None
        if not readout and "number" in task.readouts:
            as_number = task.question(phrasing, "number")
        question, readout = task.question(phrasing, task_readout), None if task_readout else readout
    question = question.read_with(readout or question.readout_name)
    readout_of(question)
    in_text = as_number or question
    in_text = in_text.read_with("votes" if in_text.candidates else "written-number")
    return Chosen(task_of(question, name), question, in_text, truth)


def is_builtin(question: Question) -> bool:
    """Whether the question is a built-in wording of its task, with any readout."""
    task = task_of(question)
    for readout in (None, *task.readouts):
        with suppress(InputError):
            builtin = task.question(question.name, readout)
            builtin = builtin if question.prefill else builtin.without_prefill()
            if builtin.model_dump(exclude={"readout"}) == question.model_dump(exclude={"readout"}):
                return True
    return False


def _read_task_file(path: Path) -> tuple[Question, str | None]:
    """Read the question, and the path of its truth, which is relative to the file's folder."""
    keys = {"name": path.stem} | read_toml(path)
    listed = isinstance(keys.get("answers"), list)
    implied = "classes" if "truth" in keys or listed else LAND_WATER
    keys.setdefault("task", "number" if "number" in keys else implied)
    table = keys.get("truth")
    file = table.pop("file", None) if isinstance(table, dict) else None
    question = _named(keys["task"], path).read_question(keys, path)
    return question, file and str(path.parent / Path(str(file)).expanduser())
