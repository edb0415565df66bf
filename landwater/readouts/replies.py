"""Read which answer a written reply gives, for local votes, served models and answers files.

The thought is dropped first. A reply then counts only if it is an answer or plainly opens with
one, perhaps after a lead-in such as "It is". Whatever is less certain is left unread.
"""

import re
from collections import defaultdict
from functools import lru_cache

from landwater.questions import places
from landwater.questions.question import Question
from landwater.questions.words import folded

READ_CHARACTERS = 2000  # Only this much of a reply is read, after its thought.

_TAG = r"(?:\w{1,9}[:|])?(?:think|thought|reasoning|scratchpad)\w{0,9}"
_THOUGHT_START = re.compile(
    rf"<{_TAG}>|\[THINK\]|◁think▷|<\|channel>|<\|channel\|>analysis|to=self<\|message\|>"
    r"|<\|(?:START_THINKING|begin_of_thought)\|>|<\|open\|>think",
    re.IGNORECASE,
)
_THOUGHT_END = re.compile(
    rf"</{_TAG}>|\[/THINK\]|◁/think▷|<channel\|>|(?:final|to=user)<\|message\|>|assistantfinal"
    r"|<\|(?:END_THINKING|end_of_thought)\|>|<\|close\|>think<\|sep\|>|\[BEGIN FINAL RESPONSE\]"
    r"|\.\.\.done thinking\.",
    re.IGNORECASE,
)
# What chat templates, Markdown and LaTeX put around an answer.
_MARKUP = re.compile(
    r"<\|(?:open|close)\|>\w+|<\|\w+\|>|</?(?:answer|response|s)>|<end_of_turn>|<turn\|>"
    r"|\[END FINAL RESPONSE\]|\\(?:boxed|text)\b|[*`$]|^\s*[-#>]+ "
)
_QUOTES = " \t\r\n\xa0_\"'“”„\u2018\u2019«»「」[]{}()"
_LEAD_IN = re.compile(
    r"""(?:(?:the|my)\s+)?(?:(?:final|correct)\s+)?(?:answer|country|continent|band)\b
            (?:\s+is\b)?["']?\s*:?
      | (?:i\s+(?:think|believe|would\s+say)\s+)?
            (?:it|this|that|(?:the|this|that|these)\s+(?:location|point|place|coordinates?)
                (?:\s+at)?[-−+\d .,°()NSEW]{0,40}?)
            (?:['\u2019]s|\s+(?:is|are|lies))\b(?:\s+(?:probably|(?:most\s+)?likely))?
            (?:\s+located)?
      | i\s+(?:think|believe|would\s+say)\b
      | (?:es\s+ist|es|c['\u2019]est|è|это)\b | 这里?是 | 答案是""",
    re.IGNORECASE | re.VERBOSE,
)
_PREPOSITION = re.compile(r"\s*(?:(?:over|on|in|at)\s+)?(?:the\s+)?", re.IGNORECASE)
_CLAUSE_END = re.compile(
    r"[.!;,](?=[\s\"'”]|$)|[\n(—।。\uff01\uff0c\uff1b\uff08]|\s(?:[-–]+|because)\s|(?<=^[A-Z])[:)]|$"
)
_LONGEST_ANSWER = 120
# After the opening answer, these leave it in doubt: an alternative, or a question mark.
_DOUBT = re.compile(r"\W*or\b|[^.!\n][^.!\n]*\?", re.IGNORECASE)
# Another answer may follow the opening one only as a contrast, as in "Water, far from land".
_CONTRAST = re.compile(r"\b(?:not|no|any|from|near|nearest|closest|than) (?:(?:on|over|in|the) )*$")


def drop_thought(reply: str) -> str:
    """The reply after its thought. Nothing is left of a thought that never ends.

    The opening mark may be missing, since many chat templates put it in the prompt.
    """
    return _THOUGHT_START.split(_THOUGHT_END.split(reply)[-1])[0]


