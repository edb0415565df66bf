"""All that `compare` prints of a leaderboard: tables of text, or flat rows for a CSV."""

from collections.abc import Iterator

from landwater.figures.tables import group_notes, groups_title, judged, marked, truth_line
from landwater.scoring.leaderboard import Leaderboard
from landwater.scoring.metrics import (
    Metric,
    Scores,
    Table,
    decimal,
    percent,
    percentage_points,
    show,
)

_CORRELATION = Metric("correlation", "Correlation", decimal)
_MASS = Metric("answer_mass", "Mass", percent)
_IN_POINTS = "Differences of percentages are in percentage points."


def tables(board: Leaderboard) -> list[Table]:
    """Lay out a leaderboard as tables, whose first two columns are names."""
    parts = [leaderboard(board), differences(board)]
    for each in board.scores["phrasings"]:
        parts += [_spread(board, each), _correlations(each)]
    parts = [table for table in parts if len(table.rows) > 1]
    return [*parts, _groups(board)] if board.by else parts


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
        for row in board.entries
    ]
    key = "Brackets hold 95% intervals. Mass is the probability that fell on an allowed answer."
    heading = [board.title, truth_line(scores["truth"])]
    return Table(heading, [header, *rows], [board.verdict, key, *scores["notes"]])


def _comparisons(board: Leaderboard) -> Iterator[tuple[str, list[Scores | None]]]:
    """Name the reference, each baseline and the best run, with each run's difference from it."""
    runs, reference = board.scores["runs"], board.scores["reference"]
    if reference:
        yield reference, [run["versus_reference"] for run in runs]
    for key in board.strongest_baselines:
        yield board.task.baselines[key].label, [run["versus_baselines"][key] for run in runs]
    if reference != runs[0]["run"]:
        yield runs[0]["run"], [run["versus_best"] for run in runs]


def differences(board: Leaderboard) -> Table:
    task, runs = board.task, board.scores["runs"]
    shown, change = [m.difference for m in task.metrics[:2]], [task.change] * (len(runs) > 1)
    header = ["Run", "Minus", *(f"Δ {m.name}" for m in shown), *(m.name for m in change)]
    rows = [
        [run["run"], rival, *(m.with_interval(gap) for m in shown)]
        + [m.show(gap) if m.key in gap else "" for m in change]
        for rival, gaps in _comparisons(board)
        for run, gap in zip(runs, gaps, strict=True)
        if gap
    ]
    notes = ["A difference is clear when its 95% interval leaves out 0."]
    notes += [_IN_POINTS] * any(m.form is percentage_points for m in shown)
    notes += [f"{m.name}: {m.meaning[0].lower()}{m.meaning[1:]}" for m in change if m.meaning]
    return Table([f"{task.title}: paired differences"], [header, *rows], notes)


def _spread(board: Leaderboard, phrasings: Scores) -> Table:
    columns = {"mean": "Mean", "sd": "SD", "min": "Lowest", "max": "Highest"}
    rows = [
        [phrasings["model"], m.label(board.scores["weights"])]
        + [
            show(phrasings["spread"][m.key][key], (m.difference if key == "sd" else m).form)
            for key in columns
        ]
        for m in board.task.metrics[:3]
    ]
    heading = f"{phrasings['model']}: spread over {len(phrasings['runs'])} phrasings"
    return Table([heading], [["Model", "Score", *columns.values()], *rows])


def _correlations(phrasings: Scores) -> Table:
    rows = [[*pair["runs"], _CORRELATION.with_interval(pair)] for pair in phrasings["correlations"]]
    note = f"Pearson's correlation of {phrasings['correlated']}, with every point counting equally."
    heading = f"{phrasings['model']}: correlation between phrasings"
    return Table([heading], [["Run", "With", _CORRELATION.name], *rows], [note])


def _groups(board: Leaderboard) -> Table:
    """Tabulate each group's runs and baselines, with the runs' paired differences."""
    task, scores, shown = board.task, board.scores, board.task.metrics[:2]
    gap, reference = shown[0].difference, scores["reference"]
    header = ["Group", "Run", "Points", *(m.label(scores["weights"]) for m in shown)]
    header += [f"Δ {gap.name} from {rival}" for rival in ("best baseline", reference) if rival]
    rows = []
    for name, group in judged(scores).items():
        ranked = Leaderboard(task, group)
        best = next(iter(ranked.strongest_baselines), None)
        for row in ranked.entries:
            gaps = [row.get("versus_baselines", {}).get(best)]
            gaps += [row.get("versus_reference")] * bool(reference)
            rows.append(
                [name, marked(row, row["run"]), f"{group['points']:,}"]
                + [m.with_interval(row) for m in shown]
                + [gap.with_interval(each) if each else "" for each in gaps]
            )
    notes = group_notes(task, scores) + [_IN_POINTS] * (gap.form is percentage_points)
    return Table([groups_title(task, board.by)], [header, *rows], notes)


def flat_rows(board: Leaderboard) -> list[Scores]:
    """One row a run or baseline, with `_low` and `_high` columns for the intervals.

    Each group's rows follow those of the whole map, and name it in the column `group`.
    """
    scores = board.scores
    table = {"task": scores["task"], "truth": scores["truth"]["name"], "points": scores["points"]}
    last = {key: scores[key] for key in ("weights", "region", "reference")}
    rows = []
    for entry in board.entries:
        run_scores = dict(entry)
        rivals = {name: run_scores.pop(f"versus_{name}", None) for name in ("best", "reference")}
        rivals |= run_scores.pop("versus_baselines", {})
        row = table | _flat(run_scores)
        for name, gap in rivals.items():
            row |= _flat(gap, f"_versus_{name}") if gap else {}
        rows.append(row | _flat_phrasings(scores["phrasings"], entry["run"]) | last)
    for name, group in scores.get("groups", {}).items():
        named = {"group": name, "too_small": group["too_small"]}
        rows += [row | named for row in flat_rows(Leaderboard(board.task, group))]
    return rows


def _flat(scores: Scores, suffix: str = "") -> Scores:
    row = {}
    for key, value in scores.items():
        if key not in ("intervals", "runs"):
            row[key + suffix] = value
            if ends := scores["intervals"].get(key):
                row |= {f"{key}{suffix}_low": ends[0], f"{key}{suffix}_high": ends[1]}
    return row


def _flat_phrasings(phrasings: list[Scores], run: str) -> Scores:
    row: Scores = {}
    for summary in (each for each in phrasings if run in each["runs"]):
        for key, spread in summary["spread"].items():
            row |= {f"{key}_phrasings_{name}": value for name, value in spread.items()}
        for pair in (each for each in summary["correlations"] if run in each["runs"]):
            [other] = set(pair["runs"]) - {run}
            row |= _flat(pair, f"_with_{other}")
    return row
