"""Scores laid out as tables of text, which the terminal, Markdown and the page all show."""

from collections.abc import Sequence

from landwater.geo.grid import QUADRANTS
from landwater.scoring.leaderboard import Leaderboard
from landwater.scoring.metrics import Metric, Scores, Table, show
from landwater.scoring.quadrants import QuadrantRow
from landwater.scoring.scored import LOW_MASS, ScoredRun

_READOUTS = {"logits": "log-probabilities", "probability": "probabilities"}


def card(run: ScoredRun, name: str | None = None) -> Table:
    task, scores = run.task, run.scores
    baselines = {task.baselines[key]: found for key, found in scores["baselines"].items() if found}
    rows = [["", "Score", "95% interval", *(baseline.label for baseline in baselines)]]
    rows += [
        [
            m.label(run.weighting),
            m.show(scores),
            m.interval(scores),
            *map(m.show, baselines.values()),
        ]
        for m in task.metrics
    ]
    where = f"on the {scores['grid']} grid" if scores["grid"] else "on no grid"
    where += ", jittered" * run.answers.is_jittered
    where += f", in {run.answers.region.title}" if run.answers.region else ""
    readout = _READOUTS.get(scores["readout"], scores["readout"])
    heading = [
        name or run.name,
        f"{task.title}: {len(run):,} points {where}, read as {readout}",
        _truth_line(scores["truth"]),
    ]
    ceilings = ", ".join(baseline.label for baseline in baselines if baseline.ceiling)
    notes = [f"Ceilings, made from the truth: {ceilings}."] * bool(ceilings) + task.remarks(run)
    if (mass := scores["answer_mass"] or 0) >= LOW_MASS:  # Less gets a note of its own.
        notes.append(f"{mass:.1%} of the model's probability fell on an allowed answer.")
    return Table(heading, rows, notes + scores["notes"])


def score_tables(run: ScoredRun, name: str | None = None) -> list[Table]:
    return [*run.task.tables(run.scores), card(run, name)]


def _truth_line(truth: Scores) -> str:
    source = "" if truth["source"] == "column" else f" ({truth['source']})"
    return f"Truth: {truth['name']}{source}"


def quadrants(runs: Sequence[ScoredRun]) -> Table:
    """Runs of one task, side by side. Several are numbered, to keep the columns narrow."""
    task, found = runs[0].task, [run.quadrants for run in runs]
    numbers = [f"Run {i + 1}" for i in range(len(runs))] if len(runs) > 1 else ["Model"]
    heading = [f"{task.title}, by quadrant"]
    heading += [f"{number}: {run.name}" for number, run in zip(numbers, runs, strict=True)]

    def cell(run: Scores, row: QuadrantRow, quadrant: str) -> str:
        metrics = filter(None, (row.metric, row.truth))
        own, *true = (
            show(run[m.key][quadrant] if quadrant else run[m.key], m.form) for m in metrics
        )
        return f"{own} ({true[0]})" if true else own

    rows = [
        [f"{quadrant} {row.metric.name}{' (truth)' * bool(row.truth)}".strip()]
        + [cell(run, row, quadrant) for run in found]
        for row in task.quadrant_rows()
        for quadrant in (QUADRANTS if row.each else [""])
    ]
    notes = [
        f"{number}: {note}" if len(runs) > 1 else note
        for number, run in zip(numbers, found, strict=True)
        for note in [run.get("verdict"), *run["notes"]]
        if note
    ]
    return Table(heading, [["", *numbers], *rows], notes)


def leaderboard(board: Leaderboard) -> Table:
    task, scores = board.task, board.scores
    main, extra = task.metrics[:2], task.metrics[2:3]
    gaps: list[Metric] = [*main, task.change] if len(scores["runs"]) > 1 else []
    header = ["Run", "Readout", *(m.label(scores["weights"]) for m in (*main, *extra))]
    header += [m.name if m is task.change else f"Δ {m.name}" for m in gaps]
    entries = [(run["run"], run["readout"], run) for run in scores["runs"]]
    entries += [
        (task.baselines[key].label, "baseline", found)
        for key, found in scores["baselines"].items()
        if found
    ]
    rows = [
        [name, readout, *(m.with_interval(found) for m in main), *(m.show(found) for m in extra)]
        + [m.with_interval(found["versus_best"]) if found.get("versus_best") else "" for m in gaps]
        for name, readout, found in entries
    ]
    heading = [f"{task.title}, on {scores['points']:,} shared points", _truth_line(scores["truth"])]
    notes = ["Brackets hold 95% intervals."]
    if gaps:
        notes.append(
            f"Δ and {task.change.name} compare each run with the best one, point by point."
        )
    return Table(heading, [header, *rows], notes + scores["notes"])
