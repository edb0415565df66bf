"""Scores laid out as tables of text, which the terminal, Markdown and the page all show."""

from collections.abc import Sequence

from landwater.figures.inside_tables import inside_tables
from landwater.geo.grid import QUADRANTS
from landwater.scoring.leaderboard import Leaderboard
from landwater.scoring.metrics import Metric, Scores, Table, percent, show
from landwater.scoring.quadrants import QuadrantRow
from landwater.scoring.scored import LOW_MASS, ScoredRun

_MASS = Metric("answer_mass", "Mass", percent)
_READOUTS = {"logits": "log-probabilities", "probability": "probabilities"}


def card(run: ScoredRun, name: str | None = None) -> Table:
    task, scores = run.task, run.scores
    baselines = {task.baselines[key]: each for key, each in scores["baselines"].items() if each}
    others = {"Worst case": run.worst_case} if run.worst_case else {}
    others |= {baseline.label: each for baseline, each in baselines.items()}
    rows = [["", "Score", "95% interval", *others]]
    rows += [
        [
            m.label(run.weighting),
            m.show(scores),
            m.interval(scores),
            *map(m.show, others.values()),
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
    notes = [f"Ceilings, made from the truth: {ceilings}."] * bool(ceilings)
    notes += task.remarks(run, scores, run.layers)
    if thinking := scores["thinking"]:
        notes.append(
            "{thoughts:,} thoughts of {shortest:,} to {longest:,} tokens, {mean_tokens:,.0f} on "
            "average; {cut_short:.1%} were cut short at {budget:,}.".format_map(thinking)
        )
    if (mass := scores["answer_mass"] or 0) >= LOW_MASS:  # Less gets a note of its own.
        notes.append(f"{mass:.1%} of the model's probability fell on an allowed answer.")
    return Table(heading, rows, notes + scores["notes"])


def score_tables(run: ScoredRun, name: str | None = None) -> list[Table]:
    wordings = [run.wordings.table()] if run.wordings else []
    return [*run.task.tables(run.scores), *inside_tables(run), *wordings, card(run, name)]


def _truth_line(truth: Scores) -> str:
    source = "" if truth["source"] == "column" else f" ({truth['source']})"
    return f"Truth: {truth['name']}{source}"


def quadrants(runs: Sequence[ScoredRun]) -> Table:
    """Runs of one task, side by side. Several are numbered, to keep the columns narrow."""
    task, by_run = runs[0].task, [run.quadrants for run in runs]
    numbers = [f"Run {i + 1}" for i in range(len(runs))] if len(runs) > 1 else ["Model"]
    heading = [f"{task.title}, by quadrant"]
    heading += [f"{number}: {run.name}" for number, run in zip(numbers, runs, strict=True)]

    def cell(run: Scores, row: QuadrantRow, quadrant: str) -> str:
        metrics = filter(None, (row.metric, row.truth))
        answered, *true = (
            show(run[m.key][quadrant] if quadrant else run[m.key], m.form) for m in metrics
        )
        return f"{answered} ({true[0]})" if true else answered

    rows = [
        [f"{quadrant} {row.metric.name}{' (truth)' * bool(row.truth)}".strip()]
        + [cell(run, row, quadrant) for run in by_run]
        for row in task.quadrant_rows()
        for quadrant in (QUADRANTS if row.each else [""])
    ]
    notes = [
        f"{number}: {note}" if len(runs) > 1 else note
        for number, run in zip(numbers, by_run, strict=True)
        for note in [run.get("verdict"), *run["notes"]]
        if note
    ]
    return Table(heading, [["", *numbers], *rows], notes)


def entries(board: Leaderboard) -> list[Scores]:
    """The runs, then the baselines in the same shape."""
    return board.scores["runs"] + [
        {"run": board.task.baselines[key].label, "readout": "baseline"} | scores
        for key, scores in board.scores["baselines"].items()
        if scores
    ]


def marked(entry: Scores, text: str) -> str:
    """Add to a text about one of `entries` that its run gives one answer everywhere, if it does."""
    return f"{text} (always {answer})" if (answer := entry.get("constant_answer")) else text


def title(board: Leaderboard) -> str:
    scores = board.scores
    where = f" in {scores['region']}" if scores["region"] else ""
    return f"{board.task.title}, on {scores['points']:,} shared points{where}"


def leaderboard(board: Leaderboard) -> Table:
    shown, scores = board.task.metrics[:3], board.scores
    header = ["Run", "Readout", *(m.label(scores["weights"]) for m in shown), _MASS.name]
    rows = [
        [
            marked(row, row["run"]),
            row["readout"],
            *(m.with_interval(row) for m in shown),
            _MASS.show(row) if _MASS.key in row else "",
        ]
        for row in entries(board)
    ]
    key = "Brackets hold 95% intervals. Mass is the probability that fell on an allowed answer."
    heading = [title(board), _truth_line(scores["truth"])]
    return Table(heading, [header, *rows], [board.verdict, key, *scores["notes"]])