class ReplyReader:
    """`read` gives the index of a reply's candidate, `no_class`, or None if it is unread.

    `no_class` is a clear answer that no candidate covers, such as Ocean for a country.
    """

    def __init__(self, question: Question) -> None:
        candidates = question.candidates
        assert candidates
        self.no_class, self._prefill = len(candidates.texts), question.prefill.strip()
        spellings = [
            (text.strip(), i) for i, texts in enumerate(candidates.spellings) for text in texts
        ]
        index: dict[str | None, int] = {None: self.no_class, **dict(spellings)}
        self._codes = {code: index[name] for code, name in places.codes(question.task).items()}
        self._exact = self._codes | dict(spellings)
        meanings = defaultdict(set)
        for text, i in spellings:
            if len(key := folded(text)) > 1 or key == key.upper() != "":  # A letter keeps its case.
                meanings[key].add(i)
        # Water with Ocean among its names takes every sea, as the continents do.
        seas = (
            question.answers and len(water := candidates.alternatives[1]) > 1 and "Ocean" in water
        )
        others = places.other_names("continents" if seas else question.task).items()
        self._folded = {folded(text): index[name] for text, name in others}
        self._folded |= {key: min(meant) for key, meant in meanings.items() if len(meant) == 1}
        self._letters = {text: i for text, i in spellings if len(text) == 1}
        # Scripts without capitals may also be without spaces.
        names = sorted(self._folded, key=len, reverse=True)  # South Sudan is not also Sudan.
        patterns = (key if key == key.upper() else rf"(?<!\S){key}(?!\S)" for key in names)
        self._names = re.compile("|".join(patterns) or "(?!)")
        self.read = lru_cache(maxsize=2**16)(self._read)

    def mentions(self, text: str) -> set[int]:
        """The candidates that a text names anywhere, other than as a contrast."""
        plain = folded(re.sub(r"[.'\u2019]", " ", text[:READ_CHARACTERS]))
        mentioned = {
            self._folded[name[0]]
            for name in self._names.finditer(plain)
            if not _CONTRAST.search(plain[max(0, name.start() - 30) : name.start()])
        }
        short = self._codes | self._letters
        mentioned |= {
            short[word] for word in re.findall(r"(?<![°\w])(?<!° )\w+", text) if word in short
        }
        return mentioned - {self.no_class}

    def _read(self, reply: str) -> int | None:
        text = drop_thought(reply).strip()[:READ_CHARACTERS]
        if text in self._exact:
            return self._exact[text]
        text = _MARKUP.sub("", text).strip().removeprefix(self._prefill).lstrip(_QUOTES)
        lead_in = _LEAD_IN.match(text)
        rest = text[lead_in.end() :] if lead_in else text
        for start in (text, rest, _PREPOSITION.sub("", rest, count=1)):
            if opening := self._opening(start.lstrip(_QUOTES)):
                answer, after = opening
                return None if _DOUBT.match(after) or self.mentions(after) - {answer} else answer
        return None

    def _opening(self, text: str) -> tuple[int, str] | None:
        """The longest answer that fills the first clauses of `text`, and the text after it."""
        ends = [end.start() for end in _CLAUSE_END.finditer(text) if end.start() <= _LONGEST_ANSWER]
        for end in reversed(ends):
            if (answer := self._lookup(text[:end].strip(_QUOTES).rstrip(".!"))) is not None:
                return answer, text[end:]
        return None

    def _lookup(self, text: str) -> int | None:
        for spelling in (text, text.replace(".", "") if text.isupper() else text):  # U.S. is US.
            if spelling in self._exact:
                return self._exact[spelling]
        # A sign at either end may change the meaning, as in "Land?", "~~Land~~" or "-5".
        return self._folded.get(folded(text)) if folded(text[:1]) and _ends_a_word(text) else None


def _ends_a_word(text: str) -> bool:
    return bool(folded(text[-1])) or "\u0300" <= text[-1] <= "\u036f"
