"""The options of the commands, declared once.

The Python API takes these fields as keywords, the CLI makes its flags of them, and a sweep file
names them. This module loads no heavy library, so that `--help` is quick.
"""

import datetime
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Annotated, Any, Literal

from annotated_types import Interval

from landwater.base.keywords import Flag, Options

PathLike = str | os.PathLike[str]
MAX_SAMPLES = 4096
MAX_EXAMPLES = 1000
PROBE_PROMPT = "What are the lat/lon coordinates of"  # Gurnee and Tegmark's, to the letter.
MODEL = (
    "OWNER/REPO[:QUANT][@REVISION] on Hugging Face, a name from `landwater models list`, "
    "a GGUF's path, or a safetensors folder."
)


Truth = Annotated[
    PathLike | None,
    Flag(
        "builtin, official or a file. Default: what a stored run recorded, else official. "
        "On the Earth, both mean the packaged truth. FILE:water is a mask that marks water.",
        "TRUTH",
    ),
]
Threads = Annotated[
    int | None, Flag("Default: the performance cores that this process may use.", "N")
]
Stride = Annotated[int, Interval(ge=1, le=720), Flag("Keep every K-th grid row and column.", "K")]
OVERWRITE = "Replace what is at --out, even if landwater did not write it or it differs."
Overwrite = Annotated[bool, Flag(OVERWRITE)]
Region = Annotated[
    str | None, Flag("Only a box, as W,S,E,N in degrees, or a continent or country.", "REGION")
]


@dataclass(frozen=True, kw_only=True)
class AskOptions(Options):
    """The options that `run` and `probe` share: the question, points, prompt and computing."""

    task: Annotated[
        PathLike,
        Flag("land-water, continents, countries, earth, moon, mars, mercury or a TOML file.", "T"),
    ] = "land-water"
    phrasing: Annotated[
        str | None,
        Flag(
            "The question's wording: hemisphere (default), signed or all; land-water: nsew, deg, "
            "names; elevation: insistent. NAME-reversed gives the answers in reverse order.",
            "P",
        ),
    ] = None
    readout: Annotated[
        str | None,
        Flag(
            "How to read answers: whole, first-token, votes or top-k; heights: bands, number.",
            "KIND",
        ),
    ] = None

    step: Annotated[float, Flag("Grid spacing in degrees. It must divide 180.", "DEG")] = 2
    stride: Stride = 1
    points: Annotated[int | None, Flag("Ask a random sample of N points.", "N")] = None
    region: Region = None
    at: Annotated[
        PathLike | None, Flag("Ask at the points of a CSV or vector file, not on a grid.", "FILE")
    ] = None
    jitter: Annotated[bool, Flag("Ask at a random point inside each grid cell.")] = False
    truth: Truth = None
    force: Annotated[bool, Flag("Continue even if allowed answers are rare.")] = False

    completion: Annotated[bool, Flag("Use no chat template, as for a base model.")] = False
    template: Annotated[
        PathLike | None, Flag("A Jinja chat template to use instead of the GGUF's.", "FILE")
    ] = None
    template_vars: Annotated[
        Mapping[str, Any] | None,
        Flag("A template variable: JSON, or else text. Repeatable.", "NAME=VALUE", "template-var"),
    ] = None
    system: Annotated[str | None, Flag("A system message.", "TEXT")] = None
    prefill: Annotated[str | None, Flag("Text that the model's reply starts with.", "TEXT")] = None
    date: Annotated[
        datetime.date | str | None,
        Flag("The date that templates see, instead of the fixed one.", "YYYY-MM-DD"),
    ] = None

    kernels: Annotated[
        str, Flag("own (landwater's: bit-identical on every CPU) or stock (llama.cpp's).", "NAME")
    ] = "own"
    threads: Threads = None
    lanes: Annotated[
        int | None, Flag("Prompts decoded together. Default: sized to memory.", "N")
    ] = None
    numa: Annotated[
        str | None, Flag("llama.cpp's NUMA mode: distribute, isolate or numactl.", "MODE")
    ] = None


