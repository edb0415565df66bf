"""replies.jsonl: every reply that was paid for, written as it arrives, and their totals."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import NonNegativeFloat, NonNegativeInt, ValidationError

from landwater.backends.hosted.prices import Price
from landwater.base.files import naming
from landwater.base.settings import Settings
from landwater.errors import InputError
from landwater.geo.grid import Point
from landwater.store.served import Usage

ASKS = 3  # A sample with this many unusable replies is left unanswered.
OTHER_MODEL = "another model"

Line = TypeVar("Line", bound=Settings)


class Job(NamedTuple):
    """One sample at one point. `form` is the key of the way in which it is asked."""

    form: str
    lat: float
    lon: float
    sample: int

    @property
    def point(self) -> Point:
        return Point(self.lat, self.lon)


class Completion(Settings):
    """`top` lists the likeliest first tokens. A reply with a `problem` is never data."""

    model: str
    provider: str | None = None
    text: str = ""
    top: tuple[tuple[str, float], ...] = ()
    problem: str | None = None
    input_tokens: NonNegativeInt | None = None
    cached_tokens: NonNegativeInt = 0
    output_tokens: NonNegativeInt = 0
    cost_usd: NonNegativeFloat | None = None


class Entry(Completion):
    form: str
    lat: float
    lon: float
    sample: int
    batch: str | None = None

    @property
    def job(self) -> Job:
        return Job(self.form, self.lat, self.lon, self.sample)


def read_log(path: Path | None, kind: type[Line]) -> Iterator[Line]:
    """A last line that a crash cut short is removed."""
    if not (path and path.exists()):
        return
    *lines, torn = path.read_bytes().split(b"\n")
    if torn:
        os.truncate(path, path.stat().st_size - len(torn))
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield kind.model_validate_json(line)
        except ValidationError as error:
            raise InputError(f"{path}, line {number} is damaged; restore or delete it") from error


def append_log(path: Path | None, line: Settings, *, sync: bool = False) -> None:
    if path:
        with naming(path), path.open("ab") as file:
            file.write(line.model_dump_json(exclude_defaults=True).encode() + b"\n")
            if sync:
                file.flush()
                os.fsync(file.fileno())


class Ledger:
    """With no `path` nothing is kept. A `fixed` price beats what the service says it charged."""

    def __init__(self, path: Path | None, price: Price | None, *, fixed: bool = False) -> None:
        self._path, self.price, self._fixed = path, price, fixed
        self._entries: dict[Job, list[Entry]] = {}
        self._prompt_tokens: dict[Point, int] = {}
        # What each reply would cost outside a batch, by form.
        self.costs_usd: dict[str, list[float]] = defaultdict(list)
        self.dearest_usd: dict[str, float] = {}
        self.spent_usd, self.unpriced = 0.0, 0
        self.usage = Usage(
            replies=0,
            unusable_replies=0,
            input_tokens=0,
            output_tokens=0,
            cost_usd=0,
            answered_by=(),
        )
        for entry in read_log(path, Entry):
            self._count(self._priced(entry))

    def add(self, entry: Entry) -> None:
        entry = self._priced(entry)
        append_log(self._path, entry)
        self._count(entry)

    def entries(self, job: Job) -> list[Entry]:
        return self._entries.get(job, [])

    def final(self, job: Job) -> Entry | None:
        """The usable reply, or else the last of `ASKS`. None if the job is still to be asked."""
        own = [entry for entry in self.entries(job) if entry.problem != OTHER_MODEL]
        usable = next((entry for entry in own if not entry.problem), None)
        return usable or (own[-1] if len(own) >= ASKS else None)

    def prompt_tokens(self, points: Iterable[Point]) -> int:
        """In one prompt for each point, as the server counted them."""
        return sum(self._prompt_tokens.get(point, 0) for point in points)

    def _priced(self, entry: Entry) -> Entry:
        known = entry.cost_usd is not None and not self._fixed
        if known or not self.price or entry.input_tokens is None:
            return entry
        tokens = entry.input_tokens, entry.cached_tokens, entry.output_tokens
        return entry.model_copy(update={"cost_usd": self.price(*tokens, bool(entry.batch))})

    def _count(self, entry: Entry) -> None:
        self._entries.setdefault(entry.job, []).append(entry)
        if entry.input_tokens:
            self._prompt_tokens[entry.job.point] = entry.input_tokens
        if entry.cost_usd is None:
            self.unpriced += 1
        else:
            self.spent_usd += entry.cost_usd
            full_usd = entry.cost_usd * (2 if entry.batch else 1)
            self.costs_usd[entry.form].append(full_usd)
            self.dearest_usd[entry.form] = max(full_usd, self.dearest_usd.get(entry.form, 0))
        usage, name = self.usage, " via ".join(filter(None, (entry.model, entry.provider)))
        self.usage = Usage(
            replies=usage.replies + 1,
            unusable_replies=usage.unusable_replies + bool(entry.problem),
            input_tokens=usage.input_tokens + (entry.input_tokens or 0),
            output_tokens=usage.output_tokens + entry.output_tokens,
            cost_usd=None if self.unpriced else round(self.spent_usd, 8),
            answered_by=tuple(sorted({*usage.answered_by, *[name] * (not entry.problem)})),
        )
