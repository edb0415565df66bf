"""How fast points are being answered, and how long the rest will take."""

from collections import Counter

from landwater.asking.base import Batch
from landwater.store.record import Record


class Pace:
    """Points a second, leaving out the batches that also paid for starting or checking a block.

    At first much of the work done is still in the lanes, or on a cluster's other workers. So there
    is no `rate` until one worker has reported twice and has filled its lanes twice.
    """

    def __init__(self, record: Record, started: float) -> None:
        self._started, self._thoughts_a_point = started, record.thoughts_a_point or 1
        self.seconds = 0.0
        self.rate: float | None = None
        self._overhead_s = 0.0
        self._done: Counter[str] = Counter()
        self._rates: dict[str, float] = {}

    def add(self, batch: Batch, now: float) -> float:
        """Count a batch, and return the seconds since the one before."""
        seconds, self.seconds = now - self._started - self.seconds, now - self._started
        if batch.has_overhead:
            self._overhead_s += seconds
            return seconds
        worker, again = batch.address, batch.address in self._done
        self._done[worker] += len(batch.rows)
        if (steady_s := self.seconds - self._overhead_s) > 0:
            self._rates[worker] = self._done[worker] / steady_s
        filled = self._done[worker] * self._thoughts_a_point >= 2 * batch.worker.lanes
        if self.rate or (again and filled):
            self.rate = sum(self._rates.values()) or None
        return seconds


def format_duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} second" + "s" * (round(seconds) != 1)
