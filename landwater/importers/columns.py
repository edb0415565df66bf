"""What the columns of an answers file mean: the most exact form of answer that they hold."""

from dataclasses import replace

import numpy as np

from landwater.errors import InputError, some
from landwater.importers.answer_column import (
    HEIGHT_NAMES,
    ambiguous,
    is_metadata,
    is_named_as_answer,
    only_column,
    possible_columns,
)
from landwater.importers.table import column_name, read_quantity
from landwater.importers.votes import Columns, Reading, read_counts, read_votes
from landwater.questions import bands
from landwater.questions.candidates import two_way
from landwater.questions.elevation import UNKNOWN_BODY
from landwater.questions.land_water import land_water_question
from landwater.questions.question import Question
from landwater.readouts.number import echo_share
from landwater.store.fields import Fields, to_number

_HIGHEST_M = 1e7
_FILL_VALUES = (-9999, -32767, -32768, -99999)
_LAND_WATER = land_water_question("hemisphere")
_VAGUE = ("probability", "prob", "p")  # Of Land, or of the answer beside it.
_PROBABILITIES = ("logp_land", "votes_land", "p_land_vs_water", "log_odds", "p_land", "p_answer")
_BITS = {"1": 0, "1.0": 0, "true": 0, "0": 1, "0.0": 1, "false": 1}  # As an index of Land, Water.


def read_answers(fields: Fields, question: Question | None) -> Reading:
    """Read the columns as answers to `question` if possible, else as land and water or heights."""
    fields = _chosen_columns(_by_label(fields, question).filled(), question)
    if question:
        read = _land_water if question.answers else _choices if question.classes else _quantities
        if reading := read(fields, question):
            return reading
    names = fields.text.columns
    reading = None if "truth_m" in names else _land_water(fields, _LAND_WATER)
    if reading and reading.is_vague and names.isin(HEIGHT_NAMES).any():
        raise InputError(
            f"{fields.path} may hold heights or land and water; say which with --task "
            "land-water, or --task earth, moon, mars or mercury"
        )
    if reading := reading or _quantities(fields, None) or _land_water(fields, _LAND_WATER):
        return reading
    wanted = "logp_land and logp_water, p_land, a column of Land and Water, or elevation_m"
    wanted += "; for other answers, add --task"
    if question and question.classes:
        wanted = f"a column named answer that holds {some(question.classes.texts, 3)}"
    elif question and not question.answers:
        wanted = f"a column of numbers, named {question.quantity} or given with --answer-column"
    raise InputError(
        f"{fields.source} has no answers among its filled columns ({some(names, 8)}); "
        f"it needs {wanted}"
    )


def _by_label(fields: Fields, question: Question | None) -> Fields:
    """Rename probabilities that go by an answer's words: `p_tierra` becomes `p_land`."""
    if not (question and (candidates := question.candidates)):
        return fields
    names = {
        column_name(f"{kind}_{text}"): column_name(f"{kind}_{label}")
        for kind in ("p", "logp")
        for text, label in zip(candidates.texts, candidates.labels, strict=True)
    }
    names = {old: new for old, new in names.items() if new not in fields.text}
    chosen = names.get(fields.answer_column, fields.answer_column)
    return replace(fields, text=fields.text.rename(columns=names), answer_column=chosen)


def _chosen_columns(fields: Fields, question: Question | None) -> Fields:
    """Keep only the column that the user named, and those that it is read with."""
    if not (chosen := fields.answer_column):
        return fields
    if chosen not in fields.text:
        raise InputError(f"{fields.source} has no answer in {chosen}; check --answer-column")
    candidates = (question and question.candidates) or _LAND_WATER.candidates
    assert candidates
    kept = {"lat", "lon", "truth_m", "p_answer", chosen}
    for kind, more in (("logp", []), ("p", ["mass_land_water"]), ("votes", ["no_vote"])):
        if chosen in (group := [column_name(f"{kind}_{label}") for label in candidates.labels]):
            kept |= {*group, *more}
    if chosen == (question.quantity if question and question.number else "elevation_m"):
        kept |= {name for name in fields.text if name.startswith(("logp_", "votes_"))}
    if chosen == "p_answer":
        return replace(fields, answer_column="")
    return replace(fields, text=fields.text.loc[:, fields.text.columns.isin(kept)])


