"""thoughts.jsonl: what the model thought before it answered, one line a point and sample."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import Field, ValidationError

from landwater.base.settings import Settings
from landwater.errors import InputError
from landwater.store.record import THOUGHTS


class Thought(Settings):
    """`token_ids` are all that came between the prompt and the answer.

    The model wrote the first `length` of them, and the rest closed the thought.
    """

    lat: float
    lon: float
    sample: int = Field(ge=0)
    length: int = Field(ge=0)
    cut: bool  # Whether the budget ran out.
    mass: float | None  # The probability of an allowed answer after it. A vote has none.
    text: str
    token_ids: tuple[int, ...]


def read_thoughts(folder: Path) -> Iterator[Thought]:
    """One at a time, in file order. A run that did not think has none."""
    return (thought for _, thought in located_thoughts(folder / THOUGHTS))


def located_thoughts(path: Path) -> Iterator[tuple[int, Thought]]:
    """Each with its line's offset. A last line that a crash cut short is left out."""
    if not path.exists():
        return
    offset = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.endswith(b"\n") and line.strip():
                try:
                    yield offset, Thought.model_validate_json(line)
                except ValidationError as error:
                    raise InputError(
                        f"{path}, line {number}: this is not a thought; restore the file"
                    ) from error
            offset += len(line)
