"""run.json: all that is needed to repeat a run, and how it went."""

import json
from pathlib import Path
from typing import Annotated, Any, Final, Literal

from pydantic import Discriminator, Field, Tag

from landwater.base.files import read_text, write_text
from landwater.base.options import MAX_SAMPLES
from landwater.base.settings import PromptOptions, Sampling, Settings, optional
from landwater.errors import InputError
from landwater.geo.grid import Grid
from landwater.questions.question import Question
from landwater.store.arithmetic import STOCK, Machine, Origin
from landwater.store.served import Served, Usage

FORMAT_VERSION = 3
RECORD: Final = "run.json"
PROBE_RECORD: Final = "probe.json"  # A probe's folder has this in place of RECORD.
ANSWERS: Final = "answers.csv"
SCORES: Final = "scores.json"
MAP: Final = "map.png"
POINTS: Final = "points.csv"
TRUTH: Final = "truth.csv"
THOUGHTS: Final = "thoughts.jsonl"
REPLIES: Final = "replies.jsonl"
BATCHES: Final = "batches.jsonl"
RESULTS = (ANSWERS, SCORES, MAP)  # Every finished run has these, and format 1 hashes no others.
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


class TruthUsed(Settings):
    """`source` is what `--truth` takes, with `file` standing for a path."""

    source: Literal["builtin", "official", "file", "column"]
    name: str
    sha256: str | None = None


class Worker(Settings):
    """One process that answered points, from its start to its end."""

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


class Record(Settings):
    format_version: int = FORMAT_VERSION
    model: Model
    arithmetic: str | None = None  # None for a served model, and until a point is answered.
    question: Question
    samples: int | None = Field(default=None, ge=1, le=MAX_SAMPLES)
    think: int | None = optional(None, ge=1)  # The most tokens in a thought.
    sampling: Sampling | None = optional(None)
    grid: Grid
    points_sha256: str | None = optional(
        None
    )  # Of POINTS, where the grid alone does not give them.
    prompt: Prompt
    truth: TruthUsed
    prompt_tokens: int = 0
    decoded_tokens: int = 0
    seconds: float = 0
    usage: Usage | None = optional(None)
    stints: tuple[Worker, ...] = ()
    reused: tuple[Reuse, ...] = ()
    self_check: SelfCheck | None = None
    sha256: dict[FileName, str] = Field(default_factory=dict)

    @property
    def thoughts_a_point(self) -> int:
        return (self.samples or 1) if self.think else 0

    @property
    def finished(self) -> bool:
        return ANSWERS in self.sha256

    @property
    def origin(self) -> Origin:
        """The arithmetic, and each kind of machine that answered a point."""
        machines = [worker.machine for worker in self.stints if worker.machine]
        machines += [machine for reuse in self.reused for machine in reuse.machines]
        return Origin(self.arithmetic, [*{machine.build: machine for machine in machines}.values()])

    def identity(self) -> dict[str, Any]:
        """Everything that decides the answer at a point, under the name a user would know."""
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
            "prompt tokens": (self.prompt.tokens, self.prompt.answers),
            "samples or seed": (self.samples or self.sampling)
            and (self.samples or 1, self.grid.seed),
            "thinking budget": self.think,
            "close of a thought": self.think and (self.prompt.time_up, self.prompt.closing),
            "temperature, top-p or top-k": self.sampling,
        }

    def differences(self, other: "Record") -> list[str]:
        theirs = other.identity()
        return [name for name, value in self.identity().items() if value != theirs.get(name)]


def read_json(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(read_text(path, limit_mb=20))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}; restore it from a copy") from error
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no JSON object; restore it from a copy")
    return values


def to_json(values: object) -> str:
    return json.dumps(values, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def is_probe(path: Path) -> bool:
    return (path / PROBE_RECORD).is_file()


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    if is_probe(folder):
        raise InputError(
            f"{folder} is a probe, not a run of answers; give a run, or use `landwater plot` or "
            "`landwater verify` on it"
        )
    if not path.is_file():
        raise InputError(f"{folder} has no {RECORD}; give a run folder, or a CSV of answers")
    values = read_json(path)
    if (version := values.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format_version {version!r}, and this landwater reads up to "
            f"{FORMAT_VERSION}; upgrade landwater"
        )
    record = Record.of(values, path)
    if record.origin.machines and not record.arithmetic:  # Formats 1 and 2 had only llama.cpp's.
        return record.model_copy(update={"arithmetic": STOCK})
    return record


def write_record(folder: Path, record: Record) -> None:
    version = {"format_version": FORMAT_VERSION}
    write_text(folder / RECORD, to_json(record.model_dump(mode="json") | version))
