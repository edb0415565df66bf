"""The report: one HTML page that holds its data, script and style. Their sources are in page/."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from landwater.errors import Caveat
from landwater.figures import maps, ranking, tables
from landwater.figures.page import thoughts
from landwater.figures.page.coast import coastline
from landwater.figures.page.entries import entries
from landwater.figures.page.grids import colours, grid_data
from landwater.figures.page.packing import pack
from landwater.figures.page.provenance import provenance
from landwater.scoring.layers import Scale
from landwater.scoring.leaderboard import Leaderboard
from landwater.scoring.scored import ScoredRun

Strides = Sequence[ScoredRun]  # One run: whole, and then at each stride that the page offers.
_DIFFERENCE = Scale("Difference", "RdBu_r", -1, 1)


def render(runs: Sequence[Strides], boards: Sequence[Leaderboard]) -> str:
    """Write the page. Each run is on one of `boards`, and the first board's best run opens."""
    named = {strides[0].name: strides for strides in runs}
    tasks: dict[str, list[dict[str, Any]]] = {}
    for board in boards:
        its_runs = [named[row["run"]][0] for row in board.scores["runs"]]
        tasks.setdefault(board.task.title, []).append(_board(board, its_runs))
    ranked = [named[row["run"]] for board in boards for row in board.scores["runs"]]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return templates.get_template("report.html").render(
        data=pack(_data(ranked)),
        tasks=tasks,
        runs=list(map(_run, ranked)),
        by_area=any(strides[0].weighting != "equal" for strides in runs),
        version=version("landwater"),
    )


def _board(board: Leaderboard, runs: Sequence[ScoredRun]) -> dict[str, Any]:
    first, scores, lattice = board.task.metrics[0], board.scores, runs[0].answers.lattice
    where = f" in {scores['region']}" if scores["region"] else ""
    alone = {row["run"]: replace(board, scores=scores | {"runs": [row]}) for row in scores["runs"]}
    return {
        "verdicts": {name: each.verdict for name, each in alone.items()},
        "sizes": {run.name: len(run) for run in runs},
        "points": scores["points"],
        "label": f"{lattice.label} grid{where}" if lattice else f"No grid{where}",
        "truth": scores["truth"]["name"],
        "metric": first.label(scores["weights"]),
        "meaning": first.meaning,
        "entries": entries(board),
        "tables": ranking.tables(board),
    }


def _run(strides: Strides) -> dict[str, Any]:
    whole = strides[0]
    return {
        "name": whole.name,
        "cards": {run.options.stride: tables.score_tables(run)[::-1] for run in strides},
        "meanings": {m.label(whole.weighting): m.meaning for m in whole.task.metrics},
        "provenance": provenance(whole),
    }


def _comparable(run: ScoredRun) -> object:
    """Equal for runs whose maps can be subtracted."""
    return run.task, run.layers["map"].scale.label


def _data(ranked: Sequence[Strides]) -> dict[str, Any]:
    wholes = [strides[0] for strides in ranked]
    tasks = list(dict.fromkeys(map(_comparable, wholes)))
    thinking = sum(len(run) for run in wholes if thoughts.thinks(run))
    runs, coasts = [], {}
    for strides in ranked:
        box = maps.window([whole := strides[0]])
        if (coast := repr((whole.task.name, whole.truth.used, box))) not in coasts:
            coasts[coast] = coastline(whole, box)
        runs.append(
            {
                "name": whole.name,
                "task": tasks.index(_comparable(whole)),
                "box": box.model_dump(exclude={"name"}),
                "coast": list(coasts).index(coast),
                "caveats": [note for note in whole.notes() if isinstance(note, Caveat)],
                "grids": [grid_data(run, whole) for run in strides],
                "thoughts": thoughts.thought_data(
                    whole, thoughts.MAX_CHARACTERS // (thinking or 1)
                ),
            }
        )
    return {"runs": runs, "coasts": list(coasts.values()), "diverging": colours(_DIFFERENCE)}
