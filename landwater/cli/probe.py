"""The command that reads the map from a model's activations."""

import sys
from pathlib import Path
from typing import Annotated

from landwater.base.options import ProbeOptions
from landwater.cli.options import Json, flags, option


@flags(ProbeOptions)
def probe(
    options: ProbeOptions,
    config: Annotated[
        Path | None, option("A TOML file of these options. Flags beat it.", "FILE")
    ] = None,
    as_json: Json = False,
) -> None:
    """Fit a linear map from activations to places' coordinates. Repeat it to resume.

    \b
    landwater probe --model smollm2-135m
    landwater probe --model my.gguf --places towns.csv --out towns
    landwater probe --reuse towns --hold-out countries --out by-country
    """
    from landwater.cli import output
    from landwater.figures.probe_summary import summary
    from landwater.store.record import MAP
    from landwater.workflows import probe as workflow

    result = workflow.probe(workflow.with_config(options, config) if config else options)
    if as_json:
        output.print_json(result.scores)
    else:
        output.print_tables([summary(result)])
    print(
        f"\nDone. The picture is {result.folder / MAP}", file=sys.stderr if as_json else sys.stdout
    )
