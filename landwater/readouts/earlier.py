"""Rows that earlier releases stored: check them by the rules of their time, and correct them.

Votes went to any answer that a reply named, and a server's unlisted candidates each got the
probability of its last entry. No other module of this package knows of either rule.
"""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from landwater.questions.candidates import Candidates
from landwater.readouts.base import Fault, Readout
from landwater.readouts.top_k import PRECISION, TopK
from landwater.readouts.votes import Votes

_DENIAL = re.compile(r"\b(not|cannot|neither|never)\b|n['\u2019]t\b", re.IGNORECASE)


def faults(readout: Readout, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
    """The readout's faults, except in votes that the earlier rule counts as they are stored."""
    for fault in readout.faults(table, first_tokens):
        if isinstance(readout, Votes) and fault.column == "replies" and fault.rows.any():
            earlier = Votes(readout.question)
            earlier.read = _earlier_reader(readout.candidates)
            fault.rows[:] &= next(earlier.faults(table, ())).rows
        yield fault


def recounted(readout: Readout, table: pd.DataFrame) -> pd.DataFrame:
    """The rows that this release would store for the same replies."""
    if isinstance(readout, Votes):
        return table.assign(**pd.DataFrame(readout.rows_of(list(table["replies"])), table.index))
    return _scaled_down(readout, table) if isinstance(readout, TopK) else table


def stored_readings(readout: Readout, table: pd.DataFrame) -> dict[str, np.ndarray]:
    """The readings of the rows as they were counted when stored, for an audit."""
    if isinstance(readout, Votes):
        return readout.readings_of(table[readout.count_columns].to_numpy())
    return readout.readings(table)


def _scaled_down(readout: TopK, table: pd.DataFrame) -> pd.DataFrame:
    """Scale down the unlisted candidates of the rows that total over 1."""
    logp, bounded, candidates = readout.logp(table), readout.bounded(table), readout.candidates
    unlisted = (np.exp(logp) * bounded).sum(axis=1)
    left_over = np.maximum(1 - (np.exp(logp) * ~bounded).sum(axis=1), PRECISION)
    if not (wrong := unlisted > left_over + 100 * PRECISION).any():
        return table
    logp = logp[wrong] + bounded[wrong] * np.log(left_over[wrong] / unlisted[wrong])[:, None]
    table = table.copy()
    table.loc[wrong, candidates.logp_columns] = logp
    table.loc[wrong, candidates.derived] = candidates.derive(logp)
    return table


def _pattern(spelling: str) -> str:
    text = re.escape(spelling.strip())
    if len(text) > 1:
        return rf"(?i:(?<!\w){text}(?!\w))"
    as_word = r"(?! +(?!(?:or|and|to|is)\b)\w)" if text in "AIa" else ""
    return rf"(?<![\w°])(?<![\d°] ){text}(?!['\u2019]?\w){as_word}"


def _earlier_reader(candidates: Candidates) -> Callable[[str], int | None]:
    """A reply voted for the one candidate that it named anywhere, unless it held a denial."""
    named = [(text, i) for i, texts in enumerate(candidates.spellings) for text in texts]
    named.sort(key=lambda pair: -len(pair[0]))
    names = re.compile("|".join(f"({_pattern(text)})" for text, _ in named))

    def read(reply: str) -> int | None:
        mentioned = {named[(match.lastindex or 0) - 1][1] for match in names.finditer(reply)}
        denied = _DENIAL.search(names.sub(" ", reply))
        return mentioned.pop() if len(mentioned) == 1 and not denied else None

    return read
