"""A question: its message, how coordinates are written in it, and the candidate answers."""

from functools import cached_property
from itertools import pairwise
from string import Formatter
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from landwater.base.settings import MAX_TEXT, Settings
from landwater.geo.grid import LAND_WATER, Point, format_deg

Word = Annotated[str, Field(pattern=r"\S", max_length=100)]

# What follows the number, and what stands before the compass letter.
_LETTERED = {"hemisphere": ("°", " "), "nsew": ("", " "), "deg": ("°", "")}


class Words(Settings):
    land: Word
    water: Word


class Bands(Settings):
    """`letters` name the bands from the lowest up."""

    edges_m: tuple[int, ...]
    letters: tuple[Word, ...] = Field(min_length=2, max_length=52)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.edges_m) != len(self.letters) + 1:
            raise ValueError("bands.edges_m needs exactly one more entry than bands.letters")
        if any(low >= high for low, high in pairwise(self.edges_m)):
            raise ValueError("bands.edges_m must rise; list the edges from the lowest")
        return self

    @cached_property
    def listing(self) -> str:
        bands = zip(self.letters, pairwise(self.edges_m), strict=True)
        return "\n".join(f"{letter}: {low} to {high}" for letter, (low, high) in bands)


class Question(Settings):
    """Land and water has `answers`. Elevation has `bands`, or else is answered by a number."""

    name: str = Field(pattern=r"\S", max_length=80)
    task: Literal["land-water", "moon", "mars", "mercury"] = "land-water"
    message: str = Field(max_length=MAX_TEXT)
    coordinates: Literal["hemisphere", "signed", "nsew", "deg"] = "hemisphere"
    compass: tuple[Word, Word, Word, Word] = ("N", "S", "E", "W")
    answers: Words | None = None
    bands: Bands | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.task == LAND_WATER and (self.bands or not self.answers):
            raise ValueError(
                "a land-water question needs [answers] with land and water, and no [bands]"
            )
        if self.task != LAND_WATER and self.answers:
            raise ValueError(f"a {self.task} question takes no [answers]; use [bands], or neither")
        wanted = {"{lat}", "{lon}", "{bands}"} if self.bands else {"{lat}", "{lon}"}
        try:
            found = {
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
        if unknown := sorted(found - wanted):
            raise ValueError(
                f"unknown placeholder {unknown[0]!r} in the message; "
                f"use {', '.join(sorted(wanted))}"
            )
        if missing := sorted(wanted - found):
            raise ValueError(f"the message lacks {' and '.join(missing)}; add it")
        return self

    @property
    def readout(self) -> str:
        return "words" if self.answers else "bands" if self.bands else "number"

    @property
    def candidates(self) -> tuple[str, ...]:
        """Land then water, or the bands from the lowest. Empty when a number is read."""
        if self.answers:
            return (self.answers.land, self.answers.water)
        return self.bands.letters if self.bands else ()

    def message_at(self, point: Point) -> str:
        north, south, east, west = self.compass
        return self.message.format(
            lat=self._write(point.lat, north, south),
            lon=self._write(point.lon, east, west),
            bands=self.bands.listing if self.bands else "",
        )

    def _write(self, degrees: float, positive: str, negative: str) -> str:
        if self.coordinates == "signed":
            return format_deg(degrees)
        unit, gap = _LETTERED[self.coordinates]
        letter = gap + (positive if degrees > 0 else negative) if degrees else ""
        return format_deg(abs(degrees)) + unit + letter
