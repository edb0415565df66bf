"""Audit runs, and give each one verdict."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from landwater.audit.agreement import Verdict, worst
from landwater.audit.answers import AnswersAudit
from landwater.audit.checks import Audit, Finding
from landwater.audit.probe import ProbeAudit, TaskProbeAudit
from landwater.base.options import VerifyOptions
from landwater.base.settings import Compute
from landwater.errors import InputError, LandwaterError, some
from landwater.models.names import pin_to_run
from landwater.store.record import (
    BaseRecord,
    ProbeRecord,
    Record,
    TaskProbeRecord,
    Weights,
    kind_of,
    read_record_as,
)

AUDITS: dict[type[BaseRecord], type[Audit[Any]]] = {
    Record: AnswersAudit,
    ProbeRecord: ProbeAudit,
    TaskProbeRecord: TaskProbeAudit,
}


def verify(folders: Sequence[Path], options: VerifyOptions) -> list[dict[str, Any]]:
    """Return what `verify --json` prints. A run that passes with no model asked has no verdict."""
    if not options.model:
        options.refuse(["all", "exact", "sample", "threads"], "needs --model")
    if options.all:
        options.refuse(["sample"], "does nothing beside --all")
    audits = [_open(folder, options) for folder in dict.fromkeys(folders)]
    unused = set.intersection(*(set(audit.unused_options) for audit in audits))
    options.refuse(sorted(unused), f"does not apply to {audits[0].record.kind}s")
    findings = {audit: audit.findings() for audit in audits}
    if options.model:
        _add_model_checks(findings, options)
    return [_summary(audit.folder, results) for audit, results in findings.items()]


def _open(folder: Path, options: VerifyOptions) -> Audit[Any]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a run folder; only a run has the record to verify")
    kind = kind_of(folder)
    record = read_record_as(kind, folder)
    if options.model and (reason := record.model.unrepeatable):
        raise InputError(f"{folder}: {reason}; verify it without --model")
    return AUDITS[kind](folder, record, options)


def _add_model_checks(findings: dict[Audit[Any], list[Finding]], options: VerifyOptions) -> None:
    """Check the weights, then repeat each run's work. The model is hashed and loaded once."""
    from landwater.audit.reask import ask_again
    from landwater.audit.refit import fit_again, fit_task_again
    from landwater.backends.choose import choose_backend
    from landwater.models.weights import hashes

    repeats: dict[type[BaseRecord], Any] = {
        Record: ("answers", ask_again),
        ProbeRecord: ("predictions", fit_again),
        TaskProbeRecord: ("predictions", fit_task_again),
    }

    @cache
    def load(model: str) -> tuple[Any, list[str]]:
        backend = choose_backend(model, Compute.of(options.pick("threads") | {"engine": "plain"}))
        return backend, hashes(backend.paths, afresh=True)

    for audit, results in findings.items():
        backend, sha256 = load(_pinned(str(options.model), audit.record.model))
        results.append(_check_weights(audit.record.model, backend.paths[0], sha256))
        if not results[-1].passed:
            continue
        name, repeat = repeats[type(audit.record)]
        try:
            verdict, detail = repeat(audit, backend)
        except LandwaterError as error:
            verdict, detail = Verdict.FAILED, str(error)
        if options.exact and verdict is Verdict.WITHIN_TOLERANCE:
            detail += "; --exact does not accept that"
        results.append(Finding(name, verdict.passes(exact=options.exact), detail, verdict))


def _pinned(model: str, weights: Weights) -> str:
    """The name of the run's repository means the commit and file that the run recorded."""
    file = weights.files[0].name if weights.files else ""
    return pin_to_run(model, repo=weights.repo, revision=weights.revision, file=file)


def _check_weights(recorded: Weights, path: Path, sha256: list[str]) -> Finding:
    if sha256 == [file.sha256 for file in recorded.files]:
        return Finding("weights", True, "the model matches the recorded sha256")
    files = some(f"{file.name} (sha256 {file.sha256})" for file in recorded.files)
    problem = f"{path.name} is not the recorded {files or recorded.name}"
    fix = "the weights that the run used"
    if recorded.repo:
        fix = f"--model {_pinned(f'hf:{recorded.repo}', recorded)}"
    return Finding("weights", False, f"{problem}; give {fix}")


def _summary(folder: Path, findings: list[Finding]) -> dict[str, Any]:
    verdicts = [f.verdict or Verdict.FAILED for f in findings if f.verdict or not f.passed]
    return {
        "run": str(folder),
        "passed": all(finding.passed for finding in findings),
        "verdict": worst(verdicts) if verdicts else None,
        "checks": list(map(asdict, findings)),
    }
