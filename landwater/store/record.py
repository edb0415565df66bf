"""A run's record: all that is needed to repeat it, and how it went."""

import json
from abc import abstractmethod
from itertools import repeat
from pathlib import Path
from typing import Annotated, Any, ClassVar, Final, Literal, Self, TypeVar

from pydantic import Discriminator, Field, JsonValue, Tag, model_validator

from landwater.base.files import read_text, to_json, write_text
from landwater.base.options import MAX_SAMPLES
from landwater.base.settings import PromptOptions, Sampling, Settings, optional
from landwater.errors import InputError
from landwater.geo.grid import Grid
from landwater.questions.question import Question
from landwater.store.arithmetic import Machine, Origin
from landwater.store.probe_settings import Fitting, Inputs, Reading, TaskFitting, TaskReading
from landwater.store.served import Served, Usage
from landwater.store.upgrade import FORMAT_VERSION, upgrade_record

RECORD: Final = "run.json"
ANSWERS: Final = "answers.csv"
SCORES: Final = "scores.json"
MAP: Final = "map.png"
POINTS: Final = "points.csv"
TRUTH: Final = "truth.csv"
THOUGHTS: Final = "thoughts.jsonl"
REPLIES: Final = "replies.jsonl"
BATCHES: Final = "batches.jsonl"
PREDICTIONS: Final = "predictions.csv"
DEPTH: Final = "depth.png"
SPOKEN: Final = "spoken"  # In a task's probe: the run folder of the model's answers.
LAYERS: Final = "layers.npy"
EXPERTS: Final = "experts.npy"
# llama.cpp's float products round differently in other batches, by up to about 1e-5 in log-odds.
ROUNDING = 1e-4

FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]  # In the run folder.


class WeightFile(Settings):
    name: str
    sha256: str
    bytes: int


class Weights(Settings):
    name: str
    architecture: str
    files: tuple[WeightFile, ...]
    repo: str | None = None
    revision: str | None = None

    @property
    def identity(self) -> dict[str, Any]:
        return {"weights": [file.sha256 for file in self.files]}

    @property
    def facts(self) -> dict[str, str]:
        """For a reader, by label."""
        return {
            "Model": f"{self.name} ({self.architecture})",
            "Source": f"{self.repo} at {self.revision}" if self.repo else "",
            "Weights": "\n".join(f"{file.name}, sha256 {file.sha256}" for file in self.files),
        }

    @property
    def unrepeatable(self) -> str | None:
        """Why an audit cannot ask this model again, if it cannot."""
        return None


def _kind(model: object) -> str:
    served = isinstance(model, Served) or (isinstance(model, dict) and "service" in model)
    return "served" if served else "weights"


Model = Annotated[
    Annotated[Weights, Tag("weights")] | Annotated[Served, Tag("served")], Discriminator(_kind)
]


class Prompt(Settings):
    """`text` and `tokens` are the whole prompt for latitude 41, longitude -73."""

    options: PromptOptions
    template_sha256: str | None = None
    text: str
    tokens: tuple[int, ...] = ()
    answer_tokens: tuple[int, ...] = ()  # The first token of each candidate.
    answer_pieces: tuple[str, ...] = ()
    whole_answers: tuple[tuple[int, ...], ...] = optional(())
    closing: str = optional("")  # Between a thought and the answer.
    time_up: str = optional("")  # Before the closing, when the budget has run out.

    @property
    def answers(self) -> tuple[tuple[int, ...], ...]:
        """The tokens that are read of each candidate."""
        return self.whole_answers or tuple((token,) for token in self.answer_tokens)


class Routers(Settings):
    """Each of these `layers`, counted from 1, sends a token to `used` of its `experts`."""

    layers: tuple[int, ...] = Field(min_length=1)
    experts: int = Field(ge=2, lt=2**15)
    used: int = Field(ge=1)


class TruthUsed(Settings):
    """`source` is what `--truth` takes, with `file` standing for a path."""

    source: Literal["builtin", "official", "file", "column"]
    name: str
    sha256: str | None = None


