"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def option(text: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar)


_RUN = "A run folder, or a bare CSV of answers."
Run = Annotated[Path, Argument(metavar="RUN", help=_RUN)]
Runs = Annotated[list[Path], Argument(metavar="RUN", help=_RUN)]
Json = Annotated[bool, option("Print JSON.", None, "--json")]

Truth = Annotated[
    str | None,
    option(
        "builtin, official or a raster file. Default: what a stored run recorded, else official. "
        "For land and water, both names mean the packaged key.",
        "TRUTH",
        "--truth",
    ),
]
Body = Annotated[str | None, option("The body of a CSV of heights: moon, mars or mercury.", "NAME")]
Threshold = Annotated[float, option("Answers count as Land above this P(Land).", "P")]
Lakes = Annotated[str, option("Count lakes as land or water.", "KIND")]
Stride = Annotated[int, option("Keep every K-th row and column.", "K")]
Weights = Annotated[str | None, option("cos-lat or equal. Needed for points on no grid.", "KIND")]

MODEL = "A GGUF's path, a name from `landwater models list`, or hf:OWNER/REPO/FILE."
Model = Annotated[str, option(MODEL, "M")]
Task = Annotated[str, option("land-water, moon, mars, mercury or a question file (TOML).", "T")]
Phrasing = Annotated[
    str | None, option("hemisphere (the default) or signed; for land-water also nsew or deg.", "P")
]
Readout = Annotated[str | None, option("For elevation: bands (the default) or number.", "KIND")]
Completion = Annotated[
    bool, option("Use no chat template, as for a base model.", None, "--completion")
]
Template = Annotated[
    Path | None, option("A Jinja chat template to use instead of the GGUF's.", "FILE")
]
TemplateVars = Annotated[
    list[str] | None,
    option("A template variable: JSON, or else text. Repeatable.", "NAME=VALUE", "--template-var"),
]
System = Annotated[str | None, option("A system message.", "TEXT")]
Prefill = Annotated[str | None, option("Text that the model's reply starts with.", "TEXT")]
Date = Annotated[
    str | None, option("The date that templates see, instead of the fixed one.", "YYYY-MM-DD")
]

Threads = Annotated[int | None, option("Default: the cores that this process may use.", "N")]
Lanes = Annotated[int | None, option("Prompts decoded together. Default: sized to memory.", "N")]
Numa = Annotated[
    str | None, option("llama.cpp's NUMA mode: distribute, isolate or numactl.", "MODE")
]
Scheduler = Annotated[str | None, option("Ask on the Dask cluster at this address.", "ADDRESS")]
Force = Annotated[
    bool, option("Go on when the answers hold almost no probability.", None, "--force")
]
