"""The CPU time of commands that ask no model, in this checkout and in another.

    git worktree add ../before 97e87b0   # The runs named below are those of this commit.
    python -m benchmarks.commands ../before

Both run in this interpreter's environment, in turn, on the other checkout's runs and configs.
An untimed first round compiles their bytecode into a temporary folder, as installing would.
The dry run counts tokens if SmolLM2-1.7B has been pulled, and otherwise estimates them.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from landwater.models.hub import models_folder

HERE = Path(__file__).parents[1]


def commands(data: Path) -> dict[str, tuple[list[str | Path], int]]:
    """Each command's arguments and exit code."""
    runs, sweep = data / "runs", data / "configs/results-maps.toml"
    return {
        "report": (["report", *sorted(runs.glob("*/"))], 0),
        "score": (["score", runs / "smollm2-135m-hemisphere", "--json"], 0),
        "score-moon": (["score", runs / "smollm2-135m-moon", "--json"], 0),
        "score-countries": (
            ["score", runs / "smollm2-1.7b-countries-hemisphere-18deg", "--json"],
            0,
        ),
        "dry-run": (["sweep", sweep, "--dry-run", "--json"], 0),
        "refusal": (["run", "--model", "no-such-model"], 2),
    }


def measure(
    checkout: Path, arguments: list[str | Path], code: int, bytecode: str
) -> tuple[float, str]:
    """The user and system seconds of one command with its child processes, and its output."""
    # Idle BLAS threads spin, which would count as work.
    env = os.environ | {"PYTHONPATH": str(checkout), "OPENBLAS_NUM_THREADS": "1"}
    env |= {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
    env["LANDWATER_MODELS"] = str(models_folder().resolve())
    command = [sys.executable, "-m", "landwater", *arguments]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            command, cwd=folder, env=env, capture_output=True, text=True, check=False
        )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != code:
        sys.exit(
            f"Error: {arguments[0]} exited with {done.returncode} in {checkout}: {done.stderr}"
        )
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def changed_keys(old: str, new: str) -> list[str]:
    """The keys of the other checkout's scores that have another value in this one's."""
    scores = json.loads(new)
    return [key for key, value in json.loads(old).items() if scores.get(key) != value]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("other", type=Path, help="The checkout to compare with.")
    parser.add_argument(
        "--only", nargs="+", choices=list(commands(HERE)), default=list(commands(HERE))
    )
    parser.add_argument("--rounds", type=int, default=3, help="The median of these is shown.")
    options = parser.parse_args()
    other = options.other.resolve()
    if not (other / "landwater/__main__.py").is_file():
        parser.error(f"{other} is not a checkout of landwater")
    print("| Command | Other, CPU s | This, CPU s | Ratio | Scores |\n" + "| --- " * 5 + "|")
    bytecode = tempfile.TemporaryDirectory()
    for name in options.only:
        arguments, code = commands(other)[name]
        _, *rounds = [
            [measure(checkout, arguments, code, bytecode.name) for checkout in (other, HERE)]
            for _ in range(1 + options.rounds)
        ]
        old, new = (statistics.median(pair[side][0] for pair in rounds) for side in (0, 1))
        scores = ""
        if arguments[0] == "score":
            changed = changed_keys(*(output for _, output in rounds[0]))
            scores = f"differ in {', '.join(changed)}" if changed else "identical"
        print(f"| {name} | {old:.2f} | {new:.2f} | {old / new:.1f} | {scores} |", flush=True)
    bytecode.cleanup()


if __name__ == "__main__":
    main()
