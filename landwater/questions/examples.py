"""Few-shot examples: places whose answers a prompt shows before it asks."""

import re
from collections.abc import Sequence

import numpy as np
from pydantic import Field, StrictStr

from landwater.base.settings import Settings
from landwater.errors import some
from landwater.geo.grid import Point
from landwater.questions.candidates import Bands, Candidates, Rating
from landwater.questions.words import folded

RADIUS_DEG = 5.0


class Example(Settings):
    """`answer` is what the model is shown to have said."""

    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    answer: StrictStr | float

    @property
    def point(self) -> Point:
        return Point(self.lat, self.lon)


def say(answer: str | float, candidates: Candidates | None) -> str:
    """Put a number, an answer or a class's name in a wording's words, or raise ValueError."""
    if not isinstance(answer, str):
        if isinstance(candidates, Bands):
            return candidates.letters[candidates.band_of(answer)]
        answer = np.format_float_positional(answer + 0.0, trim="-")
    if candidates is None:
        if not re.fullmatch(r"[-+]?[\d,]+(\.\d+)?", answer):
            raise ValueError(f"an example's answer is {answer!r}; give a number")
        return answer
    if answer in candidates.all_texts:
        return answer
    labels = [] if isinstance(candidates, Bands | Rating) else list(map(folded, candidates.labels))
    if folded(answer) in labels:
        return name_class(candidates, labels.index(folded(answer)), answer)
    allowed = some(list(map(repr, candidates.all_texts)), 12)
    raise ValueError(f"an example's answer is {answer!r}; use one of the answers: {allowed}")


def name_class(candidates: Candidates, index: int, name: str) -> str:
    """What to say for a candidate at a place called `name`. Raises ValueError if unclear."""
    texts = candidates.alternatives[index]
    if len(set(map(folded, texts))) == 1:
        return texts[0]
    if fitting := [text for text in texts if folded(text) == folded(name)]:
        return fitting[0]
    raise ValueError(
        f"the answer {candidates.labels[index]!r} has several names, and an example needs the "
        f"right one; list the examples in a task file, with answers such as {texts[0]!r}"
    )


def near_examples(
    examples: Sequence[Example], radius_deg: float, *, lat: np.ndarray, lon: np.ndarray
) -> np.ndarray:
    """Whether each point is within `radius_deg` of arc from an example."""
    near = np.zeros(len(lat), bool)
    north, limit = np.radians(lat), np.sin(np.radians(radius_deg + 1e-7) / 2) ** 2
    for example in examples:  # The haversine formula.
        across = np.cos(north) * np.cos(np.radians(example.lat))
        across *= np.sin(np.radians(lon - example.lon) / 2) ** 2
        near |= np.sin(np.radians(lat - example.lat) / 2) ** 2 + across <= limit
    return near
