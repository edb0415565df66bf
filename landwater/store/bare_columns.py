"""What the columns of a bare file mean: the most exact form of answer that they hold."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from landwater.errors import InputError, some
from landwater.questions import bands
from landwater.questions.candidates import two_way
from landwater.questions.elevation import UNKNOWN_BODY
from landwater.questions.land_water import land_water_question
from landwater.questions.question import Question
from landwater.readouts.number import echo_share
from landwater.store.bare_votes import Columns, Reading, read_counts, read_votes
from landwater.store.fields import Fields
from landwater.store.table import column_name

_HIGHEST_M = 1e7
_FILL_VALUES = (-9999, -32767, -32768, -99999)
_LAND_WATER = land_water_question("hemisphere")
_VAGUE = ("probability", "prob", "p")  # Of Land, or of the answer beside it.
_BITS = {"1": 0, "1.0": 0, "true": 0, "0": 1, "0.0": 1, "false": 1}  # As an index of Land, Water.


def read_answers(fields: Fields, question: Question | None) -> Reading:
    fields = fields.filled()
    if question and (found := _reader(question)(fields, question)):
        return found
    names = fields.text.columns
    found = None if "truth_m" in names else _land_water(fields, _LAND_WATER)
    if found and found.is_vague and "elevation_m" in names:
        raise InputError(
            f"{fields.path} may hold heights or land and water; say which with --task "
            "land-water, or --task moon, mars or mercury"
        )
    if found := found or _heights(fields, None) or _land_water(fields, _LAND_WATER):
        return found
    wanted = "logp_land and logp_water, p_land, a column of Land and Water, or elevation_m"
    wanted += "; for other answers, add --task"
    if question and _reader(question) is _choices and question.candidates:
        wanted = f"a column named answer that holds {some(question.candidates.texts, 3)}"
    raise InputError(
        f"{fields.source} has no answers among its filled columns ({some(names, 8)}); "
        f"it needs {wanted}"
    )


def _reader(question: Question) -> Callable[[Fields, Question], Reading | None]:
    """Some readings have forms of their own in other people's files."""
    if question.candidates is None:
        return _heights
    return {"p_land": _land_water, "elevation_m": _heights}.get(
        question.candidates.derived, _choices
    )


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


def _logp(fields: Fields, names: list[str]) -> tuple[np.ndarray, Columns]:
    """`mass` is left out when the values are raw logits, and so add up to more than 1."""
    logp = _numbers(fields, list(map(column_name, names)), -np.inf, 1e30)
    fields.refuse(np.isinf(logp).all(axis=1), "no answer has any probability")
    with np.errstate(invalid="ignore"):
        total = np.logaddexp.reduce(logp, axis=1)
    mass = {} if (total >= 0.01).any() else {"mass": np.exp(total).clip(max=1)}
    return logp, dict(zip(names, logp.T, strict=True)) | mass


def _choices(fields: Fields, question: Question) -> Reading | None:
    """Any candidates: their `logp_` columns, or else their words."""
    candidates = question.candidates
    assert candidates
    missing = [name for name in candidates.logp_columns if column_name(name) not in fields.text]
    if not missing:
        logp, columns = _logp(fields, candidates.logp_columns)
        columns = (
            {candidates.derived: candidates.derive(logp)} | candidates.readings(logp) | columns
        )
        return Reading(question.task, candidates.read_as, columns, ~np.isnan(logp[:, 0]))
    found = read_counts(fields, question) or read_votes(fields, question)
    if len(missing) == len(candidates.labels):
        return found
    if found is None:
        return None
    note = f"The logp_ columns lack {some(missing, 3)}, so the answers' words are scored."
    return replace(found, notes=(*found.notes, note))