def _numbers(fields: Fields, names: list[str], low: float, high: float) -> np.ndarray:
    """(rows, names). A row that was not answered is NaN throughout."""
    values = np.column_stack([fields.numbers(name, low, high, gaps=True) for name in names])
    gaps = np.isnan(values)
    for name, gap in zip(names, gaps.T, strict=True):
        # Such a gap is often an answer too unlikely to be listed, so the row has not failed.
        least = "-inf" if low < 0 else "0"
        problem = f"is missing from an answered row (no probability is {least})"
        fields.refuse(gap & ~gaps.all(axis=1), problem, name)
    return values


def _logp(fields: Fields, names: list[str]) -> np.ndarray:
    return _numbers(fields, list(map(column_name, names)), -np.inf, 1e30)


def _logp_columns(fields: Fields, names: list[str], logp: np.ndarray) -> Columns:
    """`mass` is left out when the values are raw logits, and so add up to more than 1."""
    fields.refuse(np.isinf(logp).all(axis=1), "no answer has any probability")
    with np.errstate(invalid="ignore"):
        total = np.logaddexp.reduce(logp, axis=1)
    mass = {} if (total >= 0.01).any() else {"mass": np.exp(total).clip(max=1)}
    return dict(zip(names, logp.T, strict=True)) | mass


def _from_logp(fields: Fields, question: Question, logp: np.ndarray) -> Reading:
    candidates = question.candidates
    assert candidates
    raw = _logp_columns(fields, candidates.logp_columns, logp)
    with np.errstate(invalid="ignore"):
        columns = {candidates.derived: candidates.derive(logp)} | candidates.readings(logp) | raw
    return Reading(question.task, candidates.read_as, columns, ~np.isnan(logp[:, 0]))


def _choices(fields: Fields, question: Question) -> Reading | None:
    """Read classes from their `logp_`, `p_` or `votes_` columns, or else from their words."""
    classes = question.classes
    assert classes
    missing = [name for name in classes.logp_columns if column_name(name) not in fields.text]
    if not missing:
        return _from_logp(fields, question, _logp(fields, classes.logp_columns))
    if set(shares := [column_name(f"p_{label}") for label in classes.labels]) <= set(fields.text):
        with np.errstate(divide="ignore"):
            return _from_logp(fields, question, np.log(_numbers(fields, shares, 0, 1)))
    reading = read_counts(fields, question) or read_votes(fields, question)
    if reading and len(missing) < len(classes.labels):
        note = f"The logp_ columns lack {some(missing, 3)}, so the answers' words are scored."
        return replace(reading, notes=(*reading.notes, note))
    return reading


def _numeric_column(fields: Fields, names: tuple[str, ...]) -> str | None:
    """The model's column, if the file has numbers under one of these names."""
    read, unread = {}, []
    for name, values in possible_columns(fields).items():
        numeric = ~np.isnan(list(map(to_number, values)))
        # `answers` lists each sample's number, in landwater's files and in MoonMapBench's.
        if name == "answers" or is_metadata(name):
            continue
        if name in names or (numeric.any() and numeric.mean() > 0.5):
            read[name] = fields.text[name].map(to_number).to_numpy(float)
        elif is_named_as_answer(name) and any(map(str.isdigit, "".join(values))):
            unread.append(name)
    return only_column(fields, read, unread) if set(names) & set(read) else None


def _quantities(fields: Fields, question: Question | None) -> Reading | None:
    """Read the numbers of a task file's question, or else heights."""
    names, custom = fields.text.columns, question if question and question.number else None
    quantity, limit = (custom.quantity, 1e30) if custom else ("elevation_m", _HIGHEST_M)
    chosen = fields.answer_column
    if chosen and not (question or chosen in HEIGHT_NAMES or "truth_m" in names):
        return None
    if not (column := chosen or _numeric_column(fields, (quantity,) if custom else HEIGHT_NAMES)):
        return None
    estimate = read_quantity(fields, column, limit)
    columns, answered = {quantity: estimate}, ~np.isnan(estimate)
    if "truth_m" in names and not custom:
        columns["truth_m"] = read_quantity(fields, "truth_m", limit)
        fields.refuse(answered & np.isnan(columns["truth_m"]), "is not a number", "truth_m")
        filled = answered & np.isin(columns["truth_m"], _FILL_VALUES)
        fields.refuse(filled, "stands for no data, and is not a height", "truth_m")
    options, readout = bands.find_columns(names)[0], "bands"
    if custom and custom.candidates:
        options, readout = custom.candidates.logp_columns, custom.candidates.read_as
    if not (present := [name for name in options if column_name(name) in names]):
        where = {name: fields.numbers(name) for name in ("lat", "lon")}
        columns["echo"], readout = echo_share(estimate[:, None].tolist(), **where), "number"
    elif missing := [name for name in options if name not in present]:
        raise InputError(f"{fields.path} lacks {some(missing)}; add it, or drop all logp_ columns")
    if raw := present or [name for name in ["logp_number"] if name in names]:
        logp = _logp(fields, raw)
        fields.refuse(answered & np.isnan(logp[:, 0]), "is not a number", column_name(raw[0]))
        columns |= _logp_columns(fields, raw, logp)
    if any(name.startswith("votes_") for name in names):
        columns.pop("echo", None)
        readout = "votes"
    return Reading(custom.task if custom else UNKNOWN_BODY, readout, columns, answered)


