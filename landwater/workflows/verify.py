"""Audit runs, and give each one verdict."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from landwater.base.options import VerifyOptions
from landwater.errors import InputError
from landwater.scoring.agreement import Verdict
from landwater.store.record import is_probe, read_record
from landwater.workflows.audit import Audit, Finding
from landwater.workflows.probe_audit import ProbeAudit


def verify(folders: Sequence[Path], options: VerifyOptions) -> list[dict[str, Any]]:
    """What `verify --json` prints. A run that passes with no model asked has no verdict."""
    if not options.model:
        options.refuse(["all", "exact", "sample", "threads"], "needs --model")
    if options.all:
        options.refuse(["sample"], "does nothing beside --all")
    if all(map(is_probe, folders)):
        options.refuse(["sample", "truth"], "is for runs, not probes")
    findings = {
        folder: (
            ProbeAudit(folder) if is_probe(folder) else Audit(folder, options.truth)
        ).findings()
        for folder in folders
    }
    if options.model:
        for folder in (folder for folder in folders if not is_probe(folder)):
            if reason := read_record(folder).model.unrepeatable:
                raise InputError(f"{folder}: {reason}; verify it without --model")
        from landwater.workflows.probe_repeat import repeat
        from landwater.workflows.reask import Reasker

        reasker = Reasker(options)
        for folder, own in findings.items():
            own += repeat(folder, options) if is_probe(folder) else reasker.findings(folder)
    return [_summary(folder, own) for folder, own in findings.items()]


def _summary(folder: Path, findings: list[Finding]) -> dict[str, Any]:
    verdicts = [f.verdict or Verdict.FAILED for f in findings if f.verdict or not f.passed]
    return {
        "run": str(folder),
        "passed": all(finding.passed for finding in findings),
        "verdict": max(verdicts, key=list(Verdict).index, default=None),
        "checks": list(map(asdict, findings)),
    }
