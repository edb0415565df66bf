"""Makes a command's flags from the fields of an options class."""

import inspect
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from typer import Argument, Context, Option

from landwater.base.keywords import Flag, Options
from landwater.base.options import OVERWRITE
from landwater.errors import InputError

Command = Callable[..., None]


def option(text: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar)


_RUN = "A run folder, or an answers file."
Run = Annotated[Path, Argument(metavar="RUN", help=_RUN)]
Runs = Annotated[list[Path], Argument(metavar="RUN", help=_RUN)]
Json = Annotated[bool, option("Print JSON.", None, "--json")]
Overwrite = Annotated[bool, option(OVERWRITE, None, "--overwrite")]


def flags(
    kind: type[Options], *, only: Collection[str] = (), without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """The command's argument `options` becomes a flag for each chosen field of `kind`.

    It is given a `kind`, or with `only` a dict of the flags that were on the command line.
    """
    chosen = [f for f in fields(kind) if f.name in (only or [f.name]) and f.name not in without]
    chosen.sort(key=lambda field: field.kw_only is True)  # The model is listed first.

    def decorate(command: Command) -> Command:
        def call(context: Context, **given: Any) -> None:
            values = {f.name: _parsed(f, given.pop(f.name)) for f in chosen}
            values = {name: value for name, value in values.items() if was_typed(context, name)}
            command(options=values if only else kind.of(values), **given)

        parameters = [
            inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=Context)
        ]
        parameters += [
            each.replace(kind=each.KEYWORD_ONLY)
            for declared in inspect.signature(command).parameters.values()
            for each in (
                [_parameter(kind, f) for f in chosen] if declared.name == "options" else [declared]
            )
        ]
        call.__name__, call.__doc__ = command.__name__, command.__doc__
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return call

    return decorate


def was_typed(context: Context, name: str) -> bool:
    """Whether an option was on the command line, even with its default value."""
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _flag(field: Field[Any]) -> tuple[Flag, list[Any]]:
    """The field's flag, and the types that it may have."""
    declared, *notes = get_args(field.type)
    types = [get_origin(each) or each for each in (declared, *get_args(declared))]
    return next(note for note in notes if isinstance(note, Flag)), types


def _parameter(kind: type[Options], field: Field[Any]) -> inspect.Parameter:
    flag, types = _flag(field)
    typed: Any = next((each for each in (bool, int, float) if each in types), str)
    typed = list[str] if {Mapping, Sequence, list} & set(types) else typed
    name = kind.flag(field.name)
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if field.default is MISSING else field.default,
        annotation=Annotated[typed | None, option(flag.help, flag.metavar, name)],
    )


def _parsed(field: Field[Any], value: Any) -> Any:
    flag, types = _flag(field)
    return dict(_pair(flag, text) for text in value) if value and Mapping in types else value


def _pair(flag: Flag, pair: str) -> tuple[str, Any]:
    name, equals, text = pair.partition("=")
    if not (equals and name.strip().isidentifier()):
        raise InputError(f"--{flag.name} {pair!r} is not NAME=VALUE; try enable_thinking=false")
    # As text, Python's `False` would be true in a template.
    spelt = {"true": "true", "false": "false", "none": "null"}.get(text.strip().lower(), text)
    try:
        return name.strip(), json.loads(spelt)
    except ValueError:
        return name.strip(), text
