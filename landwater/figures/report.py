"""The report: one HTML page that holds its data, script and style. Their sources are in page/."""

import base64
import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.image import imsave

from landwater.figures import layers, sheets
from landwater.figures.layers import Scale
from landwater.scoring.case import Case
from landwater.store.record import ANSWERS, Record

PLACES = ("thinned away", "interior", "coast")
_COLUMNS = ("lat", "lon", "log_odds", "p_land", "land", "elevation_m", "truth_m")


@dataclass(frozen=True)
class Run:
    case: Case
    scores: dict[str, Any]
    thinnings: dict[int, np.ndarray]  # For each stride, every point's index into PLACES.


def render(runs: Sequence[Run], boards: Sequence[dict[str, Any]]) -> str:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    keyed = {str(run.case.truth.sha256): run.case for run in runs if run.case.key}
    return pages.get_template("report.html").render(
        data={
            "runs": list(map(_data, runs)),
            "coastlines": {sha256: _coastline(case) for sha256, case in keyed.items()},
        },
        runs=[
            {
                "name": run.case.answers.name,
                "card": sheets.card(run.case.answers.name, run.scores),
                "provenance": _provenance(run.case),
            }
            for run in runs
        ],
        boards=list(map(sheets.leaderboard, boards)),
        version=version("landwater"),
    )


def _packed(values: np.ndarray, kind: str) -> str:
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def _data(run: Run) -> dict[str, Any]:
    """Columns go as doubles, so that the page's scores are the command line's."""
    case, answers = run.case, run.case.answers
    columns = {name: case[name] for name in _COLUMNS if name in answers}
    columns["weight"] = case.weights
    if answers.is_land_water:
        scales = {"probability": layers.PROBABILITY, "errors": layers.ERRORS}
    else:
        task = answers.task
        scales = {"height": layers.height(task), "errors": layers.height_error(task)}
        if answers.readout == "bands":
            columns["width_m"], scales["doubt"] = layers.range_width_m(case), layers.doubt(task)
    return {
        "isLand": answers.is_land_water,
        "readout": answers.readout,
        "truth": case.truth.sha256,
        "lattice": answers.lattice and asdict(answers.lattice),
        "columns": {name: _packed(values, "<f8") for name, values in columns.items()},
        "places": {stride: _packed(places, "u1") for stride, places in run.thinnings.items()},
        "scales": {name: _scale(scale) for name, scale in scales.items()},
    }


def _scale(scale: Scale) -> dict[str, Any]:
    colours = scale.colours(np.linspace(0, 1, len(scale.kinds) or 129))
    shown = {"label": scale.label, "low": scale.low, "high": scale.high, "kinds": scale.kinds}
    return shown | {"colours": [to_hex(colour) for colour in colours]}


def _coastline(case: Case) -> str:
    assert case.backdrop is not None
    land = case.backdrop()
    image = np.zeros((*land.shape, 4), np.uint8)
    image[..., 3] = 200 * (np.diff(land, axis=0, append=land[-1:]) | (land != np.roll(land, -1, 1)))
    imsave(file := io.BytesIO(), image, format="png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _provenance(case: Case) -> dict[str, str]:
    truth = {"Truth": case.truth.name + (f", sha256 {case.truth.sha256}" * bool(case.truth.sha256))}
    if case.answers.record is None:
        return {"Source": "A bare CSV, with no record of how its answers were made"} | truth
    record = Record.of(case.answers.record)
    model, check = record.model, record.self_check
    found = {
        "Model": f"{model.name} ({model.architecture})",
        "Source": f"{model.repo} at {model.revision}" if model.repo else "",
        "Weights": "\n".join(f"{file.name}, sha256 {file.sha256}" for file in model.files),
        "Question": record.question.name,
        "Example prompt": record.prompt.text,
        "Answer tokens": " ".join(map(repr, record.prompt.answer_pieces)),
        "Work": f"{record.decoded_tokens:,} tokens decoded in {record.seconds:,.0f} s",
        "Machines": "\n".join(
            ", ".join([machine.cpu, *map(" ".join, machine.versions.items())])
            for machine in record.machines
        ),
        "Self-check": f"shared and plain differed by at most {check.largest_difference:.2g}"
        if check
        else "",
        "Reused": "\n".join(f"{each.points:,} points of {each.run}" for each in record.reused),
        f"{ANSWERS} sha256": record.sha256.get(ANSWERS, "none: the run is unfinished"),
    }
    return {label: text for label, text in found.items() if text} | truth
