"""Show a run while it goes on: its pace, its score so far and its map.

A thread of its own does this, so that decoding never waits for a terminal or a picture.
"""

import logging
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from landwater.asking.base import Batch
from landwater.errors import LandwaterError
from landwater.figures import maps
from landwater.figures.draft import Draft
from landwater.geo.order import FIRST_STAGE_POINTS
from landwater.scoring.bootstrap import summarise
from landwater.scoring.scored import ScoredRun
from landwater.store.draft import write_draft
from landwater.store.folder import RunFolder
from landwater.store.record import MAP, Record

log = logging.getLogger(__name__)

DRAWING_SHARE = 0.016  # Of the time asking.
_MAP_WITHIN_POINTS = 700  # A run of more points shows a whole map as soon as it has one.
_TICK_S, _PICTURE_S = 0.1, 0.15
_TERMINAL_EVERY_S, _LINE_EVERY_S = 2, 15
_MOST_COLUMNS, _TEXT_LINES = 90, 7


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


def _score_lines(run: ScoredRun) -> list[str]:
    scores, lines = summarise(run.statistics), []
    for metric in run.task.metrics[:2]:
        ends = metric.interval(scores)
        score = f"{metric.label(run.weighting)}: {metric.show(scores)}"
        lines.append(score + f" (95% interval {ends})" * bool(ends))
    return lines + ["These points are not spread evenly"] * run.answers.is_uneven


class Progress:
    """A context around asking. `score` scores the rows that the folder holds when it is called."""

    def __init__(self, folder: RunFolder, pace: Pace, score: Callable[[], ScoredRun]) -> None:
        self._folder, self._pace, self._score = folder, pace, score
        self.done = len(folder.points) - len(folder.missing)
        self.drawing_s = 0.0  # The processor time that pictures and text have taken.
        self._tried, self._drawn = 0, 0
        self._first_s, self._next_s = 0.0, _PICTURE_S  # What those pictures cost.
        self._draft: Draft | None = None
        self._scores: list[str] = []
        self._map: list[RenderableType] = []
        console = Console(stderr=True, force_jupyter=False)
        on_screen = sys.stderr.isatty() and console.is_interactive
        self._live = (
            Live(console=console, auto_refresh=False, redirect_stdout=False) if on_screen else None
        )
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="progress", daemon=True)

    def __enter__(self) -> Self:
        self._started = time.monotonic()
        if self._live:
            self._live.start()
            self._show()
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._ended.set()
        stopped = isinstance(error, KeyboardInterrupt | LandwaterError) and self.done > 0
        try:
            self._thread.join()
            if stopped or (self._live and not error):
                self._draw(save=stopped)
            else:
                self._scores = []  # They are of fewer points than the run now has.
            if not error or (stopped and self._live):
                self._show()
        finally:
            if self._live:
                self._live.stop()
        if stopped and self._drawn:
            scores = "".join(f"{line}. " for line in self._scores if not self._live)
            path = self._folder.path
            log.info("Stopped at %s. %sThe picture is %s", self._count(), scores, path / MAP)

    def _watch(self) -> None:
        every_s, shown_s = _TERMINAL_EVERY_S if self._live else _LINE_EVERY_S, 0.0
        while not self._ended.wait(_TICK_S):
            elapsed_s, before = time.monotonic() - self._started, time.thread_time()
            if draws := self._picture_is_due(elapsed_s):
                first, self._tried = not self._tried, self.done
                self._draw(save=True)
                if first:
                    self._first_s = time.thread_time() - before
                else:
                    self._next_s = time.thread_time() - before
            if (draws and (first or self._live)) or elapsed_s >= shown_s + every_s:
                self._show()
                shown_s = elapsed_s
            self.drawing_s += time.thread_time() - before

    def _picture_is_due(self, elapsed_s: float) -> bool:
        size = len(self._folder.points)
        if self.done == self._tried:
            return False
        if self._tried < FIRST_STAGE_POINTS <= self.done and size > _MAP_WITHIN_POINTS:
            return True
        # The first picture also loads libraries and the truth, so the whole run shares its cost.
        spent_s = self.drawing_s - self._first_s * (1 - self.done / size)
        return spent_s + self._next_s <= DRAWING_SHARE * elapsed_s

    def _draw(self, *, save: bool) -> None:
        """Score and draw the answers so far. Nothing is drawn while none of them is readable."""
        with suppress(LandwaterError, OSError):  # The run itself reports a full disk.
            done, run = self.done, self._score()
            self._draft = self._draft or Draft(maps.window([run], self._folder.points))
            self._scores, self._drawn = _score_lines(run), done
            if self._live and (console := self._live.console).color_system:
                columns, lines = min(console.width, _MOST_COLUMNS), console.height - _TEXT_LINES
                if lines > 0 and not console.no_color and not console.options.ascii_only:
                    title, blocks = self._draft.blocks(run, columns=columns, lines=lines)
                    self._map = [Text(f"{title}, from {len(run):,} points"), blocks]
            if save:
                status = [f"Partial run: {len(run):,} of {len(self._folder.points):,} points"]
                picture = self._draft.picture(run, status + self._scores)
                write_draft(self._folder.path / MAP, picture)

    def _count(self) -> str:
        size = len(self._folder.points)
        return f"{self.done:,} of {size:,} points ({100 * self.done // size}%)"

    def _show(self) -> None:
        pace, line, left = self._pace, self._count(), len(self._folder.points) - self.done
        if left and pace.rate:
            line += f", {pace.rate:,.{0 if pace.rate >= 10 else 2}f} points/s"
            line += f", about {format_duration(left / pace.rate)} left"
        elif not left:
            line += f" in {format_duration(pace.seconds)}"
        with suppress(OSError):
            if self._live:
                lines = map(Text, [*self._scores, line])
                self._live.update(Group(*self._map, *lines), refresh=True)
            else:
                at = f". At {self._drawn:,} points: " * bool(self._scores)
                print(line + at + "; ".join(self._scores), file=sys.stderr, flush=True)
