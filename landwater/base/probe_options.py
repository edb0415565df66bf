"""The options of `landwater probe`. Those of a task's question are the same as a run's."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from landwater.base.options import (
    MODEL,
    At,
    Completion,
    Date,
    Flag,
    Force,
    Jitter,
    Kernels,
    Lanes,
    Numa,
    Options,
    PathLike,
    Phrasing,
    PointCount,
    Prefill,
    Readout,
    Region,
    Step,
    Stride,
    System,
    Template,
    TemplateVars,
    Threads,
    Truth,
)

PROBE_PROMPT = "What are the lat/lon coordinates of"  # Gurnee and Tegmark's, to the letter.


@dataclass(frozen=True)
class ProbeOptions(Options):
    """What `landwater probe` takes."""

    model: Annotated[PathLike | None, Flag(MODEL, "M")] = None
    _: KW_ONLY

    places: Annotated[
        PathLike | None,
        Flag("A table with name, lat and lon. Default: Natural Earth's populated places.", "FILE"),
    ] = None
    prompt: Annotated[
        str | None, Flag(f"The text before each name. Default: {PROBE_PROMPT}", "TEXT")
    ] = None
    region_first: Annotated[bool, Flag('Write "Erie, Ohio" as "Ohio\'s Erie".')] = False

    task: Annotated[
        PathLike | None,
        Flag("Probe this task's question at the grid's points, not names. As for `run`.", "T"),
    ] = None
    phrasing: Phrasing = None
    readout: Readout = None
    step: Step = 2
    stride: Stride = 1
    points: PointCount = None
    region: Region = None
    at: At = None
    jitter: Jitter = False
    truth: Truth = None
    force: Force = False
    completion: Completion = False
    template: Template = None
    template_vars: TemplateVars = None
    system: System = None
    prefill: Prefill = None
    date: Date = None

    hold_out: Annotated[
        Literal["names", "countries", "file"] | None,
        Flag("names, countries, or file for its is_test. Default: file if it has one.", "KIND"),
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

    kernels: Kernels = "own"
    threads: Threads = None
    lanes: Lanes = None
    numa: Numa = None
