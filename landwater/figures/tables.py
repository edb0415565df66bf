"""A run's scores as tables of text, which the terminal, Markdown and the page all show."""

from collections.abc import Sequence
from dataclasses import replace

from landwater.errors import some
from landwater.geo.grid import QUADRANTS
from landwater.scoring.bootstrap import FEWEST_TILES, TILE_DEG
from landwater.scoring.lens import SHOWN_LAYERS, evenly
from landwater.scoring.metrics import Metric, QuadrantRow, Scores, Table, show
from landwater.scoring.routing import TARGETS
from landwater.scoring.scored import FEWEST_POINTS, LOW_MASS, ScoredRun
from landwater.scoring.task import Task
from landwater.store.arrays import TOKENS

_READOUTS = {"logits": "log-probabilities", "probability": "probabilities"}
_MOST_NAMED = 20
_NEGLIGIBLE = 0.005  # Two fits of the same facts differ by less, through their penalties.


def card(run: ScoredRun, name: str | None = None) -> Table:
    task, scores = run.task, run.scores
    baselines = {task.baselines[key]: each for key, each in scores["baselines"].items() if each}
    others = {"Worst case": run.worst_case} if run.worst_case else {}
    others |= {baseline.label: each for baseline, each in baselines.items()}
    rows = [["", "Score", "95% interval", *others]]
    rows += [
        [
            m.label(run.weighting),
            m.show(scores),
            m.interval(scores),
            *map(m.show, others.values()),
        ]
        for m in task.metrics
    ]
    where = f"on the {scores['grid']} grid" if scores["grid"] else "on no grid"
    where += ", jittered" * run.answers.is_jittered
    where += f", in {run.answers.region.title}" if run.answers.region else ""
    readout = _READOUTS.get(scores["readout"], scores["readout"])
    heading = [
        name or run.name,
        f"{task.title}: {len(run):,} points {where}, read as {readout}",
        truth_line(scores["truth"]),
    ]
    ceilings = ", ".join(baseline.label for baseline in baselines if baseline.ceiling)
    notes = [f"Ceilings, made from the truth: {ceilings}."] * bool(ceilings)
    notes += task.remarks(run, scores, run.layers)
    if thinking := scores["thinking"]:
        notes.append(
            "{thoughts:,} thoughts of {shortest:,} to {longest:,} tokens, {mean_tokens:,.0f} on "
            "average; {cut_short:.1%} were cut short at {budget:,}.".format_map(thinking)
        )
    if (mass := scores["answer_mass"] or 0) >= LOW_MASS:  # Less is already in the notes.
        notes.append(f"{mass:.1%} of the model's probability fell on an allowed answer.")
    return Table(heading, rows, notes + scores["notes"])


def score_tables(run: ScoredRun, name: str | None = None) -> list[Table]:
    """Lay out all that `score` prints of a run."""
    tables = run.task.tables(run.scores)
    if "layers" in run.scores:
        tables.append(_layers(run))
    if run.routing:
        tables.append(_routing(run.routing.scores))
    if run.wordings:
        tables.append(run.wordings.table())
    tables.append(card(run, name))
    return [*tables, _groups(run)] if run.options.by else tables


def truth_line(truth: Scores) -> str:
    source = "" if truth["source"] == "column" else f" ({truth['source']})"
    return f"Truth: {truth['name']}{source}"


def quadrants(runs: Sequence[ScoredRun]) -> Table:
    """Runs of one task, side by side. Several are numbered, to keep the columns narrow."""
    task, by_run = runs[0].task, [run.quadrants for run in runs]
    numbers = [f"Run {i + 1}" for i in range(len(runs))] if len(runs) > 1 else ["Model"]
    heading = [f"{task.title}, by quadrant"]
    heading += [f"{number}: {run.name}" for number, run in zip(numbers, runs, strict=True)]

    def cell(run: Scores, row: QuadrantRow, quadrant: str) -> str:
        metrics = filter(None, (row.metric, row.truth))
        answered, *true = (
            show(run[m.key][quadrant] if quadrant else run[m.key], m.form) for m in metrics
        )
        return f"{answered} ({true[0]})" if true else answered

    rows = [
        [f"{quadrant} {row.metric.name}{' (truth)' * bool(row.truth)}".strip()]
        + [cell(run, row, quadrant) for run in by_run]
        for row in task.quadrant_rows()
        for quadrant in (QUADRANTS if row.each else [""])
    ]
    notes = [
        f"{number}: {note}" if len(runs) > 1 else note
        for number, run in zip(numbers, by_run, strict=True)
        for note in [run.get("verdict"), *run["notes"]]
        if note
    ]
    return Table(heading, [["", *numbers], *rows], notes)


def marked(entry: Scores, text: str) -> str:
    """Add to a text about a run's scores that it gives one answer everywhere, if it does."""
    return f"{text} (always {answer})" if (answer := entry.get("constant_answer")) else text


def _layers(run: ScoredRun) -> Table:
    layers, shown = run.scores["layers"], run.task.metrics[:3]
    header = ["Layer", *(metric.label(run.weighting) for metric in shown)]
    rows = [
        [str(number), *(metric.with_interval(layers[number - 1]) for metric in shown)]
        for number in evenly(len(layers), SHOWN_LAYERS)
    ]
    note = "The last layer is the run's answer. Brackets hold 95% intervals."
    note += " --json has every layer." * (len(rows) < len(layers))
    return Table(["The answer as each layer would give it"], [header, *rows], [note])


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


def groups_title(task: Task, by: str | None) -> str:
    return f"{task.title}, by {str(by).rpartition(':')[2]}"


def judged(scores: Scores) -> dict[str, Scores]:
    """The groups of a run's or a leaderboard's scores that are large enough to judge."""
    return {name: group for name, group in scores["groups"].items() if not group["too_small"]}


def group_notes(task: Task, scores: Scores) -> list[str]:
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


def _groups(run: ScoredRun) -> Table:
    """Tabulate each group's first two scores, and the baselines' first."""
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
    return Table(
        [groups_title(task, run.options.by)], [header, *rows], notes + group_notes(task, scores)
    )
