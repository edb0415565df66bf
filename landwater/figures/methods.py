"""The methods paragraph of a paper, written from a run's record and from how it was scored."""

import json
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version

from landwater.errors import Caveat, InputError, some
from landwater.figures.citations import Cite, Parts
from landwater.geo.grid import Point
from landwater.geo.worlds import EARTH, RADIUS_M
from landwater.questions.land_water import LAND_WATER
from landwater.questions.question import Question
from landwater.scoring.bootstrap import DRAWS, FEWEST_TILES
from landwater.scoring.scored import ScoredRun
from landwater.store.arithmetic import PORTABLE
from landwater.store.record import Record, Weights

Text = Iterator[str | Cite]

_EXAMPLE = Point(lat=41, lon=-73)
_REASONING_CUE = "Let's think step by step."
_READOUTS = {
    "first-token": "The answer was read from the log-probability of each candidate's first token",
    "whole": "The answer was read from the log-probability of each candidate's whole text",
    "top-k": "The answer was read from the server's list of likeliest first tokens",
    "votes": "Each sampled reply that named a candidate counted as a vote for it",
    "number": "The model wrote a number, with its tokens constrained to form one",
    "written-number": "The number was read from the model's reply",
}
_TRUTH_SOURCES = {  # By the start of a packaged or official truth's name.
    "Natural Earth": "naturalearth",
    "NOAA ETOPO": "noaa_etopo",
    "LRO LOLA": "smith2010lola",
    "MGS MOLA": "smith2001mola",
    "MESSENGER global DEM": "becker2016mercury",
    "MESSENGER altimeter": "messenger_gtmes",
}


def paragraph(run: ScoredRun) -> Parts:
    """Describe the model, prompt, points, arithmetic, truth, scores and intervals."""
    if record := run.answers.record:
        asking = [*_model(record), *_prompt(run, record), *_readout(run, record), *_points(record)]
    else:
        asking = [
            f"The answers of {run.name} were read from a file, as {run.answers.readout}. "
            "The file does not record the model or the prompt. "
        ]
    caveats = [f"{note} " for note in run.notes() if isinstance(note, Caveat)]
    return [*asking, *_scoring(run), *_intervals(run), *caveats]


def _model(record: Record) -> Text:
    model, workers = record.model, record.stints
    if not isinstance(model, Weights):
        dates = sorted({worker.started[:10] for worker in workers} - {""})
        names = record.usage.answered_by if record.usage else ()
        yield f"We queried {model.name} at {model.base_url} through the {model.service} API"
        yield f", starting on {dates[0]}" if dates else ""
        yield f", with the request fields {model.facts['Request fields']}. "
        yield f"The replies named the model {some(names, 20)}. " * bool(names)
        yield "The server's weights and arithmetic are unknown, so its answers may not repeat. "
        return
    source = f"{model.repo} at revision {model.revision}; " * bool(model.repo)
    files = "; ".join(f"{file.name}, SHA-256 {file.sha256}" for file in model.files)
    machines = record.origin.machines
    yield f"We evaluated {model.name} ({source}{files}) with llama.cpp"
    yield Cite("llamacpp")
    versions = sorted({m.versions.get("llama-cpp-python", "") for m in machines} - {""})
    yield f", through llama-cpp-python {some(versions)}" * bool(versions)
    yield f", in the {record.arithmetic} arithmetic"
    if record.arithmetic == PORTABLE:
        yield ", which gives bit-identical results on any CPU. "
    else:
        cpus = some(dict.fromkeys(machine.cpu for machine in machines))
        yield f" on {cpus}; another CPU or build may round differently. "


def _origin(run: ScoredRun, question: Question) -> Cite | None:
    """Who published this wording, if it is a built-in one that somebody did."""
    with suppress(InputError):
        published = run.task.question(question.name, "number" if run.task.readouts else None)
        if published.message not in question.message:
            return None
        if question.task == LAND_WATER and question.name in ("hemisphere", "signed", "nsew", "deg"):
            return Cite("henry2025blind" if question.name == "hemisphere" else "vazquez2026land")
        if question.task == "continents":
            return Cite("strakhov2026decision")
        if question.task in RADIUS_M and question.task != EARTH:
            return Cite("rank2026moonmapbench")
    return None


def _quoted(text: str) -> str:
    return "“" + text.replace("\n", "\\n") + "”"


def _prompt(run: ScoredRun, record: Record) -> Text:
    question, options = record.question, record.prompt.options
    yield f"Each point was asked in {len(question.wordings)} wordings. " * bool(question.wordings)
    yield f"At latitude {_EXAMPLE.lat}, longitude {_EXAMPLE.lon}, the message was "
    for i, each in enumerate(question.each_wording):
        yield "; or " * bool(i) + _quoted(each.message_at(_EXAMPLE))
        if origin := _origin(run, each):
            yield ", which takes its question from earlier work"
            yield origin
        if question.wordings and each.prefill:
            yield f", with the answer prefilled with {_quoted(each.prefill)}"
    yield ". "
    yield from _examples(question)
    if options.completion:
        yield "The prompt was plain text, with no chat template. "
    elif isinstance(record.model, Weights):
        whose = "a custom" if options.template else "the model's"
        variables = ", ".join(f"{k}={json.dumps(v)}" for k, v in options.variables.items())
        yield f"The prompt used {whose} chat template{f' ({variables})' * bool(variables)}. "
    if options.system is not None:
        yield f"The system message was {_quoted(options.system)}. "
    if prefill := options.prefill + question.prefill * (not question.wordings):
        yield f"The answer was prefilled with {_quoted(prefill)}. "


