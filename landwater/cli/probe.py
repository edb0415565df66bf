"""The command that reads the map from a model's activations."""

import sys
from pathlib import Path
from typing import Annotated

from landwater.base.probe_options import ProbeOptions
from landwater.cli.options import Json, flags, option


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
    from landwater.cli import output
    from landwater.figures import probe_summary, probe_task
    from landwater.probes.task_probe import TaskProbe
    from landwater.store.record import MAP
    from landwater.workflows import probe as workflow

    result = workflow.probe(workflow.with_config(options, config) if config else options)
    if as_json:
        output.print_json(result.scores)
    elif isinstance(result, TaskProbe):
        output.print_tables([probe_task.summary(result)])
    else:
        output.print_tables([probe_summary.summary(result)])
    print(
        f"\nDone. The picture is {result.folder / MAP}", file=sys.stderr if as_json else sys.stdout
    )
