"""What `--task` names: a built-in task, or a task file."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from landwater.base.settings import read_toml
from landwater.errors import InputError, require_choice
from landwater.questions.land_water import LAND_WATER
from landwater.questions.question import ALL, REVERSED, Question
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
        question, truth = _read_task_file(Path(name).expanduser())
        if phrasing and not question.wordings:
            raise InputError(f"{name} sets its own phrasing; drop --phrasing")
        if phrasing and phrasing != ALL:
            named = {each.name: each for each in question.wordings}
            require_choice("phrasing", phrasing, [*named, ALL])
            question = named[phrasing].model_copy(update={"truth": question.truth})
        if question.candidates and readout == question.candidates.read_as in ("bands", "rating"):
            readout = None
    else:
        task = _named(name)
        require_choice("readout", readout or "votes", dict.fromkeys([*task.readouts, *READOUTS]))
        task_readout = readout if readout in task.readouts else None
        if not readout and "number" in task.readouts and not str(phrasing).endswith(REVERSED):
            as_number = _builtin(task, phrasing, "number")
        question = _builtin(task, phrasing, task_readout)
        readout = None if task_readout else readout
    question = question.read_with(readout or question.readout_name)
    readout_of(question)
    in_text = as_number or question
    in_text = in_text.read_with("votes" if in_text.candidates else "written-number")
    return Chosen(task_of(question, name), question, in_text, truth)


def _builtin(task: Task, phrasing: str | None, readout: str | None) -> Question:
    if phrasing != ALL:
        return task.question(phrasing, readout)
    wordings = [task.question(name, readout) for name in task.phrasings(readout)]
    return _combined(ALL, wordings) if wordings else task.question(None, readout)


def _combined(name: str, wordings: list[Question], where: object = "") -> Question:
    """One question that asks all these. The settings of their truth are kept once."""
    first, without_truth = (
        wordings[0],
        [each.model_copy(update={"truth": None}) for each in wordings],
    )
    return Question.of(dict(first) | {"name": name, "wordings": without_truth}, where)


def is_builtin(question: Question) -> bool:
    """Whether the question is a built-in wording of its task, with any readout."""
    task = task_of(question)
    if question.wordings:
        names = [each.name for each in question.wordings]
        whole = any(names == list(task.phrasings(readout)) for readout in (None, *task.readouts))
        return whole and all(map(is_builtin, question.wordings))
    other = {"readout", "examples", "example_radius_deg"}
    for readout in (None, *task.readouts):
        with suppress(InputError):
            builtin = task.question(question.name, readout)
            builtin = builtin if question.prefill else builtin.without_prefill()
            if builtin.model_dump(exclude=other) == question.model_dump(exclude=other):
                return True
    return False


def _read_task_file(path: Path) -> tuple[Question, str | None]:
    """Read the question, and the path of its truth, which is relative to the file's folder."""
    keys = {"name": path.stem} | read_toml(path)
    wordings = _wordings(keys, path)
    listed = isinstance(keys.get("answers"), list)
    implied = "classes" if "truth" in keys or listed else LAND_WATER
    keys.setdefault("task", "number" if "number" in keys else implied)
    table = keys.get("truth")
    file = table.pop("file", None) if isinstance(table, dict) else None
    read = _named(keys["task"], path).read_question
    if wordings:
        questions = [read(keys | each, f"{path}, wording {each['name']}") for each in wordings]
        question = _combined(keys["name"], questions, path)
    else:
        question = read(keys, path)
    return question, file and str(path.parent / Path(str(file)).expanduser())


def _wordings(keys: dict[str, Any], path: Path) -> list[dict[str, Any]]:
    """Take `wordings` out of a task file's keys. Each is a message, or keys that replace those."""
    if isinstance(keys.get("examples"), int):
        raise InputError(f"{path}: examples must list places; to draw them, use --examples N")
    if (listed := keys.pop("wordings", None)) is None:
        return []
    if not (isinstance(listed, list) and listed and all(isinstance(w, str | dict) for w in listed)):
        problem = "is an empty list" if listed == [] else "is no list of messages or tables"
        raise InputError(f"{path}: wordings {problem}; add a [[wordings]] table, or remove it")
    wordings = [
        {"name": f"wording-{i}"} | ({"message": each} if isinstance(each, str) else each)
        for i, each in enumerate(listed, 1)
    ]
    for key in ("task", "truth", "readout", "number", "example_radius_deg", "wordings"):
        if any(key in each for each in wordings):
            raise InputError(f"{path}: all wordings share {key!r}; move it to the top of the file")
    if "message" in keys and all("message" in each for each in wordings):
        raise InputError(f"{path}: no wording uses the message at the top; list it, or remove it")
    return wordings
