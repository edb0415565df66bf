"""The rule by which earlier releases counted votes. It only checks the rows that they stored."""

import re
from collections.abc import Callable

from landwater.questions.candidates import Candidates

_DENIAL = re.compile(r"\b(not|cannot|neither|never)\b|n['\u2019]t\b", re.IGNORECASE)


def _pattern(spelling: str) -> str:
    text = re.escape(spelling.strip())
    if len(text) > 1:
        return rf"(?i:(?<!\w){text}(?!\w))"
    as_word = r"(?! +(?!(?:or|and|to|is)\b)\w)" if text in "AIa" else ""
    return rf"(?<![\w°])(?<![\d°] ){text}(?!['\u2019]?\w){as_word}"


def earlier_reader(candidates: Candidates) -> Callable[[str], int | None]:
    """A reply voted for the one candidate that it named anywhere, unless it held a denial."""
    named = [(text, i) for i, texts in enumerate(candidates.spellings) for text in texts]
    named.sort(key=lambda pair: -len(pair[0]))
    names = re.compile("|".join(f"({_pattern(text)})" for text, _ in named))

    def read(reply: str) -> int | None:
        mentioned = {named[(match.lastindex or 0) - 1][1] for match in names.finditer(reply)}
        denied = _DENIAL.search(names.sub(" ", reply))
        return mentioned.pop() if len(mentioned) == 1 and not denied else None

    return read
