"""Rank runs on the points that they share, with paired intervals for their differences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from landwater.errors import Caveat, some
from landwater.scoring.bootstrap import number, summarise
from landwater.scoring.metrics import Scores
from landwater.scoring.pairing import by_points, groups, on_shared_points, shared_ids
from landwater.scoring.phrasings import phrasings
from landwater.scoring.scored import TOO_SMALL, ScoredRun
from landwater.scoring.task import Statistics, Task


@dataclass(frozen=True)
class Leaderboard:
    task: Task
    scores: Scores  # What `compare --json` prints.
    by: str | None = None  # The value of `--by`.

    @property
    def title(self) -> str:
        where = f" in {self.scores['region']}" if self.scores["region"] else ""
        return f"{self.task.title}, on {self.scores['points']:,} shared points{where}"

    @property
    def entries(self) -> list[Scores]:
        """The runs' scores, then the baselines' in the same shape."""
        return self.scores["runs"] + [
            {"run": self.task.baselines[key].label, "readout": "baseline"} | scores
            for key, scores in self.scores["baselines"].items()
            if scores
        ]

    @property
    def strongest_baselines(self) -> list[str]:
        """The keys of the baselines that have the first metric, best first."""
        first, baselines = self.task.metrics[0], self.scores["baselines"]
        known = [
            name for name, scores in baselines.items() if scores and scores[first.key] is not None
        ]
        return sorted(known, key=lambda name: -first.sign * baselines[name][first.key])

    @property
    def verdict(self) -> str:
        """One sentence on whether the best run beats the baselines, by the first metric."""
        first, best = self.task.metrics[0], self.scores["runs"][0]
        name = best["run"] if len(self.scores["runs"]) == 1 else f"The best run, {best['run']},"
        if self.scores["uneven"]:
            return "A partial run's points are not spread evenly, so there are no baselines."
        if best[first.key] is None or not (known := self.strongest_baselines):
            return f"{first.name} is undefined here, so no run can be compared with a baseline."
        gaps = best["versus_baselines"]
        leads = {  # The interval of each difference, with better as positive.
            key: sorted(first.sign * end for end in gaps[key]["intervals"][first.key] or [0, 0])
            for key in known
        }
        rival = next((key for key in known if leads[key][0] <= 0), known[0])
        if leads[rival][0] > 0:
            outcome = "beats every baseline"
        elif leads[rival][1] < 0 or first.sign * gaps[rival][first.key] <= 0:
            outcome = "does not beat the baselines"
        else:
            outcome = "is not clearly better than the baselines"
        gap, ends = first.difference.show(gaps[rival]), first.difference.interval(gaps[rival])
        gap = gap.replace(" points", " percentage points")  # Not the points of the map.
        return (
            f"{name} {outcome} in {first.name}, on the {self.scores['points']:,} points compared: "
            f"{first.show(best)} against "
            f"{first.show(self.scores['baselines'][rival])} for "
            f"{self.task.baselines[rival].label}, a difference of {gap} "
            f"({f'95% interval {ends}' if ends else 'too few points for an interval'})."
        )


def leaderboards(
    runs: Sequence[ScoredRun], reference: str | None = None, *, nested: bool = True
) -> list[Leaderboard]:
    """Rank the runs, each on exactly one leaderboard. `reference` names a run to compare with.

    With `nested`, a fine grid is ranked beside a coarse one that it holds, on the coarse points.
    """
    return [
        _leaderboard(together, [run for run in group if run not in together], reference)
        for group in groups(runs)
        for together in by_points(group, nested=nested)
    ]


def _leaderboard(
    given: Sequence[ScoredRun], apart: Sequence[ScoredRun], reference: str | None
) -> Leaderboard:
    """Rank runs that share points, best first. Each `versus_` is the run minus the other."""
    (runs, base), task = on_shared_points(given), given[0].task
    first = task.metrics[0]
    order = np.argsort([-first.sign * run.statistics[first.key][0] for run in runs], kind="stable")
    ranked, chosen = [runs[i] for i in order], next((r for r in runs if r.name == reference), None)
    baselines = {k: each for k, each in base.baselines.items() if not task.baselines[k].ceiling}
    if uneven := any(run.answers.is_uneven for run in given):
        baselines = dict.fromkeys(baselines)
    constants = {run.name: run.constant_answer for run in given}
    rows = [
        {"run": run.name, "readout": run.answers.readout}
        | summarise(run.statistics)
        | {
            "answer_mass": run.heading()["answer_mass"],
            "constant_answer": constants[run.name],
            "versus_best": _versus(run, ranked[0]),
            "versus_reference": _versus(run, chosen),
            "versus_baselines": {
                key: each and _minus(run, each) for key, each in baselines.items()
            },
        }
        for run in ranked
    ]
    scores: Scores = {
        "task": task.name,
        "truth": base.truth.used.model_dump(),
        "points": len(base),
        "region": base.answers.region and base.answers.region.title,
        "uneven": uneven,
        "weights": base.weighting,
        "ranked_by": first.key,
        "reference": chosen and chosen.name,
        "runs": rows,
        "baselines": {key: each and summarise(each) for key, each in baselines.items()},
        "phrasings": phrasings(ranked),
        "apart": [run.name for run in apart],
        "notes": _point_notes(given, apart, base) + _run_notes(given, runs),
    }
    board = Leaderboard(task, scores, base.options.by)
    scores["verdict"] = board.verdict
    if base.group:
        scores["too_small"] = base.is_too_small
        scores["verdict"] = TOO_SMALL if base.is_too_small else board.verdict
    if board.by:  # Each group is ranked as the whole is.
        scores["groups"] = {
            name: _leaderboard([run.groups[name] for run in runs], [], reference).scores
            for name in base.groups
        }
        for row in (row for group in scores["groups"].values() for row in group["runs"]):
            row["constant_answer"] = constants[row["run"]]
    return board


def _minus(run: ScoredRun, other: Statistics) -> Scores:
    keys = [metric.key for metric in run.task.metrics[:2]]
    return summarise({key: run.statistics[key] - other[key] for key in keys})


def _versus(run: ScoredRun, other: ScoredRun | None) -> Scores | None:
    if other is None or other is run:
        return None
    alike = run.layers["map"].scale.measures_same(other.layers["map"].scale)
    change = number(run.task.differences(run, other).mean()) if alike else None
    return _minus(run, other.statistics) | {run.task.change.key: change}


def _point_notes(
    given: Sequence[ScoredRun], apart: Sequence[ScoredRun], base: ScoredRun
) -> list[str]:
    notes: list[str] = []
    sharing: dict[int, list[str]] = {}
    for run in apart:
        sharing.setdefault(len(shared_ids([base, run])), []).append(run.name)
    for count, names in sharing.items():
        held = f"only {count:,}" if count else "none"
        notes.append(f"Ranked apart, with {held} of these points: {some(names)}.")
    if larger := [run.name for run in given if len(run) > len(base)]:
        notes.append(f"With more points, but scored on these only: {some(larger)}.")
    if len(given) > 1 and (jittered := [run.name for run in given if run.answers.is_jittered]):
        notes.append(
            f"Jittered, so scored where it was asked and paired cell by cell: {some(jittered)}."
        )
    return notes + base.interval_notes()


def _run_notes(given: Sequence[ScoredRun], paired: Sequence[ScoredRun]) -> list[str]:
    notes = [
        f"{run.name}: {note}" for run in given for note in run.notes() if isinstance(note, Caveat)
    ]
    key = given[0].task.metrics[0].key
    if unranked := [run.name for run in paired if np.isnan(run.statistics[key][0])]:
        notes.append(
            f"These runs are not ranked: {some(unranked)}. Their {key} is undefined, as the truth "
            "or the answers never vary."
        )
    records = (run.answers.record for run in given if run.answers.record)
    origins = [record.origin for record in records if record.arithmetic]
    if any(origin.conflict(origins[0]) for origin in origins):
        notes.append(
            "These answers come from unlike arithmetics or builds of llama.cpp. That alone moves "
            "log-odds by tenths, and with them the scores of a model whose answers barely vary."
        )
    return notes + given[0].task.ranking_notes(given)
