"""What a user asks for, checked before anything slow begins."""

import re
from pathlib import Path

from landwater.backends.base import Cache
from landwater.backends.choose import choose_backend
from landwater.base.options import RunOptions
from landwater.base.settings import Sampling
from landwater.errors import InputError
from landwater.geo.grid import Grid
from landwater.readouts import readout_of
from landwater.store.record import Record, TruthUsed
from landwater.tasks.choose import choose_task
from landwater.truth.regions import find_region

RUNS = Path("runs")


class Request:
    def __init__(self, options: RunOptions, cache: Cache | None = None) -> None:
        self.options = options
        chosen = choose_task(str(options.task), options.phrasing, options.readout)
        region = find_region(options.region, chosen.task.world)
        own = {"region": region, "at": options.at and Path(options.at).name}
        self.grid = Grid.of(
            options.pick("stride", "points", "seed", "jitter", step_deg="step") | own
        )
        self.backend = choose_backend(options, cache or Cache())
        self.task, self.forms = chosen.task, self.backend.forms(chosen.question, chosen.in_text)
        self.question = self.forms[0]
        self.truth = str(options.truth) if options.truth else chosen.truth
        self.sampling = Sampling.of(options.pick(*Sampling.model_fields))
        sampled = options.think or readout_of(self.question).sampled
        if not sampled and (flags := ["samples"] * bool(options.samples) + [*self.sampling.given]):
            raise InputError(
                f"--{flags[0].replace('_', '-')} needs --think, --readout number or "
                "--readout votes; or drop it"
            )

    @property
    def name(self) -> str:
        question, samples = self.question, self.options.samples
        readout = readout_of(question).label if self.task.readouts else question.readout
        readout = self.options.readout if len(self.forms) > 1 else readout  # Not yet settled.
        parts = [self.backend.name, question.task, readout, question.name, self.grid.label]
        drawn = self.options.pick("think") | self.sampling.given
        parts += [
            f"{key.replace('_', '')}{value:g}" for key, value in drawn.items() if value is not None
        ]
        text = "-".join(filter(None, [*parts, samples and f"{samples}samples"]))  # type: ignore[list-item]
        return re.sub(r"[^\w.]+", "-", text).strip("-.").lower()

    @property
    def folder(self) -> Path:
        return Path(self.options.out or RUNS / self.name)

    def record(self, truth: TruthUsed) -> Record:
        """Fetches the model."""
        own = self.options.pick("samples", "think") | {"grid": self.grid, "truth": truth}
        own["sampling"] = self.sampling if self.sampling.given else None
        return Record.of(own | self.backend.describe(self.question))
