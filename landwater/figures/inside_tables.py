"""Tables of what was read inside the model: its layers and its experts."""

from collections.abc import Iterator
from dataclasses import replace

from landwater.scoring.lens import SHOWN_LAYERS, evenly
from landwater.scoring.metrics import Metric, Scores, Table
from landwater.scoring.routing import TARGETS
from landwater.scoring.scored import ScoredRun
from landwater.store.arrays import TOKENS

_NEGLIGIBLE = 0.005  # Two fits of the same facts differ by less, through their penalties.


def inside_tables(run: ScoredRun) -> Iterator[Table]:
    if layers := run.scores.get("layers"):
        shown = run.task.metrics[:3]
        header = ["Layer", *(metric.label(run.weighting) for metric in shown)]
        rows = [
            [str(number), *(metric.with_interval(layers[number - 1]) for metric in shown)]
            for number in evenly(len(layers), SHOWN_LAYERS)
        ]
        notes = ["The last layer is the run's answer. Brackets hold 95% intervals."]
        notes += ["--json has every layer."] * (len(rows) < len(layers))
        yield Table(["The answer as each layer would give it"], [header, *rows], [" ".join(notes)])
    if experts := run.scores.get("experts"):
        yield _routing(experts)


def _routing(scores: Scores) -> Table:
    heading = ["What the chosen experts tell of a place, in tiles held out from the fit"]
    header = ["", "Digits and letters", *(f"Experts at the {token}" for token in TOKENS)]
    if not scores["digits"]:
        return Table(heading, [header], ["These points lie in too few tiles to hold some out."])
    targets = [metric for metric in TARGETS if metric.key in scores["digits"]]
    rows = [[m.name, *(m.with_interval(scores[k]) for k in ("digits", *TOKENS))] for m in targets]
    notes = [_verdict(metric, scores) for metric in targets]
    notes.append(
        "Digits and letters are those of the coordinates, with no model. Beating them may show "
        "only a sense of which places are near each other; `landwater probe --task` tests that."
    )
    return Table(heading, [header, *rows], notes)


def _verdict(target: Metric, scores: Scores) -> str:
    gain, findings = replace(target, key=f"{target.key}_over_digits"), []
    for token in TOKENS:
        if ends := scores[token]["intervals"][gain.key]:
            more, less = ends[0] > _NEGLIGIBLE, ends[1] < -_NEGLIGIBLE
            word = "more" if more else "less" if less else "no clear difference"
            findings.append(f"at the {token} {word}, {gain.with_interval(scores[token])}")
    if not findings:
        return f"Of {target.key}, these points are too few or too alike to say."
    return f"What routing tells of {target.key}, against the digits: {'; '.join(findings)}."