class Worker(Settings):
    """One process that answered points, from its start to its end. A count of 0 is unknown."""

    started: str = ""
    engine: str
    threads: int
    lanes: int
    points: int = 0
    machine: Machine | None  # None if the answers were computed on someone's server.


class SelfCheck(Settings):
    """Points asked again with the plain engine. The difference is in log-odds."""

    points: int
    largest_difference: float
    passed: bool


class Reuse(Settings):
    run: str
    answers_sha256: str
    points: int
    machines: tuple[Machine, ...]


class BaseRecord(Settings):
    """What every kind of run records: its model, who computed it, and the hashes of its files."""

    file: ClassVar[str]
    kind: ClassVar[str]  # Its last word is the command that makes it.
    results: ClassVar[tuple[str, ...]]  # The files of a finished run. The others follow the first.

    format_version: int = FORMAT_VERSION
    model: Model
    arithmetic: str | None = None  # None for a served model, and until a point is answered.
    decoded_tokens: int = 0
    seconds: float = 0
    stints: tuple[Worker, ...] = ()
    reused: tuple[Reuse, ...] = ()
    self_check: SelfCheck | None = None
    sha256: dict[FileName, str] = Field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return self.results[0] in self.sha256

    @property
    def origin(self) -> Origin:
        """The arithmetic, and each kind of machine that answered a point."""
        machines = [worker.machine for worker in self.stints if worker.machine]
        machines += [machine for reuse in self.reused for machine in reuse.machines]
        return Origin(self.arithmetic, [*{machine.build: machine for machine in machines}.values()])

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Everything that decides the model's output, under the name a user would know."""

    def differences(self, other: Self) -> list[str]:
        theirs = other.identity()
        return [name for name, value in self.identity().items() if value != theirs.get(name)]


class Record(BaseRecord):
    """A run in which a model answers a question at each point."""

    file = RECORD
    kind = "run"
    results = (ANSWERS, SCORES, MAP)

    question: Question
    samples: int | None = Field(default=None, ge=1, le=MAX_SAMPLES)
    think: int | None = optional(None, ge=1)  # The most tokens in a thought.
    sampling: Sampling | None = optional(None)
    layers: int | None = optional(None, ge=1)  # How many have their answers stored.
    experts: Routers | None = optional(None)
    grid: Grid
    points_sha256: str | None = optional(None)  # Where the grid alone does not give the points.
    prompt: Prompt
    # For each of the question's wordings: its prompt, and the request fields of a served model.
    prompts: tuple[Prompt, ...] = optional(())
    requests: tuple[dict[str, JsonValue], ...] = optional(())
    truth: TruthUsed
    prompt_tokens: int = 0
    usage: Usage | None = optional(None)

    @model_validator(mode="after")
    def _check_wordings(self) -> Self:
        count = len(self.question.wordings)
        if len(self.prompts) != count or len(self.requests) not in (0, count):
            raise ValueError("the prompts are not those of the wordings; restore it from a copy")
        return self

    @property
    def each_wording(self) -> list["Record"]:
        """The record that each wording would have as a run of its own."""
        models = [self.model.model_copy(update={"request": each}) for each in self.requests]
        parts = zip(
            self.question.wordings, self.prompts, models or repeat(self.model), strict=False
        )
        alone = {"prompts": (), "requests": ()}
        return [
            self.model_copy(update={"question": question, "prompt": prompt, "model": model} | alone)
            for question, prompt, model in parts
        ] or [self]

    @property
    def thoughts_a_point(self) -> int:
        """They are numbered through the first wording's samples, then the second's, and so on."""
        return (self.samples or 1) * len(self.question.each_wording) if self.think else 0

    @property
    def arrays(self) -> list[str]:
        """The files that hold what was read inside the model."""
        return [LAYERS] * bool(self.layers) + [EXPERTS] * bool(self.experts)

    @property
    def pictures(self) -> list[str]:
        """Those that the arrays add to the map."""
        return [DEPTH, "layers.png"] * bool(self.layers) + ["experts.png"] * bool(self.experts)

    @property
    def data_files(self) -> list[str]:
        """The files that asking writes, all of which are hashed when it ends."""
        used: dict[str, object] = {POINTS: self.points_sha256, THOUGHTS: self.think}
        used |= dict.fromkeys([REPLIES, BATCHES], self.usage)
        return [ANSWERS, *filter(used.get, used), *self.arrays]

    def identity(self) -> dict[str, Any]:
        options = self.prompt.options
        return self.model.identity | {
            "task": self.question.task,
            "readout": self.question.readout_name,
            "question or phrasing": self.question.model_dump(
                exclude={"name", "task", "readout", "truth"}
            ),
            "chat template": self.prompt.template_sha256,
            "template variables": options.variables,
            "template date": options.date,
            "system message": options.system,
            "prefill": options.prefill,
            "prompt tokens": [(p.tokens, p.answers) for p in self.prompts or [self.prompt]],
            "requests of the wordings": self.requests,
            "samples or seed": (self.samples or self.sampling)
            and (self.samples or 1, self.grid.seed),
            "thinking budget": self.think,
            "close of a thought": self.think and (self.prompt.time_up, self.prompt.closing),
            "temperature, top-p or top-k": self.sampling,
            "--layers": self.layers,
            "--experts": self.experts,
        }


