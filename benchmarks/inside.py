"""The time that --layers and --experts add to a run, as a ratio to the same run without them.

The runs take turns in one process, and each is timed in CPU seconds, which other programs
disturb less than they do the clock.
"""

import argparse
import logging
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import landwater
from landwater.workflows import run as workflow

TARGET = 1.15


def seconds(model: str, **options: object) -> tuple[float, float]:
    """Those until the last answer is stored, and those of the whole run with its pictures."""
    marks, score_and_draw = [time.process_time()], workflow._score_and_draw

    def timed(*arguments: object) -> None:
        marks.append(time.process_time())
        score_and_draw(*arguments)

    with tempfile.TemporaryDirectory() as folder, patch.object(workflow, "_score_and_draw", timed):
        landwater.run(model, out=Path(folder, "run"), force=True, **options)
    return marks[1] - marks[0], time.process_time() - marks[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="granite-3.1-1b-a400m")
    parser.add_argument("--only", nargs="+", default=["layers", "experts"])
    parser.add_argument("--step", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    seconds(options.model, step=180, threads=options.threads)  # Imports, and hashes the weights.
    flags: dict[str, dict[str, bool]] = {"": {}} | {name: {name: True} for name in options.only}
    taken: dict[str, list[tuple[float, float]]] = {name: [] for name in flags}
    for _ in range(options.rounds):
        for name, flag in flags.items():
            same = {"step": options.step, "threads": options.threads}
            taken[name].append(seconds(options.model, **same, **flag))
    plain = taken.pop("")
    print(f"{options.model} at {options.step:g}°: {min(s for _, s in plain):.1f} CPU seconds")
    for name, rounds in taken.items():
        asking, whole = (
            statistics.median(own[i] / base[i] for own, base in zip(rounds, plain, strict=True))
            for i in (0, 1)
        )
        verdict = "under" if whole < TARGET else "OVER"
        print(f"--{name}: asking {asking:.3f}x, whole run {whole:.3f}x, {verdict} {TARGET}x")


if __name__ == "__main__":
    main()