def _examples(question: Question) -> Text:
    if examples := {e.point: e for each in question.each_wording for e in each.examples}:
        places = ", ".join(f"({point.lat:g}, {point.lon:g})" for point in examples)
        yield f"Before it came {len(examples)} answered examples, at {places}. "


def _readout(run: ScoredRun, record: Record) -> Text:
    question, thinking = record.question, run.heading()["thinking"]
    if record.think:
        yield f"The model first reasoned for up to {record.think:,} tokens"
        if _REASONING_CUE in record.prompt.text:
            yield f", cued by {_quoted(_REASONING_CUE)}"
            yield Cite("kojima2022large")
        yield (
            f"; {thinking['cut_short']:.1%} of its thoughts were cut short. " if thinking else ". "
        )
    readouts = dict.fromkeys(each.readout_name for each in question.each_wording)
    first, *others = (_READOUTS.get(name, f"The readout was {name}") for name in readouts)
    yield first + "".join(f"; for some wordings, {o[0].lower()}{o[1:]}" for o in others)
    if question.number and question.number.scale:
        yield ", and the estimate is the expected rating"
        yield Cite("manvi2024biased")
    elif question.bands or (question.number and question.number.edges):
        yield ", and the estimate is the median of the distribution over the bands"
    yield ". "
    if any(
        q.candidates and q.candidates.all_texts != q.candidates.texts for q in question.each_wording
    ):
        yield "Where a candidate had several names or spellings, their probabilities were added. "
    if question.wordings:
        how = "votes were pooled" if "votes" in readouts else "log-probabilities were averaged"
        how = how if question.candidates else "numbers were averaged"
        yield f"At each point, the wordings' {how}. "
    if record.samples or record.sampling:
        settings = record.sampling.given if record.sampling else {}
        if isinstance(record.model, Weights):
            settings |= {"seed": record.grid.seed}
        listed = ", ".join(f"{key.replace('_', '-')} {value}" for key, value in settings.items())
        count = record.samples or 1
        yield f"Each point had {count:,} sample{'s' * (count > 1)}{f' ({listed})' * bool(listed)}. "


def _points(record: Record) -> Text:
    grid = record.grid
    where = f"the cell centres of a grid with a step of {grid.step_deg:g}°"
    if grid.at:
        where = f"those of {grid.at}"
    elif grid.jitter:
        where = f"drawn at random, one in each cell of a grid with a step of {grid.step_deg:g}°"
    yield f"The points were {where}"
    yield f", keeping one row and column in {grid.stride}" * (grid.stride > 1)
    yield f", within {grid.region.title}" if grid.region else ""
    yield f", of which {grid.points:,} were sampled at random" if grid.points else ""
    yield f" (seed {grid.seed}). " if grid.points or grid.jitter else ". "


def _scoring(run: ScoredRun) -> Text:
    truth, options, task = run.truth.used, run.options, run.task
    yield f"We scored {len(run):,} points"
    if (lattice := run.answers.lattice) and (options.stride > 1 or not run.answers.record):
        yield f" of a grid with a step of {lattice.label}"
    yield f" within {run.answers.region.title}" if options.region and run.answers.region else ""
    yield f" with landwater {version('landwater')}"
    yield Cite("landwater")
    if task.name == LAND_WATER or task.name in RADIUS_M:
        yield ", following an earlier evaluation"
        yield Cite("henry2025blind" if task.name == LAND_WATER else "rank2026moonmapbench")
    yield f". The truth was {truth.name}"
    if truth.source in ("builtin", "official"):
        yield from (
            Cite(key) for name, key in _TRUTH_SOURCES.items() if truth.name.startswith(name)
        )
    elif truth.sha256:
        yield f" (SHA-256 {truth.sha256})"
    yield f", with lakes counted as {options.lakes}. " if "lakes" in task.score_options else ". "
    if task.threshold_label:
        yield f"A point counts as {task.threshold_label} {options.threshold:g}. "
    for metric in task.metrics[:2]:
        weighted = metric.weighted and run.weighting != "equal"
        weights = "weighted by the cosine of latitude" if weighted else "unweighted"
        yield f"{metric.name}, {weights}, is {metric.meaning[0].lower()}{metric.meaning[1:]} "


def _intervals(run: ScoredRun) -> Text:
    if (tiles := run.tiles).count < FEWEST_TILES:
        yield "The points lie in too few tiles of the map for intervals. "
        return
    yield "The 95% intervals are percentiles of a spatial block bootstrap"
    yield Cite("hall1985resampling")
    yield (
        f", with {DRAWS:,} resamples of the {tiles.count:,} tiles of {tiles.size_deg:g}° that "
        "hold points. "
    )
