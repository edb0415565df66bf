"""Open runs under the names that a user gives them, and rank them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from landwater.base.options import CompareOptions
from landwater.errors import InputError, some
from landwater.scoring.leaderboard import Leaderboard, leaderboards
from landwater.scoring.pairing import groups, shared_ids
from landwater.scoring.scored import ScoredRun
from landwater.workflows.score import open_scored


def compare(paths: Sequence[Path], options: CompareOptions) -> list[Leaderboard]:
    runs, reference = open_labelled(paths, options)
    boards = leaderboards(runs, reference.name if reference else None)
    overlaps = (len(shared_ids(pair)) for pair in combinations(runs, 2))
    if len(runs) > 1 and len(groups(runs)) == 1 and not any(overlaps):
        names = some(run.name for run in runs)
        raise InputError(f"{names} share no point; compare runs whose grids overlap")
    if reference and any(b.scores["reference"] and len(b.scores["runs"]) == 1 for b in boards):
        raise InputError(
            f"no other run has the task, truth and points of the reference {reference.name}; "
            "choose another --reference"
        )
    return boards


def open_labelled(
    paths: Sequence[Path], options: CompareOptions
) -> tuple[list[ScoredRun], ScoredRun | None]:
    """The runs, and the one that is the reference. A reference that is not listed comes last."""
    given, reference = list(options.labels or ()), str(options.reference or "")
    is_path = reference not in ("", *given) and Path(reference).exists()
    added = is_path and Path(reference).resolve() not in [path.resolve() for path in paths]
    runs = open_scored([*paths, *[Path(reference)] * added], options.scoring)
    names = [run.name for run in runs]
    labels = _labels(names, given + names[-1:] if added and len(given) == len(runs) - 1 else given)
    runs = [
        replace(run, answers=replace(run.answers, name=label))
        for run, label in zip(runs, labels, strict=True)
    ]
    if not reference:
        return runs, None
    wanted = _names_of(Path(reference)) if is_path else [reference]
    for known in [names] if is_path else [labels, names]:
        if matches := [name for name in wanted if name in known]:
            return runs, runs[known.index(matches[0])]
    raise InputError(f"--reference {reference} is not one run; use one of: {some(labels, 12)}")


def _labels(names: list[str], given: list[str]) -> list[str]:
    if given and len(given) != len(names):
        raise InputError(
            f"the runs ({some(names)}) need {len(names)} labels, not {len(given)}; "
            "give one --label for each, in that order"
        )
    if len(set(map(str.strip, given)) - {""}) < len(given):
        raise InputError("a label is empty or repeated; give each run its own --label")
    return given or names


def _names_of(path: Path) -> list[str]:
    """What `open_scored` may have called it, longest first."""
    parts = path.resolve().parts
    return [*("/".join(parts[i:]) for i in range(len(parts))), path.stem]
