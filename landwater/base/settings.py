"""Validated settings that several layers share, and how they are read from TOML."""

import datetime
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter, ValidationError

from landwater.base.files import read_text
from landwater.errors import InputError, brief

MAX_TEXT = 20_000
MAX_LANES = 127  # llama.cpp allows 256 sequences; a lane may need a spare, and two are shared.
_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")

T = TypeVar("T")
_adapter: Any = cache(TypeAdapter)  # Making one builds its whole schema.


class Settings(BaseModel):
    """Frozen, and strict about unknown keys: a misspelt one must not be ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def of(cls, values: dict[str, Any], where: object = "") -> Self:
        """Validate, or raise a one-line InputError. A value of None means the default."""
        return validated(cls, values, cls.model_fields, where)


def optional(default: Any, **limits: Any) -> Any:
    """A key that is written only when it is in use."""
    return Field(default=default, exclude_if=lambda value: value == default, **limits)


def validated(kind: type[T], values: dict[str, Any], known: Iterable[str], where: object = "") -> T:
    try:
        given = {key: value for key, value in values.items() if value is not None}
        return _adapter(kind).validate_python(given)
    except ValidationError as error:
        first = min(error.errors(), key=lambda each: each["type"] not in _UNKNOWN_KEY)
        key = ".".join(map(str, first["loc"]))
        if first["type"] in _UNKNOWN_KEY:
            problem = f"unknown key {key!r}; remove it or check its spelling"
            if len(first["loc"]) == 1:
                problem += f" (known: {', '.join(known)})"
        elif first["type"] == "missing":
            problem = f"the key {key!r} is missing; add it"
        elif first["type"] == "value_error":
            problem = str(first["ctx"]["error"])
        else:
            problem = f"{key} is {brief(repr(first['input']), 40)}: {first['msg']}"
        raise InputError(f"{where}: {problem}" if where else problem) from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}; correct that line") from error


class PromptOptions(Settings):
    """How a message becomes a prompt. `template` is Jinja source that replaces the GGUF's."""

    completion: bool = False
    template: str | None = None
    variables: dict[str, JsonValue] = {}
    system: str | None = Field(default=None, max_length=MAX_TEXT)
    prefill: str = Field(default="", max_length=MAX_TEXT)
    date: datetime.date = datetime.date(2025, 1, 1)


class Sampling(Settings):
    """How the tokens of a thought or a reply are drawn. None leaves it to the back end."""

    temperature: float | None = Field(default=None, ge=0, le=100)
    top_p: float | None = Field(default=None, gt=0, le=1)
    top_k: int | None = Field(default=None, ge=0)

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class Compute(Settings):
    """How the answers are computed. Only `kernels` changes them."""

    engine: Literal["shared", "plain"] = "shared"
    kernels: Literal["own", "stock"] = "own"
    threads: int | None = Field(default=None, ge=1, le=512)
    lanes: int | None = Field(default=None, ge=1, le=MAX_LANES)
    numa: Literal["distribute", "isolate", "numactl"] | None = None
