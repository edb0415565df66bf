"""Commands that ask a model: run, prompt, sweep and probe."""

import sys
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any

import typer

from landwater.base.options import PathLike, ProbeOptions, RunOptions, ScoreOptions
from landwater.cli import output
from landwater.cli.options import Json, flags, option
from landwater.errors import InputError, LandwaterError
from landwater.scoring.metrics import Table

_POINTS = ("step", "stride", "points", "region", "at", "jitter")
_WHOLE_RUN = ("truth", "out", "reuse", "force", "lanes", "scheduler", "batch", "concurrency")
_SWEPT = (
    "truth",
    "force",
    "kernels",
    "threads",
    "lanes",
    "numa",
    "scheduler",
    "base_url",
    "key_env",
    "price",
    "concurrency",
    "timeout",
    "batch",
    "max_cost",
)


def _require_model(model: PathLike | None) -> None:
    """Refuse an unknown model before a workflow's slow imports."""
    from landwater.backends.choose import require_model

    if model:
        require_model(model)


@flags(RunOptions)
def run(
    options: RunOptions,
    dry_run: Annotated[
        bool, option("Only print the points, download, memory and time.", None, "--dry-run")
    ] = False,
    as_json: Json = False,
) -> None:
    """Ask a model at each point; store, score and draw. Repeat it to resume.

    \b
    landwater run --model allenai/OLMo-2-0425-1B-Instruct --dry-run
    landwater run --model smollm2-1.7b --task continents --step 10
    landwater run --model my.gguf --task moon --truth builtin --step 10
    """
    _require_model(options.model)
    if dry_run:
        _print_dry_run(options, as_json)
        return
    from landwater.figures import tables
    from landwater.store.record import MAP
    from landwater.workflows import run as workflow
    from landwater.workflows.score import open_scored
    from landwater.workflows.spec import RunSpec

    folder = workflow.run(RunSpec(options))
    [scored] = open_scored([folder], ScoreOptions())
    if as_json:
        output.print_json(scored.scores)
    else:
        output.print_tables(tables.score_tables(scored, str(folder)))
    done = f"\nDone: {len(scored):,} points answered and scored. The picture is {folder / MAP}"
    print(done, file=sys.stderr if as_json else sys.stdout)


def _print_dry_run(options: RunOptions, as_json: bool) -> None:
    from landwater.asking.local import LocalAsker
    from landwater.backends.memory import require_memory
    from landwater.models.catalog import format_size
    from landwater.workflows.forecast import forecast
    from landwater.workflows.progress import format_duration
    from landwater.workflows.spec import RunSpec

    spec = RunSpec(options)
    run, asker = forecast(spec), spec.asker
    lines = {"Run": output.inert(str(spec.folder)), "Points": f"{run.points:,} to ask"}
    lines["Download"] = format_size(run.download_bytes) if run.download_bytes else "none"
    if run.seconds is not None:
        lines["Memory"] = f"about {format_size(run.memory_bytes)}"
        lines["Time"] = f"about {format_duration(run.seconds)}, by asking the first points"
    elif isinstance(asker, LocalAsker):
        lines["Memory"] = f"at least {format_size(run.memory_bytes)}"
        lines["Time"] = "measured once the model is here; `landwater models pull` fetches it"
    else:
        lines["Time"] = "not measured, since a served model would charge for it"
    if as_json:
        output.print_json(asdict(run))
    else:
        print(*(f"{label:<10}{text}" for label, text in lines.items()), sep="\n")
    if isinstance(asker, LocalAsker) and not spec.options.scheduler:
        require_memory(asker.backend.source)


