"""A leaderboard as the page's list of runs: baselines in their places, with bars to scale."""

from dataclasses import dataclass

from landwater.figures import tables
from landwater.scoring.leaderboard import Leaderboard


@dataclass(frozen=True)
class Entry:
    """`bar` is where the interval starts, the score lies and the interval ends, from 0 to 1."""

    name: str
    readout: str
    is_baseline: bool
    score: str
    interval: str
    bar: tuple[float, ...]


def entries(board: Leaderboard) -> list[Entry]:
    """Best first, by the task's first metric. A run that only equals a baseline comes after it."""
    metric, rows, runs = board.task.metrics[0], board.entries, len(board.scores["runs"])
    marks: list[tuple[float, ...]] = []
    for row in rows:
        value = row[metric.key]
        low, high = row["intervals"][metric.key] or (value, value)
        marks.append(() if value is None else (low, value, high))
    every = [mark for bar in marks for mark in bar]
    start = min(every, default=0)
    span = max(every, default=0) - start or 1

    def rank(i: int) -> tuple[float, ...]:
        return (0, -metric.sign * marks[i][1], i < runs) if marks[i] else (1, i)

    return [
        Entry(
            rows[i]["run"],
            tables.marked(rows[i], rows[i]["readout"]),
            i >= runs,
            metric.show(rows[i]),
            metric.interval(rows[i]),
            tuple((mark - start) / span for mark in marks[i]),
        )
        for i in sorted(range(len(rows)), key=rank)
    ]
