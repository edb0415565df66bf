"""Answers given in words in a bare file. Each row is a vote."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from landwater.errors import Caveat, InputError, brief, some
from landwater.questions.candidates import Candidates
from landwater.questions.question import Question
from landwater.readouts.votes import Votes
from landwater.store.fields import FAILURE, Fields, is_gap
from landwater.store.table import column_name

Columns = dict[str, np.ndarray]
_NAMES = (
    *("answer", "answers", "prediction", "predicted", "pred", "response", "reply", "output"),
    *("word", "vote", "guess", "y_pred", "pred_land", "predicted_land", "says_land"),
)
_TRUTH_NAME = re.compile(
    r"(^|_)(tru[et]|ground|actual|expected|target|gold|correct|(gt|key|mask|ref|reference)(_|$))"
)
_MOST_STRAYS = 0.1  # Of the rows. More replies that name no answer mean that a word is unknown.


@dataclass(frozen=True)
class Reading:
    """`columns` have a value for every row of the file, which counts only where `answered`.

    Rows that are each a vote have the one column `vote`. `tally` makes readings of (point, vote).
    """

    task: str
    readout: str
    columns: Columns
    answered: np.ndarray
    notes: tuple[str, ...] = ()
    tally: Callable[[np.ndarray, np.ndarray], Columns] | None = None
    is_vague: bool = False  # Nothing in the file says what its numbers are of.


def read_votes(
    fields: Fields, question: Question, codes: Mapping[str, int] | None = None, strict: bool = True
) -> Reading | None:
    """`codes` are other ways to write the candidates. Unless `strict`, odd replies are no error.

    Nor is a column of unknown name then read: beside probabilities it may well be the truth.
    """
    readout, found, coded = Votes(question), {}, set()
    for name in (name for name in _NAMES if name in fields.text):
        cells = fields.text[name]
        if codes and (votes := _coded(cells, codes)) is not None:
            found[name] = votes
            coded.add(name)
        elif ((votes := _named(cells, readout.vote)) >= 0).any():
            found[name] = votes
    if strict and not found and not fields.text.columns.isin(_NAMES[:2]).any():
        found = _unnamed_columns(fields, readout)
    if not found:
        return None
    name = _one_column(fields, found)
    cells, votes = fields.text[name], found[name]
    strays = (votes < 0) & ~_gaps(cells)
    if strict and strays.mean() > _MOST_STRAYS:
        texts = [text.strip() for text in readout.candidates.texts]
        wanted = " or ".join(texts) if len(texts) == 2 else f"one of {some(texts, 3)}"
        fields.refuse(strays, f"is not {wanted}", name)
    notes: list[str] = [] if name in _NAMES else [f"The answers are read from the column {name}."]
    if strays.any():
        quoted = some((brief(repr(text), 30) for text in cells[strays].value_counts().index), 3)
        notes.append(
            Caveat(f"{strays.sum():,} replies name no answer, and are left out: {quoted}.")
        )
    tally = partial(_tally, readout.candidates)
    columns = {"vote": votes}
    return Reading(question.task, "votes", columns, votes >= 0, tuple(notes), tally, name in coded)


def read_counts(fields: Fields, question: Question) -> Reading | None:
    """Votes that are already counted, in a `votes_` column for each candidate."""
    assert question.candidates
    names = [column_name(f"votes_{label}") for label in question.candidates.labels]
    if not set(names) <= set(fields.text):
        return None
    counts = np.column_stack([fields.numbers(name, 0) for name in names])
    answered = counts.sum(axis=1) > 0
    columns = _shares(question.candidates, np.where(answered[:, None], counts, 1))
    return Reading(question.task, "votes", columns, answered)


def _named(cells: pd.Series, vote: Callable[[str], int | None]) -> np.ndarray:
    """Each row's candidate, or -1."""
    rows, texts = pd.factorize(cells)
    votes = [None if FAILURE.match(text) else vote(text) for text in texts]
    return np.array([-1 if own is None else own for own in votes])[rows]


def _gaps(cells: pd.Series) -> np.ndarray:
    return cells.isin(list(filter(is_gap, cells.unique()))).to_numpy()


def _coded(cells: pd.Series, codes: Mapping[str, int]) -> np.ndarray | None:
    """Only if every answer is a code, since 0 and 1 may be among other numbers."""
    votes = _named(cells, lambda text: codes.get(text.strip().lower()))
    return votes if ((votes >= 0) | _gaps(cells)).all() else None


def _unnamed_columns(fields: Fields, readout: Votes) -> dict[str, np.ndarray]:
    """Under any other name a column must hold the bare words, as a prompt's column does not."""
    words = {text.strip().lower() for own in readout.candidates.spellings for text in own}
    return {
        str(name): _named(cells, readout.vote)
        for name, cells in fields.text.drop(columns=["lat", "lon"]).items()
        if not _TRUTH_NAME.search(str(name))
        and any(text.strip(" \t\n.!*\"'").lower() in words for text in cells.unique())
    }


def _one_column(fields: Fields, found: Mapping[str, np.ndarray]) -> str:
    """Several may hold the answers, such as a reply and the word taken from it, if they agree."""
    best = max(found, key=lambda name: (found[name] >= 0).sum())
    if any(((votes >= 0) & (votes != found[best])).any() for votes in found.values()):
        raise InputError(
            f"{fields.path}: the answers could be in {' or '.join(found)}; "
            "name that column answer, and remove the others"
        )
    return best


def _tally(candidates: Candidates, point: np.ndarray, vote: np.ndarray) -> Columns:
    counts = np.zeros((point.max() + 1, len(candidates.labels)))
    np.add.at(counts, (point, vote), 1)
    return _shares(candidates, counts)


def _shares(candidates: Candidates, counts: np.ndarray) -> Columns:
    total = counts.sum(axis=1)
    with np.errstate(divide="ignore"):
        logp = np.log(counts / total[:, None])
    shares = dict(zip(candidates.logp_columns, logp.T, strict=True))
    derived = {candidates.derived: candidates.derive(logp)}
    return derived | candidates.readings(logp) | shares | {"votes": total}
