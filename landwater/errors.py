"""The one error family. A message is one line that names the cause and the fix."""

from collections.abc import Iterable


class LandwaterError(Exception):
    """A run or a check failed."""

    exit_code = 1
    retry_with: str | None = None  # Flags that get round it. The CLI prints the whole command.


class InputError(LandwaterError):
    """An argument or a file cannot be used as given."""

    exit_code = 2


class Caveat(str):
    """A note that must be shown wherever the scores are, since it limits what they mean."""


def require_choice(what: str, value: str, choices: Iterable[str]) -> None:
    known = list(choices)
    if value not in known:
        raise InputError(f"unknown {what} {value!r}; use one of: {', '.join(known)}")


def brief(reason: object, limit: int = 240) -> str:
    """Someone else's message, cut to fit inside one of ours."""
    text = " ".join(str(reason).split())
    return text if len(text) <= limit else text[: limit - 3] + "..."


def some(items: Iterable[object], most: int = 5) -> str:
    """The first few of a list, and how many more there are."""
    names = [str(item) for item in items]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
