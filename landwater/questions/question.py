"""A question: its message, how coordinates are written in it, and the candidate answers.

It is plain data, and all of a task that a back end ever sees.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from string import Formatter
from typing import Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from landwater.base.options import MAX_EXAMPLES
from landwater.base.settings import MAX_TEXT, Settings, optional
from landwater.geo.grid import Point, format_place
from landwater.questions.candidates import (
    ESTIMATE,
    Bands,
    Candidates,
    Classes,
    HeightBands,
    Word,
    Words,
)
from landwater.questions.coordinates import Notation, write_point
from landwater.questions.examples import RADIUS_DEG, Example, near_examples, say
from landwater.questions.numbers import Quantity

ALL = "all"  # As a phrasing, every wording in one run.
REVERSED = "-reversed"  # Ends the name of a wording that gives another's answers in reverse order.
MAX_WORDINGS = 64
_ANSWER_ONLY = " Say only the answer. Do not say anything else."


class Question(Settings):
    """At most one of `answers`, `bands`, `classes` and `number` says what may be answered.

    With none, a height is written out. The reply begins with `prefill`. `truth` holds the task's
    settings for reading its truth.

    With `wordings`, each of those is asked, and the other fields repeat the first one's.
    """

    name: str = Field(pattern=r"\S", max_length=80)
    task: str = "land-water"
    message: str = Field(max_length=MAX_TEXT)
    coordinates: Notation = "hemisphere"
    compass: tuple[Word, Word, Word, Word] = ("N", "S", "E", "W")
    answers: Words | None = None
    bands: HeightBands | None = None
    classes: Classes | None = optional(None)
    prefill: str = optional("", max_length=MAX_TEXT)
    readout: str | None = optional(None)
    number: Quantity | None = optional(None)
    truth: dict[str, JsonValue] | None = optional(None)
    examples: tuple[Example, ...] = optional((), max_length=MAX_EXAMPLES)
    example_radius_deg: float = optional(RADIUS_DEG, ge=0, le=90)
    wordings: tuple["Question", ...] = optional((), max_length=MAX_WORDINGS)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.answers, self.bands, self.classes, self.number))) > 1:
            raise ValueError(
                "a question has one kind of answer; keep one of [answers], [bands] and [number]"
            )
        place = write_point(Point(0, 0), self.coordinates, self.compass)
        wanted = {f"{{{name}}}" for name in [*place, *["bands"] * bool(self._listing)]}
        try:
            used = {
                "{"
                + name
                + (f"!{conversion}" if conversion else "")
                + (f":{spec}" if spec else "")
                + "}"
                for _, name, spec, conversion in Formatter().parse(self.message)
                if name is not None
            }
        except ValueError as error:
            raise ValueError("the message has a lone brace; write {{ or }} for a brace") from error
        if unknown := sorted(used - wanted):
            raise ValueError(
                f"unknown placeholder {unknown[0]!r} in the message; "
                f"use {', '.join(sorted(wanted))}"
            )
        if missing := sorted(wanted - used):
            raise ValueError(f"the message lacks {' and '.join(missing)}; add it")
        for example in self.examples:
            say(example.answer, self.candidates)
        return self

    @model_validator(mode="after")
    def _check_wordings(self) -> Self:
        """Wordings can be combined only if they are one question, asked in different ways."""
        names: set[str] = set()
        texts: dict[str, str] = {}
        meanings: dict[Point, int] = {}
        for each in self.wordings:
            if not re.fullmatch(r"[^\W_][\w. -]*", each.name) or each.name == ALL:
                raise ValueError(
                    f"a wording is named {each.name!r}; use letters, digits and hyphens, and not "
                    f"{ALL!r}"
                )
            if each.name in names:
                raise ValueError(f"two wordings are both named {each.name!r}; rename one")
            names.add(each.name)
            text = each.model_dump_json(exclude={"name"})
            if (twin := texts.setdefault(text, each.name)) != each.name:
                raise ValueError(f"the wordings {twin!r} and {each.name!r} are the same; keep one")
            if each._subject != self._subject:
                raise ValueError(
                    f"the wording {each.name!r} has other classes, bands or unit than the first, "
                    "so the two cannot be combined; give it a task file of its own"
                )
            for point, meaning in each._meanings():
                if meanings.setdefault(point, meaning) != meaning:
                    raise ValueError(
                        f"the example at {format_place(**point._asdict())} means another answer in "
                        f"{each.name!r} than before; give a number or the name of a class"
                    )
        return self

    def _meanings(self) -> Iterator[tuple[Point, int]]:
        """Yield each example's place and the index of its candidate."""
        for i, texts in enumerate(self.candidates.alternatives if self.candidates else ()):
            yield from (
                (e.point, i) for e in self.examples if say(e.answer, self.candidates) in texts
            )

    @property
    def _subject(self) -> object:
        """What is asked, whatever the words."""
        labels = self.candidates and self.candidates.labels
        number = self.number and self.number.model_dump(exclude={"letters"})
        return self.task, labels, self.classes and self.classes.names, number

    @property
    def candidates(self) -> Candidates | None:
        if self.number:
            return self.number.candidates
        return self.answers or self.bands or self.classes

    @property
    def quantity(self) -> str:
        """The column of answers.csv that holds a numeric answer."""
        return ESTIMATE if self.number else HeightBands.derived

    @property
    def unit(self) -> str:
        """The unit of a numeric answer."""
        return (self.number.unit or "") if self.number else "m"

    @property
    def _listing(self) -> str:
        return self.candidates.listing if isinstance(self.candidates, Bands) else ""

    @property
    def readout_name(self) -> str:
        return self.readout or (self.candidates.readout if self.candidates else "number")

    @property
    def each_wording(self) -> tuple["Question", ...]:
        return self.wordings or (self,)

    def with_wordings(self, wordings: Sequence["Question"]) -> "Question":
        """This question, with these in place of `each_wording`."""
        if not self.wordings:
            return wordings[0]
        kept = {"name": self.name, "truth": self.truth, "wordings": tuple(wordings)}
        return wordings[0].model_copy(update=kept)

    def with_each(self, **values: Sequence[object]) -> "Question":
        """Set fields, each from a list with one value for each wording."""
        return self.with_wordings(
            [
                each.model_copy(update={name: listed[i] for name, listed in values.items()})
                for i, each in enumerate(self.each_wording)
            ]
        )

    def read_with(self, readout: str) -> "Question":
        """Set the readout. The default is left unnamed, so equal questions are stored alike."""
        if self.wordings:
            return self.with_wordings([each.read_with(readout) for each in self.wordings])
        usual = self.model_copy(update={"readout": None})
        return (
            usual if readout == usual.readout_name else self.model_copy(update={"readout": readout})
        )

    def without_prefill(self) -> "Question":
        """Replace the prefill with an instruction, for models that do not support one."""
        if self.wordings:
            return self.with_wordings([each.without_prefill() for each in self.wordings])
        plain = {"prefill": "", "message": self.message + _ANSWER_ONLY}
        return self.model_copy(update=plain) if self.prefill else self

    def message_at(self, point: Point) -> str:
        place = write_point(point, self.coordinates, self.compass)
        return self.message.format(**place, bands=self._listing)

    def characters_at(self, point: Point) -> int:
        """The length of all that is sent for a point: each wording's examples and message."""
        return sum(
            len("".join([each.message_at(point), *chain(*each.turns)]))
            for each in self.each_wording
        )

    @property
    def turns(self) -> list[tuple[str, str]]:
        """Each example's message and answer."""
        return [
            (self.message_at(example.point), say(example.answer, self.candidates))
            for example in self.examples
        ]

    def near_examples(self, *, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """Which points are left out of the score, since an example gives their answer away."""
        shown = {(each.examples, each.example_radius_deg) for each in self.each_wording}
        return np.any([near_examples(*some, lat=lat, lon=lon) for some in shown], axis=0)
