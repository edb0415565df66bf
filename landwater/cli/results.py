"""Commands that read stored answers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from landwater.cli import options as o
from landwater.cli.options import option
from landwater.errors import InputError, require_choice

if TYPE_CHECKING:
    from landwater.scoring.case import Case


def _cases(runs: list[Path], given: dict[str, Any]) -> list["Case"]:
    """`given` is a command's arguments, among which are the rules of scoring."""
    from landwater.scoring.case import Rules
    from landwater.workflows.judge import open_cases

    return open_cases(runs, Rules.of({name: given.get(name) for name in Rules.model_fields}))


def score(
    run: o.Run,
    task: o.Body = None,
    truth: o.Truth = None,
    threshold: o.Threshold = 0.5,
    lakes: o.Lakes = "land",
    stride: o.Stride = 1,
    weights: o.Weights = None,
    as_json: o.Json = False,
) -> None:
    """Print the full score card. Changes no file.

    \b
    landwater score runs/smollm2-135m-hemisphere --stride 5
    landwater score points.csv --task moon --truth builtin
    """
    [case] = _cases([run], locals())
    from landwater.cli import output
    from landwater.figures import sheets
    from landwater.workflows.judge import score_case

    scores = score_case(case)
    if as_json:
        output.print_json(scores)
    else:
        output.print_sheets([sheets.card(case.answers.name, scores)])


def quadrants(
    runs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="RUN", help="Default: every land and water run under runs/."),
    ] = None,
    task: o.Body = None,
    truth: o.Truth = None,
    threshold: o.Threshold = 0.5,
    lakes: o.Lakes = "land",
    stride: o.Stride = 1,
    weights: o.Weights = None,
    as_json: o.Json = False,
) -> None:
    """Check whether a model reads only the signs of the coordinates.

    For elevation, it gives the mean error in each quadrant.
    """
    from landwater.cli import output
    from landwater.figures import sheets
    from landwater.scoring.quadrants import quadrants as by_quadrant
    from landwater.workflows.judge import stored_land_runs

    found = list(map(by_quadrant, _cases(runs or stored_land_runs(Path("runs")), locals())))
    if as_json:
        output.print_json(found)
    else:
        tasks = dict.fromkeys(run["task"] for run in found)
        output.print_sheets(sheets.quadrants([r for r in found if r["task"] == t]) for t in tasks)


def compare(
    runs: o.Runs,
    form: Annotated[str, option("table, markdown, csv or json.", "NAME", "--format")] = "table",
    task: o.Body = None,
    truth: o.Truth = None,
    threshold: o.Threshold = 0.5,
    lakes: o.Lakes = "land",
    stride: o.Stride = 1,
    weights: o.Weights = None,
    as_json: o.Json = False,
) -> None:
    """Rank runs on the points they share: one table for each task and truth.

    \b
    landwater compare runs/*/ theirs.csv --format markdown
    """
    require_choice("format", form, ["table", "markdown", "csv", "json"])
    cases = _cases(runs, locals())
    from landwater.cli import output
    from landwater.figures import sheets
    from landwater.scoring import leaderboard

    boards = leaderboard.leaderboards(cases, required=True)
    if as_json or form == "json":
        output.print_json(boards)
    elif form == "csv":
        output.print_csv([row for board in boards for row in leaderboard.flat_rows(board)])
    elif form == "markdown":
        print(*(output.as_markdown(sheets.leaderboard(board)) for board in boards), sep="\n\n")
    else:
        output.print_sheets(map(sheets.leaderboard, boards), left=2)


def plot(
    runs: o.Runs,
    out: Annotated[Path, option("The folder for the figures.", "DIR")] = Path("figures"),
    form: Annotated[str, option("png, svg or pdf.", "NAME", "--format")] = "png",
    task: o.Body = None,
    truth: o.Truth = None,
    threshold: o.Threshold = 0.5,
    lakes: o.Lakes = "land",
    stride: o.Stride = 1,
    weights: o.Weights = None,
) -> None:
    """Draw maps, errors, quadrants, curves, a gallery and the leaderboard."""
    if out.suffix.lower() in (".png", ".svg", ".pdf"):
        raise InputError(
            f"plot writes several files; give --out a folder, and --format {out.suffix[1:]}"
        )
    cases = _cases(runs, locals())
    from landwater.workflows.plot import plot as draw

    for path in draw(cases, out, form.lower()):
        print(path)


def report(
    runs: o.Runs,
    out: Annotated[Path, option("The HTML file to write.", "FILE")] = Path("report.html"),
    task: o.Body = None,
    truth: o.Truth = None,
    lakes: o.Lakes = "land",
    weights: o.Weights = None,
) -> None:
    """Write one interactive HTML page that works offline."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out} is not an HTML file; end it in .html")
    cases = _cases(runs, locals())
    from landwater.workflows.report import write_report

    write_report(cases, out)
    print(out)


def export(
    run: o.Run,
    out: Annotated[
        Path | None, option("NetCDF (.nc) or GeoTIFF (.tif). Default: the run's name, .nc.", "FILE")
    ] = None,
    task: o.Body = None,
) -> None:
    """Write the answers as a georeferenced grid."""
    from landwater.store import export as gridded
    from landwater.workflows.judge import open_answers

    [answers] = open_answers([run], task)
    out = out or Path(f"{answers.name}.nc")
    gridded.export(answers, out)
    print(out)


def verify(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN", help="A run folder.")],
    model: Annotated[
        str | None, option(f"Ask rows again with these weights. {o.MODEL}", "M")
    ] = None,
    sample: Annotated[
        int, typer.Option(help="How many rows to ask again.", metavar="N", min=1)
    ] = 300,
    every: Annotated[bool, option("Ask every row again.", None, "--all")] = False,
    truth: Annotated[
        str | None, option("Where the truth is, if the run used a file.", "FILE")
    ] = None,
    threads: o.Threads = None,
    as_json: o.Json = False,
) -> None:
    """Audit runs: hashes, rows and scores, and with --model the answers themselves.

    \b
    landwater verify runs/smollm2-135m-signed --model smollm2-135m
    """
    if every and not model:
        raise InputError("--all asks every row again, so it needs --model")
    from dataclasses import asdict

    from landwater.cli import output
    from landwater.workflows.verify import audit

    findings = {run: audit(run, truth) for run in runs}
    if model:
        from landwater.base.settings import Compute
        from landwater.workflows.reask import Auditor

        auditor = Auditor(model, Compute.of({"threads": threads}))
        for run, own in findings.items():
            own += auditor.audit(run, None if every else sample)
    passed = {run: all(finding.passed for finding in own) for run, own in findings.items()}
    if as_json:
        output.print_json(
            [
                {"run": str(run), "passed": passed[run], "checks": list(map(asdict, own))}
                for run, own in findings.items()
            ]
        )
    else:
        for run, own in findings.items():
            print(output.inert(f"{run}: {'passed' if passed[run] else 'FAILED'}"))
            for f in own:
                print(output.inert(f"  {'ok  ' if f.passed else 'FAIL'} {f.check}: {f.detail}"))
        if not model:
            print("No model was asked. Add --model to check that the answers are the model's own.")
    if not all(passed.values()):
        raise typer.Exit(1)
