"""The scores of each group of `--by`, as tables of text."""

from landwater.errors import some
from landwater.figures.tables import entries, marked
from landwater.scoring.bootstrap import FEWEST_TILES, TILE_DEG
from landwater.scoring.leaderboard import Leaderboard
from landwater.scoring.metrics import Scores, Table, percentage_points
from landwater.scoring.scored import FEWEST_POINTS, ScoredRun
from landwater.scoring.task import Task

IN_POINTS = "Differences of percentages are in percentage points."
_MOST_NAMED = 20


def title(task: Task, by: str) -> str:
    return f"{task.title}, by {by.rpartition(':')[2]}"


def judged(scores: Scores) -> dict[str, Scores]:
    """The groups of a run's or a leaderboard's scores that are large enough to judge."""
    return {name: group for name, group in scores["groups"].items() if not group["too_small"]}


def _notes(task: Task, scores: Scores) -> list[str]:
    groups = scores["groups"]
    notes = [
        f"Brackets hold 95% intervals. A group's tiles may be smaller than {TILE_DEG}°, and errors "
        "that span more than a tile make its intervals too narrow."
    ]
    if outside := scores["points"] - sum(group["points"] for group in groups.values()):
        notes.append(f"{outside:,} of the {scores['points']:,} points are in no group.")
    if small := [name for name, group in groups.items() if group["too_small"]]:
        needed = f"{FEWEST_POINTS} points" + " each of land and water" * task.share_sea
        notes.append(
            f"Too small to judge, which takes {needed} in {FEWEST_TILES} tiles: "
            f"{some(small, _MOST_NAMED)}. --json has their scores."
        )
    return notes


def run_tables(run: ScoredRun) -> list[Table]:
    """Tabulate each group's first two scores, and the baselines' first."""
    if not (by := run.options.by):
        return []
    task, scores, shown = run.task, run.scores, run.task.metrics[:2]
    keys = [k for k, each in scores["baselines"].items() if each and not task.baselines[k].ceiling]
    header = ["Group", "Points", *(m.label(run.weighting) for m in shown)]
    rows = [
        [name, f"{group['points']:,}", *(m.with_interval(group) for m in shown)]
        + [shown[0].show(group["baselines"][key]) for key in keys]
        for name, group in judged(scores).items()
    ]
    header += [task.baselines[key].label for key in keys]
    notes = [f"The baselines' columns give their {shown[0].name}."] * bool(keys)
    return [Table([title(task, by)], [header, *rows], notes + _notes(task, scores))]


def board_tables(board: Leaderboard) -> list[Table]:
    """Tabulate each group's runs and baselines, with the runs' paired differences."""
    task, scores, shown = board.task, board.scores, board.task.metrics[:2]
    gap, reference = shown[0].difference, scores["reference"]
    header = ["Group", "Run", "Points", *(m.label(scores["weights"]) for m in shown)]
    header += [f"Δ {gap.name} from {rival}" for rival in ("best baseline", reference) if rival]
    rows = []
    for name, group in judged(scores).items():
        ranked = Leaderboard(task, group)
        best = next(iter(ranked.strongest_baselines), None)
        for row in entries(ranked):
            gaps = [row.get("versus_baselines", {}).get(best)]
            gaps += [row.get("versus_reference")] * bool(reference)
            rows.append(
                [name, marked(row, row["run"]), f"{group['points']:,}"]
                + [m.with_interval(row) for m in shown]
                + [gap.with_interval(each) if each else "" for each in gaps]
            )
    notes = _notes(task, scores) + [IN_POINTS] * (gap.form is percentage_points)
    return [Table([title(task, str(board.by))], [header, *rows], notes)]