@dataclass(frozen=True)
class RunOptions(AskOptions):
    """What `landwater run` takes."""

    model: Annotated[PathLike, Flag(f"{MODEL} Or openai:NAME, anthropic:NAME or xai:NAME.", "M")]
    _: KW_ONLY

    examples: Annotated[
        int | None,
        Interval(ge=1, le=MAX_EXAMPLES),
        Flag("Show N examples first, drawn from the truth by --seed.", "N"),
    ] = None
    example_radius: Annotated[
        float | None,
        Interval(ge=0, le=90),
        Flag("Leave points this near an example out of the score. Default: 5.", "DEG"),
    ] = None
    samples: Annotated[
        int | None,
        Interval(ge=1, le=MAX_SAMPLES),
        Flag("Sample N replies or thoughts a point. Default: one, and a number is greedy.", "N"),
    ] = None
    think: Annotated[
        int | None, Interval(ge=1), Flag("Let the model think for up to N tokens first.", "N")
    ] = None
    temperature: Annotated[
        float | None,
        Flag("For sampling; 0 is greedy. Default: 1, or with --think the recommended.", "T"),
    ] = None
    top_p: Annotated[
        float | None, Flag("Sample from the likeliest tokens that hold this share.", "P")
    ] = None
    top_k: Annotated[
        int | None, Flag("Sample from the K likeliest tokens; 0 is all of them.", "K")
    ] = None
    layers: Annotated[bool, Flag("Also store each layer's answer (the logit lens).")] = False
    experts: Annotated[bool, Flag("Also store which experts each point is routed to.")] = False
    seed: Annotated[
        int, Flag("Seeds --points, --jitter, --examples and every sampled reply.", "N")
    ] = 0
    out: Annotated[PathLike | None, Flag("The run folder. Default: under runs/.", "DIR")] = None
    reuse: Annotated[
        PathLike | None, Flag("Copy this run's answers where the points match.", "RUN")
    ] = None

    engine: Annotated[
        str, Flag("shared (batch prompts and reuse prefixes) or plain (one at a time).", "NAME")
    ] = "shared"
    scheduler: Annotated[str | None, Flag("Ask on the Dask cluster at this address.", "URL")] = None

    base_url: Annotated[
        str | None,
        Flag("The server of a model such as openai:NAME. Default: the service's.", "URL"),
    ] = None
    key_env: Annotated[
        str | None, Flag("The variable that holds the key to send to --base-url.", "NAME")
    ] = None
    effort: Annotated[
        str | None, Flag("A served model's reasoning effort, such as none, low or high.", "LEVEL")
    ] = None
    params: Annotated[
        Mapping[str, Any] | None,
        Flag("A field of each request: JSON, or else text. Repeatable.", "NAME=VALUE", "param"),
    ] = None
    concurrency: Annotated[
        int, Interval(ge=1, le=1000), Flag("The most requests at once.", "N")
    ] = 256
    timeout: Annotated[
        float, Interval(gt=0, le=86_400), Flag("Seconds to wait for one reply.", "S")
    ] = 600
    batch: Annotated[bool, Flag("Ask through the service's batches, at half price.")] = False
    max_cost: Annotated[
        float | None,
        Interval(ge=0),
        Flag("Stop before the cost passes this many dollars. Needed past $5.", "USD"),
    ] = None
    price: Annotated[
        str | None, Flag("Dollars a million tokens in and out. Default: the list price.", "IN,OUT")
    ] = None


