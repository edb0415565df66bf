"""Tokens of thought a second in many lanes against one, and peak memory against the points.

The time is all of the asking: prompts, closings, sampling and reading the answers too.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.scale import ASKING, measure
from landwater.asking.points import PointAsker
from landwater.base.options import RunOptions
from landwater.geo.points import Points
from landwater.store.record import THOUGHTS, TruthUsed
from landwater.store.thoughts import Thought
from landwater.workflows.spec import RunSpec
from tests.support.tiny import write_tiny

TARGET = 5


def think(options: RunOptions, count: int) -> tuple[float, set[Thought]]:
    """Tokens a second at the first `count` points of a row, and the thoughts."""
    request = RunSpec(options)
    record = request.asker.prepare(request.grid, TruthUsed(source="builtin", name="none"))
    asker = PointAsker(request.asker.backend, record)
    index = 24 * 180 + np.arange(count)
    points = Points.of_grid(record.grid).at(index)
    list(asker.preview(points[:1]))  # To warm up.
    started = time.perf_counter()
    batches = list(asker.ask(index, points, options.engine))
    thoughts = {thought for batch in batches for thought in batch.thoughts}
    return sum(thought.length for thought in thoughts) / (time.perf_counter() - started), thoughts


def speed(given: argparse.Namespace) -> None:
    def at(lanes: int, count: int) -> tuple[float, set[Thought]]:
        options = RunOptions(given.model, think=given.think, threads=given.threads, lanes=lanes)
        return think(options, count)

    (one, alone), (many, together) = at(1, 6), at(given.lanes, 4 * given.lanes)
    if not alone <= together:
        sys.exit("Error: the thoughts depend on the number of lanes")
    lengths = [thought.length for thought in together]
    print(f"{given.model}: thoughts of {min(lengths)} to {max(lengths)} tokens\n")
    print("| Lanes | Tokens of thought a second | Against one lane |\n| --- | --- | --- |")
    print(f"| 1 | {one:,.0f} | |\n| {given.lanes} | {many:,.0f} | {many / one:.1f}× |\n")
    print(f"The target of {TARGET}× is {'met' if many >= TARGET * one else 'MISSED'}.")


def memory(given: argparse.Namespace) -> None:
    """On a tiny model, so that what shows is landwater's own memory."""
    print("| Run, until the last answer | Seconds | Peak MB |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as name:
        os.environ["LANDWATER_CACHE"] = name
        model = write_tiny(Path(name, "tiny.gguf"))
        ask = ["run", "--model", model, "--force", "--threads", 1, "--think", given.think]
        for step in given.memory:
            run, points = Path(name, str(step)), round(360 * 180 / step**2)
            measure(f"{points:,} points", ASKING, *ask, "--step", step, "--out", run)
        print(f"\nThe last {THOUGHTS} is {(run / THOUGHTS).stat().st_size / 1e6:.1f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--think", type=int, default=64)
    parser.add_argument("--lanes", type=int, default=32)
    parser.add_argument("--threads", type=int)
    parser.add_argument(
        "--memory",
        type=float,
        nargs="+",
        metavar="STEP",
        help="measure memory on these grids instead",
    )
    given = parser.parse_args()
    (memory if given.memory else speed)(given)


if __name__ == "__main__":
    main()
