"""What a user asks for, checked before anything slow begins."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from landwater.base.files import read_text
from landwater.base.settings import MAX_SAMPLES, Compute, PromptOptions, Settings
from landwater.errors import InputError
from landwater.geo.grid import LAND_WATER, Grid
from landwater.models.weights import Source, find_source
from landwater.questions.builtin import load_question
from landwater.questions.question import Question

RUNS = Path("runs")


class Request(Settings):
    """`prompt` holds only the options that the user set; the catalog supplies the rest."""

    model: str
    task: str = LAND_WATER
    phrasing: str | None = None
    readout: str | None = None
    samples: int | None = Field(default=None, ge=1, le=MAX_SAMPLES)
    grid: Grid = Grid()
    prompt: PromptOptions = PromptOptions()
    compute: Compute = Compute()
    truth: str | None = None
    out: Path | None = None
    reuse: Path | None = None
    force: bool = False
    scheduler: str | None = None

    @classmethod
    def of_options(cls, options: dict[str, Any]) -> Self:
        """From the flat options of `landwater run`. None stands for an option left out."""
        rest = dict(options)

        def take(*names: str, **renamed: str) -> dict[str, Any]:
            keys = dict(zip(names, names, strict=True)) | renamed
            return {key: rest.pop(name, None) for key, name in keys.items()}

        grid = Grid.of(take("stride", "points", "seed", step_deg="step"))
        compute = Compute.of(take(*Compute.model_fields))
        prompt = take("template", "system", "prefill", "date", variables="template_vars")
        prompt["completion"] = rest.pop("completion", None) or None
        if prompt["template"] is not None:
            prompt["template"] = read_text(Path(prompt["template"]))
        rest = {key: str(v) if isinstance(v, Path) else v for key, v in rest.items()}
        return cls.of(rest | {"grid": grid, "compute": compute, "prompt": PromptOptions.of(prompt)})

    @cached_property
    def question(self) -> Question:
        question = load_question(self.task, self.phrasing, self.readout)
        if self.samples and question.readout != "number":
            raise InputError("--samples needs an elevation task and --readout number; or drop it")
        return question

    @cached_property
    def source(self) -> Source:
        return find_source(self.model)

    @property
    def prompt_options(self) -> PromptOptions:
        given = self.prompt.model_dump(exclude_unset=True)
        if given.get("completion"):
            return self.prompt
        base = self.source.prompt
        return base.model_copy(update=given | {"variables": base.variables | self.prompt.variables})

    @property
    def name(self) -> str:
        question = self.question
        parts = [self.source.name, question.task]
        if question.task != LAND_WATER:
            parts.append(question.readout)
        parts += [question.name, self.grid.label]
        if self.samples:
            parts.append(f"{self.samples}samples")
        return re.sub(r"[^\w.]+", "-", "-".join(parts)).strip("-.").lower()

    @property
    def folder(self) -> Path:
        return self.out or RUNS / self.name