class ProbeRecord(BaseRecord):
    """A run in which a model reads names, and a linear map is fitted to its activations."""

    file = "probe.json"
    kind = "probe"
    results = (PREDICTIONS, SCORES, MAP, DEPTH)

    inputs: Inputs
    reading: Reading | None = None  # None until the model has been loaded.
    fitting: Fitting | None = None  # None until the predictions are stored.

    def identity(self) -> dict[str, Any]:
        return {
            "model": self.model.identity,
            "places": self.inputs.places.sha256,
            "prompt": (self.inputs.prompt, self.inputs.region_first),
        }


class TaskProbeRecord(BaseRecord):
    """A probe of the activations of the run in SPOKEN, whose model and workers it repeats."""

    file = "task-probe.json"
    kind = "task probe"
    results = ProbeRecord.results

    reading: TaskReading
    answers_sha256: str | None = None  # None until every point is answered.
    fitting: TaskFitting | None = None  # None until the predictions are stored.

    def identity(self) -> dict[str, Any]:
        return {"spoken answers": self.answers_sha256, "activations": self.reading}


AnyRecord = TypeVar("AnyRecord", bound=BaseRecord)


def read_json(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(read_text(path, limit_mb=20))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}; restore it from a copy") from error
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no JSON object; restore it from a copy")
    return values


def kind_of(path: Path) -> type[BaseRecord]:
    """The kind of run at a path. Anything without another kind's record is taken for answers."""
    others = (ProbeRecord, TaskProbeRecord)
    return next((kind for kind in others if (path / kind.file).is_file()), Record)


def read_record_as(kind: type[AnyRecord], folder: Path) -> AnyRecord:
    if not (path := folder / kind.file).is_file():
        if (folder / (other := kind_of(folder)).file).is_file():
            raise InputError(f"{folder} is a {other.kind}, not a {kind.kind}; give another folder")
        raise InputError(
            f"{folder} has no {kind.file}; give a folder made by "
            f"`landwater {kind.kind.split()[-1]}`"
        )
    return kind.of(upgrade_record(read_json(path), path), path)


def read_record(folder: Path) -> Record:
    return read_record_as(Record, folder)


def write_record(folder: Path, record: BaseRecord) -> None:
    values = record.model_dump(mode="json") | {"format_version": FORMAT_VERSION}
    for key in list(BaseRecord.model_fields)[3:]:  # What was asked comes before how it went.
        values[key] = values.pop(key)
    write_text(folder / record.file, to_json(values))
