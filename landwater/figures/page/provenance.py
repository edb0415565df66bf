"""How a run was made, by label."""

from landwater.scoring.scored import ScoredRun
from landwater.store.record import ANSWERS, Record


def provenance(run: ScoredRun) -> dict[str, str]:
    record, truth = run.answers.record, run.truth.used
    bare = {"Source": "An answers file, with no record of how its answers were made"}
    facts = _recorded(record) if record else bare
    facts["Truth"] = truth.name + f", sha256 {truth.sha256}" * bool(truth.sha256)
    return {label: text for label, text in facts.items() if text}


def _recorded(record: Record) -> dict[str, str]:
    check, usage = record.self_check, record.usage
    work = f"{record.decoded_tokens:,} tokens decoded in {record.seconds:,.0f} s"
    first_tokens = () if record.prompt.whole_answers else record.prompt.answer_pieces
    sampling = {"samples": record.samples} | (record.sampling.given if record.sampling else {})
    return record.model.facts | {
        "Answered by": ", ".join(usage.answered_by) if usage else "",
        "Question": ", ".join(each.name for each in record.question.each_wording),
        "Example prompt": record.prompt.text,
        "Answer tokens": " ".join(map(repr, first_tokens)),
        "Thinking": f"up to {record.think:,} tokens" if record.think else "",
        "Sampling": ", ".join(f"{k} {v:g}" for k, v in sampling.items() if v is not None),
        "Work": usage.summary if usage else work,
        "Arithmetic": record.arithmetic or "",
        "Machines": "\n".join(
            ", ".join([machine.cpu, *map(" ".join, machine.versions.items())])
            for machine in record.origin.machines
        ),
        "Self-check": f"shared and plain differed by at most {check.largest_difference:.2g}"
        if check
        else "",
        "Reused": "\n".join(f"{each.points:,} points of {each.run}" for each in record.reused),
        f"{ANSWERS} sha256": record.sha256.get(ANSWERS, "none: the run is unfinished"),
    }
