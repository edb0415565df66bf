"""The `[number]` table of a task file: a quantity, and how its value is asked for."""

from functools import cached_property
from string import ascii_uppercase
from typing import Self

from pydantic import StrictInt, field_validator, model_validator

from landwater.base.settings import Settings, optional
from landwater.geo.worlds import EARTH, RADIUS_M
from landwater.questions.candidates import Bands, Rating, Word

MAX_RATING = 100


class Quantity(Settings):
    """With `edges` the model picks a band, with `scale` a rating, and else it writes a number.

    `range` holds the lowest and highest value that the truth can have.
    """

    unit: str | None = optional(None, max_length=40)
    name: str = optional("Number", pattern=r"\S", max_length=40)
    world: str = optional(EARTH)
    range: tuple[float, float] | None = optional(None)
    edges: tuple[float, ...] | None = optional(None)
    letters: tuple[Word, ...] | None = optional(None)
    scale: tuple[StrictInt, StrictInt] | None = optional(None)

    @field_validator("scale", mode="before")
    @classmethod
    def _ends_of_scale(cls, scale: object) -> tuple[int, int]:
        """Accept the two ends, or every step from one to the other."""
        steps = list(scale) if isinstance(scale, list | tuple) else []
        if len(steps) >= 2 and all(step in range(MAX_RATING + 1) for step in steps):
            low, high = int(steps[0]), int(steps[-1])
            if low < high and steps in ([low, high], list(range(low, high + 1))):
                return low, high
        raise ValueError(
            "scale in [number] must be the lowest and highest rating, as whole numbers from 0 to "
            f"{MAX_RATING}; write it as scale = [0, 9]"
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.unit is None and not self.scale:
            raise ValueError('[number] has no unit; add one, or unit = "" for a pure number')
        if not f"{self.name}{self.unit}".isprintable():
            raise ValueError("name and unit in [number] must each be one line of text")
        if self.world not in RADIUS_M:
            raise ValueError(f"unknown world {self.world!r}; use one of: {', '.join(RADIUS_M)}")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range in [number] must rise; write it as [lowest, highest]")
        if self.edges is None:
            if self.letters:
                raise ValueError("letters in [number] name bands; add edges, or remove letters")
        elif self.scale:
            raise ValueError("[number] has edges for bands and scale for a rating; keep one")
        elif not 3 <= len(self.edges) <= len(ascii_uppercase) + 1:
            raise ValueError("edges in [number] must make 2 to 26 bands; list 3 to 27 numbers")
        else:
            Bands.check(self.edges, self._letters, "number.edges")
        return self

    @property
    def _letters(self) -> tuple[str, ...]:
        return self.letters or tuple(ascii_uppercase[: len(self.edges or ()) - 1])

    @cached_property
    def candidates(self) -> Bands | Rating | None:
        if self.scale:
            return Rating(low=self.scale[0], high=self.scale[1])
        return Bands.of({"edges": self.edges, "letters": self._letters}) if self.edges else None
