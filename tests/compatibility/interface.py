"""The public interface as flat lists of facts, each of which a later release must keep.

`python -m tests.compatibility.interface MODEL.gguf` prints today's, to pin at a release.
"""

import inspect
import io
import json
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import typer

import landwater
from landwater.cli.app import app, main

FORMAT_1 = Path(__file__).with_name("format-1")


def signatures():
    for name in landwater.__all__:
        member = getattr(landwater, name)
        if inspect.isclass(member):
            yield f"{name}({member.__base__.__name__})"
            continue
        for place, p in enumerate(inspect.signature(member).parameters.values()):
            position = "*" if p.kind is p.KEYWORD_ONLY else place
            yield f"{name} {position} {p.name}" + (
                "" if p.default is p.empty else f"={p.default!r}"
            )


def flags(command=None, path="landwater"):
    command = command or typer.main.get_command(app)
    for p in command.params:
        default = None if p.default is None else str(p.default)
        for name in p.opts if p.opts[0].startswith("-") else [f"ARGUMENT*{p.nargs}"]:
            yield f"{path} {name}={default}"
    for name, own in getattr(command, "commands", {}).items():
        yield from flags(own, f"{path} {name}")


def key_paths(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from key_paths(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from key_paths(inner, f"{path}[]")


def json_keys(model, folder):
    land, reused, bands, number = (
        FORMAT_1 / n for n in ("land-water", "reused", "bands", "number")
    )
    sweep = folder / "sweep.toml"
    sweep.write_text(f"models = ['{model}']\ngrids = [{{step = 90}}]")
    commands = {
        "run": ["run", "--model", model, "--step", 90, "--out", folder / "run"],
        "prompt": ["prompt", "--model", model],
        "score land": ["score", reused],
        "score bands": ["score", bands],
        "score number": ["score", number],
        "quadrants land": ["quadrants", reused],
        "quadrants heights": ["quadrants", bands],
        "compare land": ["compare", land, reused],
        "compare heights": ["compare", number, FORMAT_1 / "samples"],
        "verify": ["verify", land],
        "sweep dry": ["sweep", sweep, "--dry-run", "--out", folder],
        "sweep": ["sweep", sweep, "--out", folder],
        "models list": ["models", "list"],
    }
    for name, command in commands.items():
        with redirect_stdout(io.StringIO()) as out:
            assert main([*map(str, command), "--json"]) == 0, name
        yield from key_paths(json.loads(out.getvalue()), name)
    yield from key_paths(json.loads((folder / "run/run.json").read_text()), "run.json")
    for run in (land, bands, number):
        dataset = landwater.open_run(run)
        yield from (f"open_run {run.name} {name}" for name in [*dataset.variables, *dataset.attrs])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        keys = dict.fromkeys(json_keys(sys.argv[1], Path(scratch)))
    facts = {"signatures": list(signatures()), "flags": list(flags()), "json_keys": list(keys)}
    print(json.dumps(facts, indent=0))