def _heights(fields: Fields, question: Question | None) -> Reading | None:
    names, quantity = fields.text.columns, question.quantity if question else "elevation_m"
    if quantity not in names:
        return None
    said = fields.numbers(quantity, -_HIGHEST_M, _HIGHEST_M, gaps=True)
    columns, answered = {quantity: said}, ~np.isnan(said)
    if "truth_m" in names:
        columns["truth_m"] = fields.numbers("truth_m", -_HIGHEST_M, _HIGHEST_M, gaps=True)
        fields.refuse(answered & np.isnan(columns["truth_m"]), "is not a number", "truth_m")
        filled = answered & np.isin(columns["truth_m"], _FILL_VALUES)
        fields.refuse(filled, "stands for no data, and is not a height", "truth_m")
    band_names, _ = bands.find_columns(names)
    if missing := [name for name in band_names if name not in names]:
        raise InputError(f"{fields.path} lacks the band {some(missing)}; add it or drop all bands")
    if raw := band_names or [name for name in ["logp_number"] if name in names]:
        logp, more = _logp(fields, raw)
        fields.refuse(answered & np.isnan(logp[:, 0]), "is not a number", raw[0])
        columns |= more
    if any(name.startswith("votes_") for name in names):
        return Reading(UNKNOWN_BODY, "votes", columns, answered)
    if not band_names:
        where = {name: fields.numbers(name) for name in ("lat", "lon")}
        columns["echo"] = echo_share(said[:, None].tolist(), **where)
    return Reading(UNKNOWN_BODY, "bands" if band_names else "number", columns, answered)


def _land_water(fields: Fields, question: Question) -> Reading | None:
    exact = _probabilities(fields, question)
    if exact and exact.answered.all():
        return exact
    votes = read_votes(fields, question, _BITS, strict=not exact)
    if not (exact and votes):
        return exact or votes
    if (spare := votes.answered & ~exact.answered).any():
        note = f"{spare.sum():,} answers have no probability, so all are scored as votes."
        return replace(votes, notes=(*votes.notes, note))
    return exact


def _probabilities(fields: Fields, question: Question) -> Reading | None:
    names = set(fields.text.columns)
    if {"logp_land", "logp_water"} <= names:
        logp, columns = _logp(fields, ["logp_land", "logp_water"])
        return _from_log_odds(question, logp[:, 0] - logp[:, 1], columns)
    if counted := read_counts(fields, question):
        return counted
    if "p_land_vs_water" in names:
        return _from_p(question, fields.numbers("p_land_vs_water", 0, 1, gaps=True))
    if "log_odds" in names:
        return _from_log_odds(question, fields.numbers("log_odds", -np.inf, np.inf, gaps=True), {})
    if not (name := next((name for name in ("p_land", "p_answer", *_VAGUE) if name in names), "")):
        return None
    land = fields.numbers(name, 0, 1, gaps=True)
    # Beside either of these, p_land is over the whole vocabulary and not two-way.
    if name != "p_answer" and (others := names & {"p_water", "mass_land_water"}):
        other = _numbers(fields, [name, max(others)], 0, 1.001)[:, 1]
        mass = land + other if "p_water" in others else other
        fields.refuse(mass == 0, "neither answer has any probability")
        fields.refuse((mass > 1.02) | (land > 1.02 * mass), "the probabilities do not add up")
        return _from_p(question, (land / mass).clip(max=1), mass=mass.clip(max=1))
    if name == "p_land":
        return _from_p(question, land)
    votes = read_votes(fields, question, _BITS, strict=False)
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


def _from_log_odds(question: Question, log_odds: np.ndarray, more: Columns) -> Reading:
    with np.errstate(invalid="ignore"):
        columns = two_way(log_odds, np.zeros(1)) | more
    return Reading(question.task, "logits", columns, ~np.isnan(log_odds))


def _from_p(question: Question, p_land: np.ndarray, **more: np.ndarray) -> Reading:
    with np.errstate(divide="ignore"):
        columns = {"p_land": p_land, **more, "log_odds": np.log(p_land) - np.log(1 - p_land)}
    return Reading(question.task, "probability", columns, ~np.isnan(p_land))
