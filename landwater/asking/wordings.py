"""Ask several wordings at each point, each exactly as a run of that wording alone would."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from landwater.asking.base import Preview
from landwater.asking.inside import Answer
from landwater.asking.points import PointAsker, ThoughtsAt
from landwater.asking.thinking import Redrawn
from landwater.backends.base import Backend, Request
from landwater.geo.grid import Point
from landwater.readouts import readout_of
from landwater.readouts.base import Reply, Row
from landwater.store.record import Record
from landwater.store.thoughts import Thought


def point_asker(backend: Backend, record: Record) -> PointAsker:
    return (WordingsAsker if record.question.wordings else PointAsker)(backend, record)


class WordingsAsker(PointAsker):
    """All the wordings' requests go to the back end together, which shares their prefixes."""

    def __init__(self, backend: Backend, record: Record) -> None:
        wordings, self._samples = record.each_wording, record.samples or 1
        super().__init__(backend, wordings[0])
        self.record, self.readout = record, readout_of(record.question)
        self._askers = [
            PointAsker(backend, each, first_sample=i * self._samples)
            for i, each in enumerate(wordings)
        ]
        self.lanes = min(asker.lanes for asker in self._askers)
        self.points_at_once = min(asker.points_at_once for asker in self._askers)
        if record.think or self.readout.request == "text":  # These are asked a wording at a time.
            self.points_at_once = max(1, self.points_at_once // len(wordings))

    def requests_at(self, stored: ThoughtsAt | None, point: Point) -> list[Request[Answer]]:
        return [request for asker in self._askers for request in asker.requests_at(stored, point)]

    def rows(self, replies: Sequence[Sequence[Reply]]) -> list[Row]:
        return self.readout.rows(replies)

    def preview(self, points: Sequence[Point]) -> Iterator[Preview]:
        for asker in self._askers:
            name = asker.record.question.name
            yield from (replace(preview, wording=name) for preview in asker.preview(points))

    def is_intact(self, thought: Thought) -> bool:
        return self._askers[thought.sample // self._samples].is_intact(thought)

    def redraw(self, thoughts: Iterable[Thought]) -> Iterator[Redrawn]:
        thoughts = list(thoughts)
        for i, asker in enumerate(self._askers):
            yield from asker.redraw(t for t in thoughts if t.sample // self._samples == i)
