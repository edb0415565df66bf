"""Commands that read stored answers."""

from pathlib import Path
from typing import Annotated, Any

import typer

from landwater.base.options import CompareOptions, PlotOptions, ScoreOptions, VerifyOptions
from landwater.cli import output
from landwater.cli.options import Json, Overwrite, Run, Runs, flags, option
from landwater.errors import InputError, require_choice


@flags(ScoreOptions)
def score(run: Run, options: ScoreOptions, as_json: Json = False) -> None:
    """Print the full score card. Changes no file.

    \b
    landwater score runs/smollm3-3b-land-water-hemisphere-4deg --stride 5
    landwater score runs/smollm3-3b-land-water-hemisphere-4deg --by continent
    landwater score points.csv --task moon --truth builtin
    """
    from landwater.figures import tables
    from landwater.workflows.score import open_one

    scored = open_one(run, options)
    if as_json:
        output.print_json(scored.scores)
    else:
        output.print_tables(tables.score_tables(scored))


@flags(ScoreOptions, without=["by"])
def quadrants(
    options: ScoreOptions,
    runs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="RUN", help="Default: every land and water run under runs/."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check whether a model reads only the signs of the coordinates.

    For other tasks than land and water, it gives the errors in each quadrant.
    """
    from landwater.figures import tables
    from landwater.questions.land_water import LAND_WATER
    from landwater.workflows.score import open_scored, stored_runs

    scored = open_scored(runs or stored_runs(Path("runs"), LAND_WATER), options)
    if as_json:
        output.print_json([run.quadrants for run in scored])
    else:
        tasks = dict.fromkeys(run.task for run in scored)
        output.print_tables(tables.quadrants([r for r in scored if r.task == t]) for t in tasks)


@flags(CompareOptions)
def compare(
    runs: Runs,
    options: CompareOptions,
    form: Annotated[
        str, option("table, markdown, latex, csv or json.", "NAME", "--format")
    ] = "table",
    as_json: Json = False,
) -> None:
    """Rank runs on the points they share, against each other and the baselines.

    \b
    landwater compare runs/*/ theirs.csv --format markdown
    landwater compare plain/ think/ --label Plain --label Thinking --reference Plain
    """
    require_choice("format", form := form.lower(), ["table", "markdown", "latex", "csv", "json"])
    if as_json and form not in ("table", "json"):
        raise InputError(f"--json and --format {form} ask for different output; drop one")
    from landwater.workflows.compare import compare as rank

    output.print_boards(rank(runs, options), "json" if as_json else form)


@flags(ScoreOptions, without=["by"])
def methods(
    run: Run,
    options: ScoreOptions,
    form: Annotated[
        str, option("text with its BibTeX, or only the latex or the bibtex.", "NAME", "--format")
    ] = "text",
) -> None:
    """Write a paper's methods paragraph from a run's record, with BibTeX for what it cites.

    \b
    landwater methods runs/smollm3-3b-land-water-hemisphere-4deg
    landwater methods my-run/ --format bibtex > landwater.bib
    """
    require_choice("format", form := form.lower(), ["text", "latex", "bibtex"])
    from landwater.figures import citations
    from landwater.figures.methods import paragraph
    from landwater.workflows.score import open_one

    parts = paragraph(open_one(run, options))
    if form == "text":
        print(citations.as_text(parts), end="\n\n")
    print(citations.as_latex(parts) if form == "latex" else citations.bibtex(parts))


@flags(PlotOptions)
def plot(runs: Runs, options: PlotOptions) -> None:
    """Draw maps, errors, quadrants, curves, a gallery, the leaderboard and score against size.

    Of probes, it draws each one's places, and all their scores against depth.

    \b
    landwater plot runs/*/ --format pdf --width 5.5 --no-titles
    landwater plot think/ --reference plain/ --layer log-odds
    landwater plot early/ late/ --label 10k --label 50k --against "Training step"
    """
    from landwater.workflows.plot import plot as draw

    for path in draw(runs, options):
        print(path)


@flags(ScoreOptions, without=("threshold", "stride", "by"))
def report(
    runs: Runs,
    options: ScoreOptions,
    out: Annotated[Path, option("The HTML file to write.", "FILE")] = Path("report.html"),
    overwrite: Overwrite = False,
) -> None:
    """Write one interactive HTML page that works offline."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out} is not an HTML file; end it in .html")
    from landwater.workflows.report import write_report

    write_report(runs, options, out, overwrite=overwrite)
    print(out)


@flags(ScoreOptions, only=["task", "answer_column"])
def export(
    run: Run,
    options: dict[str, Any],
    out: Annotated[
        Path | None, option("NetCDF (.nc) or GeoTIFF (.tif). Default: the run's name, .nc.", "FILE")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the answers as a georeferenced grid."""
    from landwater.workflows.export import export as write

    print(write(run, ScoreOptions.of(options), out, overwrite=overwrite))


@flags(VerifyOptions)
def verify(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN", help="A run or probe folder.")],
    options: VerifyOptions,
    as_json: Json = False,
) -> None:
    """Audit runs: hashes, rows and scores, and with --model the answers themselves.

    \b
    landwater verify runs/smollm3-3b-land-water-hemisphere-4deg
    landwater verify my-run/ --model smollm2-135m
    """
    from landwater.audit.verify import verify as audit

    audits = audit(runs, options)
    if as_json:
        output.print_json(audits)
    else:
        for result in audits:
            state = ["passed" if result["passed"] else "NOT PASSED", result["verdict"]]
            print(output.inert(f"{result['run']}: {', '.join(filter(None, state))}"))
            for f in result["checks"]:
                mark = "ok  " if f["passed"] else "FAIL"
                print(output.inert(f"  {mark} {f['check']}: {f['detail']}"))
        unrepeatable = sum(f["check"] == "source" for result in audits for f in result["checks"])
        if not options.model and unrepeatable < len(audits):
            print("No model was asked. Add --model to check that the answers are the model's own.")
    if not all(result["passed"] for result in audits):
        raise typer.Exit(1)
