"""The base class of a command's options, and how its fields become a function's keywords."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any, ClassVar, ParamSpec, Self, TypeVar, get_args

from landwater.errors import InputError

P = ParamSpec("P")
O = TypeVar("O")  # noqa: E741
R = TypeVar("R")


@dataclass(frozen=True)
class Flag:
    """How a field looks on the command line. `name` defaults to the field's."""

    help: str
    metavar: str | None = None
    name: str | None = None


@dataclass(frozen=True, kw_only=True)
class Options:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    @classmethod
    def of(cls, values: Mapping[str, Any], where: object = "") -> Self:
        """Validate, or raise a one-line InputError. A value of None means the default."""
        from landwater.base.settings import validated

        plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in values.items()}
        options = validated(cls, plain, [field.name for field in fields(cls)], where)
        object.__setattr__(options, "_named", frozenset(values))
        return options

    @property
    def given(self) -> dict[str, Any]:
        """The options that the user set, even to their default. None, False and {} set nothing."""
        named = getattr(self, "_named", ())
        return {
            field.name: value
            for field in fields(self)
            if (value := getattr(self, field.name)) is not None and value is not False
            if not (isinstance(value, Mapping) and len(value) == 0)
            if field.name in named or value != field.default
        }

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Raise if one of these options is given. `reason` says why it would do nothing."""
        if name := next((name for name in names if name in self.given), None):
            raise InputError(f"{self.flag(name)} {reason}; drop it")

    @classmethod
    def flag(cls, name: str) -> str:
        """What the command line calls a field."""
        notes = next(get_args(field.type) for field in fields(cls) if field.name == name)
        custom = next(note.name for note in notes if isinstance(note, Flag))
        return f"--{custom or name.replace('_', '-')}"

    def pick(self, *names: str, **renamed: str) -> dict[str, Any]:
        keys = dict(zip(names, names, strict=True)) | renamed
        return {key: getattr(self, name) for key, name in keys.items()}


def takes(kind: Callable[P, O]) -> Callable[[Callable[[O], R]], Callable[P, R]]:
    """Turn a function of one options object into a function of that object's fields.

    Type checkers and `help()` see each field, with its type and default.
    """
    signature = inspect.signature(kind)

    def decorate(function: Callable[[O], R]) -> Callable[P, R]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            return function(kind.of(signature.bind(*args, **kwargs).arguments))  # type: ignore[attr-defined]

        bare = [
            p.replace(annotation=getattr(p.annotation, "__origin__", p.annotation))
            for p in signature.parameters.values()
        ]
        call.__signature__ = inspect.signature(function).replace(parameters=bare)  # type: ignore[attr-defined]
        return call

    return decorate
