"""Answers given in words in an answers file. Each row is a vote."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from landwater.importers.answer_column import (
    HEIGHT_NAMES,
    is_metadata,
    is_named_as_answer,
    only_column,
    possible_columns,
)
from landwater.importers.table import column_name
from landwater.questions.candidates import Candidates
from landwater.questions.question import Question
from landwater.readouts.replies import ReplyReader
from landwater.readouts.votes import vote_readings
from landwater.store.fields import Fields, is_gap, to_number

Columns = dict[str, np.ndarray]
UNREAD, GAP = -1, -2  # In place of a vote: a reply that gives no clear answer, and no reply.


@dataclass(frozen=True)
class Reading:
    """`columns` have a value for every row of the file, which counts only where `answered`.

    If each row is a vote for one of `candidates`, there is the one column `vote`, which was read
    from the file's `column`.
    """

    task: str
    readout: str
    columns: Columns
    answered: np.ndarray
    notes: tuple[str, ...] = ()
    candidates: Candidates | None = None
    is_vague: bool = False  # Nothing in the file says what its numbers are of.
    column: str = ""


def read_votes(
    fields: Fields,
    question: Question,
    codes: Mapping[str, int] | None = None,
    *,
    named_only: bool = False,
) -> Reading | None:
    """`codes` are other ways to write the candidates.

    With `named_only`, only columns named as answers are looked at.
    """
    reader, read, unread, coded = ReplyReader(question), {}, [], set()
    for name, values in possible_columns(fields).items():
        cells, is_named = fields.text[name], is_named_as_answer(name) or bool(fields.answer_column)
        if not values or name in HEIGHT_NAMES or (named_only and not is_named):
            continue
        if codes and is_named and (votes := _coded(cells, codes)) is not None:
            read[name] = votes
            coded.add(name)
        elif _holds_answers(reader, values, is_named):
            read[name] = _votes(cells, reader.read)
        elif not is_metadata(name) and (
            is_named or any(map(reader.mentions, values)) or (codes and _are_shares(values, codes))
        ):
            unread.append(name)
    if not read:
        return None
    name = only_column(fields, read, [] if named_only else unread)
    is_named = is_named_as_answer(name) or bool(fields.answer_column)
    notes = () if is_named else (f"The answers are read from the column {name}.",)
    reading = Reading(question.task, "votes", {"vote": read[name]}, read[name] >= 0, notes)
    return replace(reading, candidates=question.candidates, is_vague=name in coded, column=name)


def read_counts(fields: Fields, question: Question) -> Reading | None:
    """Votes that are already counted, in a `votes_` column for each candidate."""
    assert question.candidates
    names = [column_name(f"votes_{label}") for label in question.candidates.labels]
    if not set(names) <= set(fields.text):
        return None
    none = np.zeros(len(fields.text))
    unread = fields.numbers("no_vote", 0) if "no_vote" in fields.text else none
    counts = np.column_stack([*(fields.numbers(name, 0) for name in names), none, unread])
    columns = vote_readings(question.candidates, counts)
    return Reading(question.task, "votes", columns, ~np.isnan(columns["votes"]))


def _holds_answers(reader: ReplyReader, values: list[str], is_named: bool) -> bool:
    """A column named as an answer may also hold only wrong answers, or only unread sentences."""
    votes = set(map(reader.read, values))
    if votes - {None, reader.no_class}:
        return True
    return is_named and (None not in votes or any(map(reader.mentions, values)))


def _votes(cells: pd.Series, read: Callable[[str], int | None]) -> np.ndarray:
    """Each row's candidate, or else UNREAD or GAP."""

    def vote(text: str) -> int:
        index = read(text)
        return index if index is not None else GAP if is_gap(text) else UNREAD

    rows, texts = pd.factorize(cells)
    return np.array(list(map(vote, texts)))[rows]


def _coded(cells: pd.Series, codes: Mapping[str, int]) -> np.ndarray | None:
    """Only if every answer is a code, since 0 and 1 may be among other numbers."""
    votes = _votes(cells, lambda text: codes.get(text.strip().lower()))
    return None if (votes == UNREAD).any() else votes


def _are_shares(values: list[str], codes: Mapping[str, int]) -> bool:
    return all(text.strip().lower() in codes or 0 <= to_number(text) <= 1 for text in values)
