"""Makes a function's keywords from the fields of an options class."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
O = TypeVar("O")  # noqa: E741
R = TypeVar("R")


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
