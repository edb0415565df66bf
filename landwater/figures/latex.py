"""Tables as LaTeX that pdflatex compiles, whatever the runs are called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from landwater.questions.words import folded
from landwater.scoring.metrics import Table

PACKAGES = r"% In the preamble: \usepackage{booktabs,graphicx}"
_ROWS_A_PAGE = 30
_SYMBOLS = {char: "\\" + char for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "''",
    "[": "{[}",  # At the start of a row, these would be read as arguments of the line before.
    "*": "{*}",
    "−": "$-$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
}
# LaTeX reads these from UTF-8, in its default fonts.
_NATIVE = "°×±²³·…–—\u2018\u2019“”ßæÆœŒøØłŁ→"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
_NATIVE_LETTERS = re.compile("[À-ž]")
_GREEK = "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΦΨΩ"
_SHRUNK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def _char(char: str) -> str:
    if char in _SYMBOLS:
        return _SYMBOLS[char]
    if char in _GREEK:
        name = unicodedata.name(char).split()[-1]
        return f"$\\{name.lower() if char.islower() else name.title()}$"
    accented = _NATIVE_LETTERS.match(char) and unicodedata.normalize("NFD", char)[-1] in _ACCENTS
    if " " <= char <= "~" or char in _NATIVE or accented:
        return char
    return f"{{[}}U+{ord(char):04X}]"


def text(plain: str) -> str:
    """A character that the default fonts lack is written as its code point."""
    chars = unicodedata.normalize("NFC", " ".join(plain.split()))
    chars = re.sub(r"(?<![^ (])-(?=\d)", "−", chars)
    return re.sub("-(?=-)", "-{}", "".join(map(_char, chars)))


def _figure(cell: str) -> str:
    """With its interval in smaller type."""
    return re.sub(r"\(.*\)", r"{\\scriptsize \g<0>}", text(cell))


def _rows(rows: Sequence[Sequence[str]], left: int) -> list[str]:
    return [" & ".join([*map(text, r[:left]), *map(_figure, r[left:])]) + r" \\" for r in rows]


def tables(sources: Iterable[Table], left: int = 1) -> str:
    """Write tables to `\\input`, each labelled `tab:` and its title, with a number if repeated."""
    parts, seen = [PACKAGES], Counter[str]()
    for source in sources:
        name = "-".join(re.findall("[a-z0-9]+", folded(source.heading[0])))
        seen[name] += 1
        parts.append(table(source, f"tab:{name}" + f":{seen[name]}" * (seen[name] > 1), left))
    return "\n\n".join(parts)


def table(source: Table, label: str, left: int = 1) -> str:
    """Write floats of at most a page each, with the title as caption and the notes underneath.

    The first `left` columns are names, and the rest figures.
    """
    (header, *rows), (title, *more) = source.rows, source.heading
    notes = text(" ".join([*(f"{line}." for line in more), *source.notes]))
    lines = []
    for start in range(0, len(rows) or 1, _ROWS_A_PAGE):
        is_last = start + _ROWS_A_PAGE >= len(rows)
        lines += [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{text(title)}{', continued' * bool(start)}.}}",
            *[rf"\label{{{label}}}"] * (not start),
            r"\smallskip",
            _SHRUNK,
            rf"\begin{{tabular}}{{{'l' * left}{'r' * (len(header) - left)}}}",
            r"\toprule",
            *_rows([header], len(header)),
            r"\midrule",
            *_rows(rows[start : start + _ROWS_A_PAGE], left),
            r"\bottomrule",
            r"\end{tabular}}",
            *[rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize\raggedright {notes}}}"]
            * is_last,
            r"\end{table}",
        ]
    return "\n".join(lines)