@flags(RunOptions, without=(*_POINTS, *_WHOLE_RUN, "layers", "experts"))
def prompt(
    options: RunOptions,
    lat: Annotated[float, option("Latitude, north positive.", "DEG")] = 41,
    lon: Annotated[float, option("Longitude, east positive.", "DEG")] = -73,
    as_json: Json = False,
) -> None:
    """Show one rendered prompt, its tokens and the likeliest answers.

    \b
    landwater prompt --model smollm2-135m --lat -33 --lon 151
    """
    _require_model(options.model)
    from landwater.geo.grid import Point
    from landwater.workflows.preview import concern, preview_at
    from landwater.workflows.spec import RunSpec

    preview = preview_at(RunSpec(options), Point(lat=lat, lon=lon))
    shown, pieces, warning = preview.prompt, preview.pieces, concern([preview])
    first_tokens = zip_longest(preview.answers, shown.answer_tokens)  # A server's are not known.
    answers = [(piece, token, p) for (piece, p), token in first_tokens]
    if as_json:
        output.print_json(
            {
                "text": shown.text,
                "reply": preview.reply,
                "tokens": shown.tokens,
                "pieces": pieces,
                "answers": [{"piece": a, "token": t, "p": p} for a, t, p in answers],
                "answer_mass": preview.mass,
                "likeliest": [{"piece": piece, "p": p} for piece, p in preview.likeliest],
                "warning": warning,
                "thought": preview.thought and preview.thought.model_dump(),
            }
        )
        return
    likeliest = [
        ["Likeliest", "Probability"],
        *([repr(t), f"{p:.2%}"] for t, p in preview.likeliest),
    ]
    if preview.reply is not None:
        reply = (
            output.as_text(Table([], likeliest))
            if preview.likeliest
            else f"The reply: {preview.reply!r}"
        )
        print(shown.text, reply, *[f"Warning: {warning}."] * bool(warning), sep="\n\n")
        return
    written = "\n".join(map(output.inert, preview.thought_as_read.split("\n")))
    print(f"{shown.text}{written}█\n")
    if thought := preview.thought:
        how = "was cut short at" if thought.cut else "ended after"
        print(f"The thought {how} {thought.length} tokens. Before it came the prompt's", end=" ")
    print(f"{len(pieces)} tokens:")
    print(
        *(f"{piece!r}:{token}" for piece, token in zip(pieces, shown.tokens, strict=True)),
        end="\n\n",
    )
    rows = [[repr(piece), str(token), f"{p:.2%}"] for piece, token, p in answers]
    note = (
        f"Warning: {warning}."
        if warning
        else f"Allowed answers hold {preview.mass:.1%} of the probability."
    )
    allowed = [Table([], [["Answer", "Token", "Probability"], *rows])] if rows else []
    output.print_tables([*allowed, Table([], likeliest, [note])])


@flags(RunOptions, only=_SWEPT)
def sweep(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.toml", help="See configs/.")],
    options: dict[str, Any],
    out: Annotated[Path, option("The folder that the run folders go in.", "DIR")] = Path("runs"),
    dry_run: Annotated[
        bool, option("Only print points, tokens and downloads.", None, "--dry-run")
    ] = False,
    as_json: Json = False,
) -> None:
    """Run every combination in a TOML file, skipping finished runs, then rank them.

    \b
    landwater sweep configs/sweep-sizes.toml --dry-run
    """
    from landwater.workflows import sweep as sweeps
    from landwater.workflows.sweep_file import read_sweep

    requests = read_sweep(config, options)
    if dry_run:
        _print_forecast(list(sweeps.forecast(requests, out)), as_json)
        return
    finished, failures = sweeps.sweep(requests, out)
    output.print_boards(sweeps.ranked(finished), "json" if as_json else "table")
    if failures:
        raise LandwaterError(
            f"{len(failures)} of {len(requests)} runs failed, and the same command retries them; "
            f"the first was {failures[0]}"
        )


def _print_forecast(runs: list[dict[str, Any]], as_json: bool) -> None:
    from landwater.models.catalog import format_size

    def row(name: str, some: list[dict[str, Any]]) -> list[str]:
        points, tokens = (sum(run[key] for run in some) for key in ("points", "prompt_tokens"))
        size = sum(run["download_bytes"] for run in some)
        about = "~" * any(run["estimated"] for run in some)
        return [name, f"{points:,}", f"{about}{tokens:,}", format_size(size) if size else ""]

    possible = [run for run in runs if "error" not in run]
    if as_json:
        output.print_json(runs)
    else:
        rows = [["Run", "Points to ask", "Prompt tokens", "Download"]]
        rows += [*(row(run["run"], [run]) for run in possible), row("Total", possible)]
        estimated = any(run["estimated"] for run in possible)
        notes = ["~ is an estimate: from a sample, or because the model is not here."] * estimated
        output.print_tables([Table([], rows, notes)])
    if errors := [run["error"] for run in runs if "error" in run]:
        raise InputError("; ".join(dict.fromkeys(errors)))


@flags(ProbeOptions)
def probe(
    options: ProbeOptions,
    config: Annotated[
        Path | None, option("A TOML file of these options. Flags beat it.", "FILE")
    ] = None,
    as_json: Json = False,
) -> None:
    """Fit a linear map from activations to coordinates, or to a task's truth. Repeat to resume.

    \b
    landwater probe --model smollm2-135m
    landwater probe --model my.gguf --places towns.csv --out towns
    landwater probe --reuse towns --hold-out countries --out by-country
    landwater probe --model smollm2-135m --task land-water --step 10
    """
    _require_model(options.model)
    from landwater.figures import probe_task, probes
    from landwater.probes.task_probe import TaskProbe
    from landwater.store.record import MAP
    from landwater.workflows import probe as workflow

    result = workflow.probe(workflow.with_config(options, config) if config else options)
    if as_json:
        output.print_json(result.scores)
    elif isinstance(result, TaskProbe):
        output.print_tables([probe_task.summary(result)])
    else:
        output.print_tables([probes.summary(result)])
    print(
        f"\nDone. The picture is {result.folder / MAP}", file=sys.stderr if as_json else sys.stdout
    )
