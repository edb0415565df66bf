"""The checks that every kind of run gets. They need no model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic

from landwater.audit.agreement import Verdict
from landwater.base.options import VerifyOptions
from landwater.errors import LandwaterError, some
from landwater.store.read import edited_files
from landwater.store.record import SCORES, AnyRecord, read_json

Check = Callable[[], str]  # Returns what it confirmed, or raises a LandwaterError.


@dataclass(frozen=True)
class Finding:
    """The result of one check. Only a check that runs the model has a `verdict`."""

    check: str
    passed: bool
    detail: str
    verdict: Verdict | None = None


def attempt(name: str, check: Check) -> Finding:
    try:
        return Finding(name, True, check())
    except LandwaterError as error:
        return Finding(name, False, str(error))


class Audit(ABC, Generic[AnyRecord]):
    """The audit of one folder. A kind of run adds the checks of its data, and rescoring."""

    unused_options: ClassVar[tuple[str, ...]] = ()

    def __init__(self, folder: Path, record: AnyRecord, options: VerifyOptions) -> None:
        self.folder, self.record, self.options = folder, record, options

    def findings(self) -> list[Finding]:
        checks = {"hashes": self._hashes, **self.data_checks(), "scores": self.check_scores}
        if reason := self.record.model.unrepeatable:
            checks["source"] = lambda: reason
        else:
            checks["self-check"] = self._self_check
        return [attempt(name, check) for name, check in checks.items()]

    @abstractmethod
    def data_checks(self) -> dict[str, Check]: ...

    @abstractmethod
    def check_scores(self) -> str: ...

    def require_scores(self, keys: Iterable[str], recomputed: dict[str, Any]) -> None:
        """Raise unless scores.json has these keys, and all its scores equal the recomputed ones."""
        stored = read_json(self.folder / SCORES)
        if lacking := set(keys) - set(stored):
            raise LandwaterError(f"{SCORES} lacks {some(sorted(lacking))}")
        stored.pop("notes", None)  # A later release may reword them.
        if wrong := list(mismatches(stored, recomputed)):
            raise LandwaterError(f"these differ when recomputed: {some(wrong)}")

    def _hashes(self) -> str:
        names, kind = self.record.sha256, self.record.kind
        if not set(self.record.results) <= set(names):
            raise LandwaterError(
                f"the {kind} is not finished; repeat its `landwater {kind.split()[-1]}` command"
            )
        if absent := [name for name in names if not (self.folder / name).is_file()]:
            raise LandwaterError(f"missing: {', '.join(absent)}")
        if edited := edited_files(self.folder, self.record, names):
            raise LandwaterError(f"changed since the {kind} finished: {', '.join(edited)}")
        return f"{', '.join(names)} match their recorded sha256"

    def _self_check(self) -> str:
        if not self.record.origin.machines:
            raise LandwaterError(f"{self.record.file} names no machine that answered; restore it")
        if (check := self.record.self_check) is None:
            if any(worker.engine == "shared" for worker in self.record.stints):
                return "none recorded, though the shared engine answered; only --model checks it"
            return "none recorded; only points asked with the shared engine get one"
        detail = (
            f"as recorded, shared and plain differed by at most {check.largest_difference:.2g} "
            f"at {check.points} points"
        )
        if not check.passed:
            raise LandwaterError(f"{detail}; repeat the run with --engine plain")
        return detail


def mismatches(stored: Any, again: Any, key: str = "", tolerance: float = 1e-7) -> Iterator[str]:
    """Yield the stored keys whose values differ. Other keys are scores that were added later."""
    if isinstance(stored, list) and isinstance(again, list) and len(stored) == len(again):
        stored, again = dict(enumerate(stored)), dict(enumerate(again))
    if isinstance(stored, dict) and isinstance(again, dict):
        for name, value in stored.items():
            yield from mismatches(value, again.get(name), f"{key}.{name}".lstrip("."), tolerance)
    elif isinstance(stored, float) and isinstance(again, float):
        if not math.isclose(stored, again, rel_tol=tolerance, abs_tol=tolerance):
            yield key
    elif stored != again:
        yield key
