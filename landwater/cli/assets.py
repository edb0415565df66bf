"""Commands for what a run needs beforehand: weights and land masks."""

from pathlib import Path
from typing import Annotated, Any

import typer

from landwater.base.options import MODEL
from landwater.base.outputs import staging
from landwater.cli import output
from landwater.cli.options import Json, Overwrite, option, was_typed
from landwater.errors import InputError
from landwater.scoring.metrics import Table

models = typer.Typer(help="List and download weights.", rich_markup_mode=None)
mask = typer.Typer(help="Build land masks and other truth files.", rich_markup_mode=None)


@models.command("list")
def list_models(as_json: Json = False) -> None:
    """List the catalog: sizes, published results, and what is already here."""
    from landwater.models.catalog import catalog, format_size
    from landwater.models.weights import find_source

    listed: list[dict[str, Any]] = [
        {"name": name, "bytes": entry.size, "downloaded": find_source(name).is_here}
        | entry.model_dump(include={"repo", "revision", "tested", "published"})
        for name, entry in catalog().items()
    ]
    if as_json:
        output.print_json(listed)
        return
    rows = [["Name", "Size", "Here", "Published AUC, unweighted"]]
    rows += [
        [
            m["name"] + "*" * (not m["tested"]),
            format_size(m["bytes"]),
            "yes" * m["downloaded"],
            m["published"],
        ]
        for m in listed
    ]
    notes = ["* The tests have not downloaded this pin. Results are others'; see the README."]
    output.print_tables([Table([], rows, notes)], left=4)


@models.command()
def pull(name: Annotated[str, typer.Argument(metavar="NAME", help=MODEL)]) -> None:
    """Download a model, check its sha256, and print the GGUF's path."""
    from landwater.models.weights import find_source

    print(find_source(name).fetch()[0])


@mask.command()
def build(
    context: typer.Context,
    land: Annotated[
        Path | None, option("Natural Earth's land polygons (.shp or .zip).", "FILE")
    ] = None,
    lakes: Annotated[Path | None, option("Natural Earth's lake polygons.", "FILE")] = None,
    countries: Annotated[
        Path | None, option("Natural Earth's map subunits, for continents and countries.", "FILE")
    ] = None,
    earth: Annotated[Path | None, option("A global GeoTIFF of the Earth's relief.", "FILE")] = None,
    moon: Annotated[
        Path | None, option("A global GeoTIFF or PDS label of the Moon.", "FILE")
    ] = None,
    mars: Annotated[Path | None, option("The same, of Mars.", "FILE")] = None,
    mercury: Annotated[Path | None, option("The same, of Mercury.", "FILE")] = None,
    out: Annotated[Path, option("The folder to write to.", "DIR")] = Path("masks"),
    overwrite: Overwrite = False,
    step: Annotated[float, option("Grid spacing of the land mask's CSV.", "DEG")] = 2,
) -> None:
    """Make the rasters that --truth takes, and the land mask as CSV, from given files."""
    from landwater.geo.grid import Grid, format_deg
    from landwater.truth import build as builder
    from landwater.truth.build_places import build_places
    from landwater.truth.choose import builtin_path, land_mask_path
    from landwater.truth.earth import LandMask
    from landwater.truth.places import PLACES_FILE

    bodies = {"earth": earth, "moon": moon, "mars": mars, "mercury": mercury}
    if not land and (lakes or not (countries or any(bodies.values()))):
        raise InputError(
            "give --land (and --lakes), --countries, --earth, --moon, --mars or --mercury"
        )
    if not land and was_typed(context, "step"):
        raise InputError("--step is for the CSV that --land makes; drop it")
    grid = Grid.of({"step_deg": step})
    with staging(out, overwrite=overwrite) as staged:
        land_mask = land_mask_path(staged) if land else land_mask_path()
        if land:
            table = staged / f"earth-{format_deg(step)}deg.csv"
            builder.build_earth(land, lakes, land_mask)
            builder.write_mask_csv(LandMask(land_mask), grid, table)
        if countries:
            build_places(countries, land_mask, staged / PLACES_FILE)
        for body, source in bodies.items():
            if source:
                builder.build_heights(body, source, builtin_path(body, staged))
        built = [out / path.name for path in sorted(staged.iterdir())]
    print(*built, sep="\n")
