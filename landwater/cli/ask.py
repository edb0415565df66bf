"""Commands that ask a model: run, prompt and sweep."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from landwater.cli import options as o
from landwater.cli.options import option
from landwater.errors import InputError, LandwaterError


def _variables(pairs: list[str] | None) -> dict[str, Any] | None:
    found = {}
    for pair in pairs or []:
        name, equals, text = pair.partition("=")
        if not (equals and name.strip().isidentifier()):
            raise InputError(
                f"--template-var {pair!r} is not NAME=VALUE; try enable_thinking=false"
            )
        # As text, Python's `False` would be true in a template.
        spelt = {"true": "true", "false": "false", "none": "null"}.get(text.strip().lower(), text)
        try:
            found[name.strip()] = json.loads(spelt)
        except ValueError:
            found[name.strip()] = text
    return found or None


def _request_options(given: dict[str, Any], *own: str) -> dict[str, Any]:
    """A command's arguments, less those that are the command's `own`."""
    options = {name: value for name, value in given.items() if name not in own}
    return options | {"template_vars": _variables(given["template_vars"])}


def run(
    model: o.Model,
    task: o.Task = "land-water",
    phrasing: o.Phrasing = None,
    readout: o.Readout = None,
    samples: Annotated[
        int | None, option("For number: average N samples. Default: one greedy answer.", "N")
    ] = None,
    step: Annotated[float, option("Grid spacing in degrees. It must divide 180.", "DEG")] = 2,
    stride: o.Stride = 1,
    points: Annotated[int | None, option("Ask a random sample of N grid points.", "N")] = None,
    seed: Annotated[int, option("Seeds --points and --samples.", "N")] = 0,
    truth: o.Truth = None,
    out: Annotated[
        Path | None, option("The run folder. Default: a name under runs/.", "DIR")
    ] = None,
    reuse: Annotated[
        Path | None, option("Take the points that this run already has.", "RUN")
    ] = None,
    force: o.Force = False,
    engine: Annotated[str, option("shared, or plain to ask each prompt alone.", "NAME")] = "shared",
    threads: o.Threads = None,
    lanes: o.Lanes = None,
    numa: o.Numa = None,
    scheduler: o.Scheduler = None,
    completion: o.Completion = False,
    template: o.Template = None,
    template_vars: o.TemplateVars = None,
    system: o.System = None,
    prefill: o.Prefill = None,
    date: o.Date = None,
    as_json: o.Json = False,
) -> None:
    """Ask a model at each point; store, score and draw. Repeat it to resume.

    \b
    landwater run --model qwen3.5-9b --step 10
    landwater run --model my.gguf --task moon --truth builtin --step 10
    """
    options = _request_options(locals(), "as_json")
    from landwater.cli import output
    from landwater.figures import sheets
    from landwater.store.record import MAP, SCORES, read_json
    from landwater.workflows.request import Request

    request = Request.of_options(options)
    from landwater.workflows.asking import Slot
    from landwater.workflows.run import carry_out

    folder = carry_out(request, Slot())
    scores = read_json(folder / SCORES)
    if as_json:
        output.print_json(scores)
    else:
        output.print_sheets([sheets.card(str(folder), scores)])
    print(f"\nThe picture is {folder / MAP}", file=sys.stderr if as_json else sys.stdout)


def prompt(
    model: o.Model,
    task: o.Task = "land-water",
    phrasing: o.Phrasing = None,
    readout: o.Readout = None,
    lat: Annotated[float, option("Latitude, north positive.", "DEG")] = 41,
    lon: Annotated[float, option("Longitude, east positive.", "DEG")] = -73,
    threads: o.Threads = None,
    completion: o.Completion = False,
    template: o.Template = None,
    template_vars: o.TemplateVars = None,
    system: o.System = None,
    prefill: o.Prefill = None,
    date: o.Date = None,
    as_json: o.Json = False,
) -> None:
    """Show one rendered prompt, its tokens and the likeliest answers.

    \b
    landwater prompt --model smollm2-135m --lat -33 --lon 151
    """
    options = _request_options(locals(), "lat", "lon", "as_json")
    from landwater.cli import output
    from landwater.figures.sheets import Sheet
    from landwater.geo.grid import Point
    from landwater.workflows import preview
    from landwater.workflows.request import Request

    look, pieces = preview.look_at(Request.of_options(options), Point(lat=lat, lon=lon), 10)
    shown, warning = look.prompt, preview.concern([look])
    answers = list(zip(shown.answer_pieces, shown.answer_tokens, look.answers, strict=True))
    if as_json:
        output.print_json(
            {
                "text": shown.text,
                "tokens": shown.tokens,
                "pieces": pieces,
                "answers": [{"piece": a, "token": t, "p": p} for a, t, p in answers],
                "answer_mass": look.mass,
                "likeliest": [{"piece": piece, "p": p} for piece, p in look.likeliest],
                "warning": warning,
            }
        )
        return
    print(f"{shown.text}█\n\n{len(pieces)} tokens:")
    print(
        *(f"{piece!r}:{token}" for piece, token in zip(pieces, shown.tokens, strict=True)),
        end="\n\n",
    )
    rows = [[repr(piece), str(token), f"{p:.2%}"] for piece, token, p in answers]
    likeliest = [[repr(piece), f"{p:.2%}"] for piece, p in look.likeliest]
    note = (
        f"Warning: {warning}."
        if warning
        else f"Allowed answers hold {look.mass:.1%} of the probability."
    )
    allowed = [Sheet([], [["Answer", "Token", "Probability"], *rows])] if rows else []
    output.print_sheets([*allowed, Sheet([], [["Likeliest", "Probability"], *likeliest], [note])])


def sweep(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.toml", help="See configs/.")],
    out: Annotated[Path, option("The folder that the run folders go in.", "DIR")] = Path("runs"),
    dry_run: Annotated[
        bool, option("Only print points, tokens and downloads.", None, "--dry-run")
    ] = False,
    truth: o.Truth = None,
    force: o.Force = False,
    threads: o.Threads = None,
    lanes: o.Lanes = None,
    numa: o.Numa = None,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Run every combination in a TOML file, skipping finished runs, then rank them.

    \b
    landwater sweep configs/sweep-sizes.toml --dry-run
    """
    options: dict[str, Any] = {"truth": truth, "force": force, "scheduler": scheduler}
    options |= {"threads": threads, "lanes": lanes, "numa": numa}
    from landwater.cli import output
    from landwater.figures import sheets
    from landwater.scoring import leaderboard
    from landwater.scoring.case import Rules
    from landwater.workflows import judge
    from landwater.workflows import sweep as sweeps

    requests = sweeps.read_sweep(config, options)
    if dry_run:
        _print_forecast(list(sweeps.forecast(requests, out)), as_json)
        return
    finished, failures = sweeps.sweep(requests, out)
    # Runs on different grids may share no point, so each grid has its own table.
    cases = judge.open_cases(finished, Rules())
    grids = dict.fromkeys(case.answers.lattice for case in cases)
    boards = [
        board
        for grid in grids
        for board in leaderboard.leaderboards([c for c in cases if c.answers.lattice == grid])
    ]
    if as_json:
        output.print_json(boards)
    else:
        output.print_sheets(map(sheets.leaderboard, boards), left=2)
    if failures:
        raise LandwaterError(
            f"{len(failures)} of {len(requests)} runs failed, and the same command retries them; "
            f"the first was {failures[0]}"
        )