def _land_water(fields: Fields, question: Question) -> Reading | None:
    exact = _probabilities(fields, question)
    if exact and exact.answered.all():
        return exact
    votes = read_votes(fields, question, _BITS, named_only=bool(exact))
    if not (exact and votes):
        return exact or votes
    if (spare := votes.answered & ~exact.answered).any():
        says, vote = np.sign(exact.columns["log_odds"]), votes.columns["vote"]
        if ((says > 0) & (vote == 1)).any() or ((says < 0) & (vote == 0)).any():
            columns = (name for name in (*_PROBABILITIES, *_VAGUE) if name in fields.text)
            raise ambiguous(fields, [next(columns), votes.column])
        note = f"{spare.sum():,} answers have no probability, so all are scored as votes."
        return replace(votes, notes=(*votes.notes, note))
    return exact


def _probabilities(fields: Fields, question: Question) -> Reading | None:
    names = set(fields.text.columns)
    if {"logp_land", "logp_water"} <= names:
        return _from_logp(fields, question, _logp(fields, ["logp_land", "logp_water"]))
    if counted := read_counts(fields, question):
        return counted
    if "p_land_vs_water" in names:
        return _from_p(question, fields.numbers("p_land_vs_water", 0, 1, gaps=True))
    if "log_odds" in names:
        log_odds = fields.numbers("log_odds", -np.inf, np.inf, gaps=True)
        return Reading(question.task, "logits", two_way(log_odds, np.zeros(1)), ~np.isnan(log_odds))
    name = next((name for name in ("p_land", "p_answer", *_VAGUE) if name in names), "")
    if not name and (chosen := fields.answer_column) and chosen not in HEIGHT_NAMES:
        name = chosen if any(0 < to_number(cell) < 1 for cell in fields.text[chosen]) else ""
    if not name:
        return None
    land = fields.numbers(name, 0, 1, gaps=True)
    # Beside either of these, p_land is over the whole vocabulary and not two-way.
    if name != "p_answer" and (others := names & {"p_water", "mass_land_water"}):
        other = _numbers(fields, [name, max(others)], 0, 1.001)[:, 1]
        mass = land + other if "p_water" in others else other
        fields.refuse(mass == 0, "neither answer has any probability")
        fields.refuse((mass > 1.02) | (land > 1.02 * mass), "the probabilities do not add up")
        return _from_p(question, (land / mass).clip(max=1), mass=mass.clip(max=1))
    if name in ("p_land", fields.answer_column):
        return _from_p(question, land)
    votes = read_votes(fields, question, _BITS, named_only=True)
    vote = votes.columns["vote"] if votes else np.full(len(land), -1)
    if name == "p_answer":
        fields.refuse((vote >= 0) & (land < 0.5), "makes the other answer the likelier", name)
        p_land = np.select([vote == 0, vote == 1], [land, 1 - land], np.nan)
        return votes and _from_p(question, p_land)
    if (odd := ((vote == 1) & (land > 0.5)) | ((vote == 0) & (land < 0.5))).any():
        raise InputError(
            f"{fields.path}: {name} is ambiguous, since as P(Land) it contradicts the answer on "
            f"line {fields.text.index[odd][0]}; rename it p_answer if it is the probability of "
            "the answer given, or p_land if it is that of Land"
        )
    return replace(_from_p(question, land), is_vague=not votes)


def _from_p(question: Question, p_land: np.ndarray, **more: np.ndarray) -> Reading:
    with np.errstate(divide="ignore"):
        columns = {"p_land": p_land, **more, "log_odds": np.log(p_land) - np.log(1 - p_land)}
    return Reading(question.task, "probability", columns, ~np.isnan(p_land))
