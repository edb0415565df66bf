"""A run's thoughts, cut to a size that a page can hold."""

import re
from typing import Any

import numpy as np

from landwater.figures.page.packing import millionths
from landwater.figures.style import shorten
from landwater.scoring.scored import ScoredRun
from landwater.store.record import THOUGHTS
from landwater.store.thoughts import read_thoughts

MAX_CHARACTERS = 30_000_000  # Of all the thoughts on a page.
_SHORTEST = 400  # A point shows fewer of its samples before it shows less of each than this.


def thinks(run: ScoredRun) -> bool:
    return bool(run.answers.record and run.answers.record.think)


def thought_data(run: ScoredRun, characters: int) -> dict[str, list[dict[str, Any]]]:
    """The thoughts at each place that was asked, with about `characters` for each place."""
    folder, record = run.answers.folder, run.answers.record
    if not (folder and record):
        return {}
    samples = record.thoughts_a_point or 1
    shown = max(1, min(samples, characters // _SHORTEST))
    limit = max(3, characters // shown)
    # The prompt may begin the thought for the model, in words after its last line break or marker.
    opening = re.split(r"[\n>\]]", record.prompt.text)[-1]
    by_place: dict[str, list[dict[str, Any]]] = {}
    for thought in read_thoughts(folder):
        if thought.sample < shown:
            text = (opening + thought.text).strip()
            about = [
                f"Thought {thought.sample + 1} of {samples:,}" if samples > 1 else "Thought",
                f"{thought.length:,} tokens",
                "stopped at the budget" * thought.cut,
                f"shortened here (see {THOUGHTS})" * (len(text) > limit),
            ]
            place = ",".join(map(str, millionths(np.array([thought.lat, thought.lon]))))
            by_place.setdefault(place, []).append(
                {"about": ", ".join(filter(None, about)), "text": shorten(text, limit)}
            )
    return by_place
