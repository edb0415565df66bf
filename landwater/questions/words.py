"""Split text into words in any script, and compare names regardless of how they are typed."""

import re
import unicodedata
from itertools import groupby

_IGNORED = re.compile("[\u0300-\u036f\u200b-\u200d\ufe0f.'\u2019]")  # Accents, joiners and dots.


def words(text: str, also: str = "") -> list[str]:
    """Runs of letters, digits, combining marks and the characters in `also`.

    A regular expression's `\\w` leaves out marks, which are the vowels of Hindi, Tamil and Thai.
    """

    def in_word(character: str) -> bool:
        return character.isalnum() or character in also or unicodedata.category(character)[0] == "M"

    return ["".join(run) for is_word, run in groupby(text, in_word) if is_word]


def folded(name: str) -> str:
    """Without case, accents or punctuation: `Côte d'Ivoire` is `cote divoire`."""
    name = re.sub(r"(?<=\d)\.(?=\d)", " ", name)  # 1.0 is not 10.
    plain = _IGNORED.sub("", unicodedata.normalize("NFKD", name.casefold()))
    return " ".join(words(plain.replace("&", " and ")))
