"""Rewrite the generated parts of the docs, or with --check fail if one is out of date."""

import argparse
import io
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

from landwater.cli.app import app
from landwater.cli.app import main as landwater
from landwater.store.record import read_record

ROOT = Path(__file__).parents[1]
MARK = "<!-- Everything below is written by `make docs`. -->\n"


def printed(*arguments: str) -> str:
    with redirect_stdout(io.StringIO()) as text:
        if code := landwater(arguments):
            sys.exit(code)
    return text.getvalue()


def leaderboards(runs: list[str]) -> str:
    """One set for each step and stride, so that no run is scored on a coarser one's points."""
    grids = {run: read_record(Path(run)).grid for run in sorted(runs)}
    steps = {run: (grid.step_deg, grid.stride) for run, grid in grids.items()}
    groups = ([run for run in steps if steps[run] == step] for step in sorted({*steps.values()}))
    return "\n".join(printed("compare", *group, "--format", "markdown") for group in groups)


def cli_reference() -> str:
    names = [[c.name or c.callback.__name__] for c in app.registered_commands]
    names += [
        [group.name, c.name or c.callback.__name__]
        for group in app.registered_groups
        for c in group.typer_instance.registered_commands
    ]
    os.environ["COLUMNS"] = "80"
    return "\n".join(
        f"## {' '.join(name)}\n\n```text\n{printed(*name, '--help')}```\n" for name in names
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", help="the committed run folders")
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    parts = {
        "runs/README.md": leaderboards(options.runs),
        "docs/cli.md": cli_reference(),
    }
    for name, part in parts.items():
        before = (ROOT / name).read_text(encoding="utf-8")
        after = f"{before.partition(MARK)[0]}{MARK}\n{part}"
        if not options.check:
            (ROOT / name).write_text(after, encoding="utf-8")
        elif after != before:
            sys.exit(f"{name} has drifted from its source; run `make docs` and review the change")


if __name__ == "__main__":
    main()
