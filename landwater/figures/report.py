"""The report: one HTML page that holds its data, script and style. Their sources are in page/."""

import base64
import io
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.image import imsave

from landwater.errors import Caveat
from landwater.figures import style, tables
from landwater.figures.maps import land_image
from landwater.geo.regions import GLOBE
from landwater.scoring.layers import Scale
from landwater.scoring.leaderboard import Leaderboard
from landwater.scoring.scored import ScoredRun
from landwater.store.record import ANSWERS


def render(runs: Sequence[ScoredRun], boards: Sequence[Leaderboard]) -> str:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"sort_keys": False}
    return pages.get_template("report.html").render(
        data={
            "runs": list(map(_data, runs)),
        },
        runs=[
            {
                "name": run.name,
                "card": tables.card(run),
                "caveats": [note for note in run.notes() if isinstance(note, Caveat)],
                "provenance": _provenance(run),
            }
            for run in runs
        ],
        boards=list(map(tables.leaderboard, boards)),
        version=version("landwater"),
    )


def _packed(values: np.ndarray, kind: str) -> str:
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def _data(run: ScoredRun) -> dict[str, Any]:
    lattice = run.answers.lattice
    return {
        "reach": [lattice.lon_step / 2, lattice.lat_step / 2] if lattice else [1, 1],
        "coastline": _coastline(run),
        "columns": {name: _packed(values, "<f8") for name, values in run.answers.centres.items()}
        | {layer.title: _packed(layer.values, "<f8") for layer in run.layers.values()},
        "scales": {layer.title: _scale(layer.scale) for layer in run.layers.values()},
    }


def _scale(scale: Scale) -> dict[str, Any]:
    colours = style.colour_map(scale)(np.linspace(0, 1, len(scale.kinds) or 129))
    shown = {"label": scale.label, "low": scale.low, "high": scale.high, "kinds": scale.kinds}
    return shown | {"colours": [to_hex(colour) for colour in colours]}


def _coastline(run: ScoredRun) -> str | None:
    if (land := land_image(run, GLOBE)) is None:
        return None
    image = np.zeros((*land.shape, 4), np.uint8)
    image[..., 3] = 200 * (np.diff(land, axis=0, append=land[-1:]) | (land != np.roll(land, -1, 1)))
    imsave(file := io.BytesIO(), image, format="png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _provenance(run: ScoredRun) -> dict[str, str]:
    truth = {
        "Truth": run.truth.used.name
        + (f", sha256 {run.truth.used.sha256}" * bool(run.truth.used.sha256))
    }
    if run.answers.record is None:
        return {"Source": "A bare CSV, with no record of how its answers were made"} | truth
    record = run.answers.record
    check = record.self_check
    found = record.model.facts | {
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
