"""A question: its message, how coordinates are written in it, and the candidate answers.

It is plain data, and all of a task that a back end ever sees.
"""

from string import Formatter
from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from landwater.base.settings import MAX_TEXT, Settings, optional
from landwater.geo.grid import Point, format_deg
from landwater.questions.candidates import (
    ESTIMATE,
    Bands,
    Candidates,
    Classes,
    HeightBands,
    Word,
    Words,
)
from landwater.questions.numbers import Quantity

# What follows the number, and what stands before the compass letter.
_LETTERED = {"hemisphere": ("°", " "), "nsew": ("", " "), "deg": ("°", "")}
_ANSWER_ONLY = " Say only the answer. Do not say anything else."


class Question(Settings):
    """At most one of `answers`, `bands`, `classes` and `number` says what may be answered.

    With none, a height is written out. The reply begins with `prefill`. `truth` holds the task's
    settings for reading its truth.
    """

    name: str = Field(pattern=r"\S", max_length=80)
    task: str = "land-water"
    message: str = Field(max_length=MAX_TEXT)
    coordinates: Literal["hemisphere", "signed", "nsew", "deg"] = "hemisphere"
    compass: tuple[Word, Word, Word, Word] = ("N", "S", "E", "W")
    answers: Words | None = None
    bands: HeightBands | None = None
    classes: Classes | None = optional(None)
    prefill: str = optional("", max_length=MAX_TEXT)
    readout: str | None = optional(None)
    number: Quantity | None = optional(None)
    truth: dict[str, JsonValue] | None = optional(None)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.answers, self.bands, self.classes, self.number))) > 1:
            raise ValueError(
                "a question has one kind of answer; keep one of [answers], [bands] and [number]"
            )
        wanted = {"{lat}", "{lon}", "{bands}"} if self._listing else {"{lat}", "{lon}"}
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
        return self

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

    def read_with(self, readout: str) -> Self:
        """Set the readout. The default is left unnamed, so equal questions are stored alike."""
        usual = self.model_copy(update={"readout": None})
        return (
            usual if readout == usual.readout_name else self.model_copy(update={"readout": readout})
        )

    def without_prefill(self) -> Self:
        """Replace the prefill with an instruction, for models that do not support one."""
        plain = {"prefill": "", "message": self.message + _ANSWER_ONLY}
        return self.model_copy(update=plain) if self.prefill else self

    def message_at(self, point: Point) -> str:
        north, south, east, west = self.compass
        return self.message.format(
            lat=self._write(point.lat, north, south),
            lon=self._write(point.lon, east, west),
            bands=self._listing,
        )

    def _write(self, degrees: float, positive: str, negative: str) -> str:
        if self.coordinates == "signed":
            return format_deg(degrees)
        unit, gap = _LETTERED[self.coordinates]
        letter = gap + (positive if degrees > 0 else negative) if degrees else ""
        return format_deg(abs(degrees)) + unit + letter
