"""What a user asks for, checked before anything slow begins."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from landwater.asking.base import Asker
from landwater.asking.local import LocalAsker
from landwater.backends.base import Cache
from landwater.backends.hosted.services import service_of
from landwater.base.options import RunOptions
from landwater.base.settings import Sampling
from landwater.errors import InputError
from landwater.geo.grid import Grid
from landwater.models.names import locate_model
from landwater.questions.question import Question
from landwater.readouts import readout_of
from landwater.store.record import RECORD
from landwater.tasks.choose import choose_task, is_task_file
from landwater.truth.choose import NAMED, Truth
from landwater.truth.regions import find_region
from landwater.workflows.examples import draw_examples

RUNS = Path("runs")


def slug(*parts: str | None) -> str:
    """Join the parts into a folder's name."""
    return re.sub(r"[^\w.]+", "-", "-".join(filter(None, parts))).strip("-.").lower()


def locate_files(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Rewrite the paths among the options of a file in `folder`, to mean the same from here."""

    def located(key: str, text: str) -> str:
        if key == "model":
            return locate_model(text, folder)
        is_path = key in ("at", "out", "places", "reuse", "template")
        is_path |= (key == "task" and is_task_file(text)) or (key == "truth" and text not in NAMED)
        return str(folder / Path(text).expanduser()) if is_path else text

    return options | {k: located(k, v) for k, v in options.items() if v and isinstance(v, str)}


def _choose_asker(
    options: RunOptions, question: Question, in_text: Question, cache: Cache
) -> Asker:
    if not service_of(options.model):
        return LocalAsker(options, question, cache)
    from landwater.asking.served.asker import ServedAsker  # It needs the [hosted] extra.

    return ServedAsker(options, question, in_text, cache)


class RunSpec:
    """`unused` has the given options that would do nothing in this run, each with the reason."""

    def __init__(self, options: RunOptions, cache: Cache | None = None) -> None:
        self.options = options
        chosen = choose_task(str(options.task), options.phrasing, options.readout)
        region = find_region(options.region, chosen.task.world)
        where = {"region": region, "at": options.at and Path(options.at).name}
        self.grid = Grid.of(
            options.pick("stride", "points", "seed", "jitter", step_deg="step") | where
        )
        self.task, self.truth = chosen.task, str(options.truth) if options.truth else chosen.truth
        question, in_text = map(self._with_examples, (chosen.question, chosen.in_text))
        self.asker = _choose_asker(options, question, in_text, cache or Cache())
        self.question = self.asker.questions[0]
        self.sampling = Sampling.of(options.pick(*Sampling.model_fields))
        sampled = options.think or readout_of(self.question).sampled
        if not sampled and (flags := ["samples"] * bool(options.samples) + [*self.sampling.given]):
            raise InputError(
                f"--{flags[0].replace('_', '-')} needs --think, --readout number or "
                "--readout votes; or drop it"
            )
        self.unused = {k: why for k, why in self._unusable().items() if k in options.given}

    def _with_examples(self, question: Question) -> Question:
        """Apply --examples and --example-radius. No truth is downloaded to draw examples from."""
        if self.options.examples:
            truth = self.task.open_truth("builtin" if self.truth in NAMED else self.truth)
            drawn = draw_examples(self.options, self.task, question, truth, self.grid_for(truth))
            question = question.with_each(examples=drawn)
        if (radius := self.options.example_radius) is not None:
            question = question.with_each(example_radius_deg=[radius] * len(question.each_wording))
        return question

    def _unusable(self) -> dict[str, str]:
        options, asker = self.options, self.asker
        reasons = dict.fromkeys(asker.unused, f"does not apply to {asker.kind}")
        if options.engine == "plain":
            reasons.setdefault("lanes", "does nothing with --engine plain")
        if options.at:
            reasons["step"] = "does nothing beside --at, which gives the points"
        if not any(each.examples for each in self.question.each_wording):
            reasons["example_radius"] = "does nothing without examples"
        draws = options.think or options.samples or self.sampling.given
        draws = asker.takes_seed and (draws or not readout_of(self.question).has_logits)
        if options.seed and not (draws or options.points or options.jitter or options.examples):
            reasons["seed"] = (
                "seeds --points, --jitter, --examples and a local model's sampling, and none is on"
            )
        return reasons

    def refuse_unused(self) -> None:
        """Raise if a given option would do nothing. A stored run's seed is part of its name."""
        for name, reason in self.unused.items():
            if name != "seed" or not (self.folder / RECORD).exists():
                self.options.refuse([name], reason)

    def grid_for(self, truth: Truth) -> Grid:
        """A truth that is a list of points is asked at those, unless the user chose others."""
        if truth.points is None or self.grid.at or "step" in self.options.given:
            return self.grid
        return Grid.of(self.grid.model_dump() | {"at": truth.used.name})

    @property
    def name(self) -> str:
        question, samples = self.question, self.options.samples
        readout = readout_of(question).label if self.task.readouts else question.readout
        if len(self.asker.questions) > 1:  # The server will decide.
            readout = self.options.readout
        parts = [self.asker.name, question.task, readout, question.name, self.grid.label]
        parts += [name for name in ("layers", "experts") if name in self.options.given]
        parts += [f"{self.options.examples}examples"] * bool(self.options.examples)
        drawn = self.options.pick("think") | self.sampling.given
        parts += [
            f"{key.replace('_', '')}{value:g}" for key, value in drawn.items() if value is not None
        ]
        return slug(*parts, f"{samples}samples" if samples else None)

    @cached_property
    def folder(self) -> Path:
        """The run folder. A sweep or a probe sets another."""
        return Path(self.options.out or RUNS / self.name)
