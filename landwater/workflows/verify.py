"""The audit of a stored run that needs no model: hashes, rows and scores."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from landwater.errors import InputError, LandwaterError, some
from landwater.scoring.case import Rules
from landwater.store.read import read_rows, read_run, stored_sha256
from landwater.store.record import ANSWERS, MAP, SCORES, Record, read_json, read_record
from landwater.workflows.judge import Judge, score_case


@dataclass(frozen=True)
class Finding:
    check: str
    passed: bool
    detail: str


def audit(folder: Path, truth: str | None = None) -> list[Finding]:
    """`truth` says where the recorded truth is, if it was a file."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a run folder; only a run has the record to verify")
    record = read_record(folder)
    checks: dict[str, Callable[[], str]] = {
        "hashes": lambda: _hashes(folder, record),
        "rows": lambda: _rows(folder, record),
        "scores": lambda: _scores(folder, truth),
        "self-check": lambda: _self_check(record),
    }
    return [attempt(name, check) for name, check in checks.items()]


def attempt(name: str, check: Callable[[], str]) -> Finding:
    """A check returns what it found to hold, or raises what it did not."""
    try:
        return Finding(name, True, check())
    except LandwaterError as error:
        return Finding(name, False, str(error))


def _hashes(folder: Path, record: Record) -> str:
    if len(names := record.sha256) < len((ANSWERS, SCORES, MAP)):
        raise LandwaterError("the run is not finished; repeat its `landwater run` command")
    if absent := [name for name in names if not (folder / name).is_file()]:
        raise LandwaterError(f"missing: {', '.join(absent)}")
    if changed := [name for name in names if stored_sha256(folder / name) != record.sha256[name]]:
        raise LandwaterError(f"changed since the run finished: {', '.join(changed)}")
    return f"{', '.join(names)} match their recorded sha256"


def _rows(folder: Path, record: Record) -> str:
    index, size = read_rows(folder, record).index, record.grid.size
    if len(index) < size:
        raise LandwaterError(f"{size - len(index):,} of {size:,} grid points have no row")
    if (np.diff(index) < 0).any():
        raise LandwaterError("the rows are not in grid order")
    return f"each of {size:,} grid points is there once, and each row is consistent"


def _scores(folder: Path, truth: str | None) -> str:
    stored = read_json(folder / SCORES)
    again = score_case(Judge().case(read_run(folder), Rules(truth=truth)))
    again["truth"] |= read_record(folder).truth.model_dump(exclude={"sha256"})
    if not (isinstance(stored, dict) and {"points", "truth", "intervals"} <= stored.keys()):
        raise LandwaterError(f"{SCORES} holds no scores")
    # Notes are prose, which a later release may reword.
    if wrong := list(_mismatches(stored | {"notes": again["notes"]}, again, "")):
        raise LandwaterError(f"do not recompute: {some(wrong)}")
    return f"recomputed against {again['truth']['name']}, they equal {SCORES}"


def _mismatches(stored: Any, again: Any, key: str) -> Iterator[str]:
    """Only stored keys are compared, since a later release may add scores."""
    if isinstance(stored, list) and isinstance(again, list) and len(stored) == len(again):
        stored, again = dict(enumerate(stored)), dict(enumerate(again))
    if isinstance(stored, dict) and isinstance(again, dict):
        for name, value in stored.items():
            yield from _mismatches(value, again.get(name), f"{key}.{name}".lstrip("."))
    elif isinstance(stored, float) and isinstance(again, float):
        if not math.isclose(stored, again, rel_tol=1e-7, abs_tol=1e-7):
            yield key
    elif stored != again:
        yield key


def _self_check(record: Record) -> str:
    if (check := record.self_check) is None:
        return "none recorded; only points asked with the shared engine get one"
    detail = (
        f"as recorded, shared and plain differed by at most {check.largest_difference:.2g} "
        f"at {check.points} points"
    )
    if not check.passed:
        raise LandwaterError(f"{detail}; repeat the run with --engine plain")
    return detail