@dataclass(frozen=True)
class ProbeOptions(AskOptions):
    """What `landwater probe` takes."""

    model: Annotated[PathLike | None, Flag(MODEL, "M")] = None
    _: KW_ONLY

    task: Annotated[
        PathLike | None,
        Flag("Probe this task's question at the grid's points, not names. As for `run`.", "T"),
    ] = None  # type: ignore[assignment]
    places: Annotated[
        PathLike | None,
        Flag("A table with name, lat and lon. Default: Natural Earth's populated places.", "FILE"),
    ] = None
    prompt: Annotated[
        str | None, Flag(f"The text before each name. Default: {PROBE_PROMPT}", "TEXT")
    ] = None
    region_first: Annotated[bool, Flag('Write "Erie, Ohio" as "Ohio\'s Erie".')] = False

    hold_out: Annotated[
        Literal["names", "countries", "file"] | None,
        Flag("names, countries or file (its is_test column, the default if present).", "KIND"),
    ] = None
    target: Annotated[
        Literal["degrees", "sphere"], Flag("Fit degrees, or sphere for a unit vector.", "KIND")
    ] = "degrees"
    mlp: Annotated[bool, Flag("Also fit a small neural network to the best layer.")] = False
    seed: Annotated[int, Interval(ge=0, lt=2**32), Flag("Seeds the split and the fits.", "N")] = 0

    out: Annotated[PathLike | None, Flag("The probe folder. Default: under runs/.", "DIR")] = None
    overwrite: Annotated[bool, Flag("Replace a different fit that the folder holds.")] = False
    reuse: Annotated[
        PathLike | None, Flag("Fit this probe's stored activations, with no model.", "DIR")
    ] = None


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(Options):
    """How answers are scored. `task` and `truth` default to what a stored run recorded."""

    task: Annotated[PathLike | None, Flag("The task of an answers file, such as moon.", "T")] = None
    answer_column: Annotated[
        str | None, Flag("The column of an answers file that holds the model's answers.", "NAME")
    ] = None
    truth: Truth = None
    threshold: Annotated[
        float, Interval(gt=0, lt=1), Flag("Answers count as Land above this P(Land).", "P")
    ] = 0.5
    lakes: Annotated[Literal["land", "water"], Flag("Count lakes as land or water.", "KIND")] = (
        "land"
    )
    stride: Stride = 1
    region: Region = None
    weights: Annotated[
        Literal["cos-lat", "equal"] | None,
        Flag("cos-lat or equal. Needed for an answers file of points on no grid.", "KIND"),
    ] = None
    by: Annotated[
        str | None, Flag("Also score each group: continent, country or FILE:COLUMN.", "GROUPS")
    ] = None

    @property
    def scoring(self) -> "ScoreOptions":
        """Without the fields of a subclass."""
        names = [field.name for field in fields(ScoreOptions)]
        return ScoreOptions.of({k: v for k, v in self.given.items() if k in names})


@dataclass(frozen=True, kw_only=True)
class CompareOptions(ScoreOptions):
    labels: Annotated[
        Sequence[str] | None,
        Flag("The name to show for a run. Give one for each run, in their order.", "TEXT", "label"),
    ] = None
    reference: Annotated[
        PathLike | None,
        Flag("Also show each run's difference from this one: a path, name or label.", "RUN"),
    ] = None


Inches = Annotated[float | None, Interval(ge=1.5, le=40)]


@dataclass(frozen=True, kw_only=True)
class PlotOptions(CompareOptions):
    out: Annotated[PathLike, Flag("The folder for the figures.", "DIR")] = "figures"
    overwrite: Overwrite = False
    format: Annotated[str, Flag("png, svg or pdf.", "NAME")] = "png"
    layers: Annotated[
        Sequence[str] | None,
        Flag("Draw only this map layer, such as log-odds or errors. Repeatable.", "NAME", "layer"),
    ] = None
    against: Annotated[
        str | None,
        Flag("Draw the score against the number that ends each label; NAME is its axis.", "NAME"),
    ] = None
    projection: Annotated[
        Literal["plate-carree", "equal-area"], Flag("plate-carree or equal-area.", "NAME")
    ] = "plate-carree"
    width: Annotated[Inches, Flag("Each figure's width. Text keeps its size.", "INCHES")] = None
    height: Annotated[Inches, Flag("Default: to suit the width.", "INCHES")] = None
    dpi: Annotated[int, Interval(ge=30, le=1200), Flag("Dots an inch.", "N")] = 160
    no_titles: Annotated[bool, Flag("Leave the titles to a caption.")] = False


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(Options):
    model: Annotated[PathLike | None, Flag(f"Ask rows again with these weights. {MODEL}", "M")] = (
        None
    )
    sample: Annotated[int, Interval(ge=1), Flag("How many rows to ask again.", "N")] = 300
    all: Annotated[bool, Flag("Ask every row again.")] = False
    exact: Annotated[bool, Flag("Fail unless every row asked again is bit-identical.")] = False
    truth: Annotated[PathLike | None, Flag("Where the truth is, if it was a file.", "FILE")] = None
    threads: Threads = None