def _print_forecast(runs: list[dict[str, Any]], as_json: bool) -> None:
    from landwater.cli import output
    from landwater.figures.sheets import Sheet
    from landwater.models.catalog import format_size

    def row(name: str, some: list[dict[str, Any]]) -> list[str]:
        points, tokens = (sum(run[key] for run in some) for key in ("points", "prompt_tokens"))
        sizes = [run["download_bytes"] for run in some]
        known = sum(filter(None, sizes))
        download = [format_size(known)] * bool(known) + [format_size(None)] * (None in sizes)
        about = "~" * any(run["estimated"] for run in some)
        return [name, f"{points:,}", f"{about}{tokens:,}", " + ".join(download)]

    possible = [run for run in runs if "error" not in run]
    if as_json:
        output.print_json(runs)
    else:
        rows = [["Run", "Points to ask", "Prompt tokens", "Download"]]
        rows += [*(row(run["run"], [run]) for run in possible), row("Total", possible)]
        estimated = any(run["estimated"] for run in possible)
        notes = ["~ is an estimate from the text, since that model is not here yet."] * estimated
        output.print_sheets([Sheet([], rows, notes)])
    if errors := [run["error"] for run in runs if "error" in run]:
        raise InputError("; ".join(dict.fromkeys(errors)))
