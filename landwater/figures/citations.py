"""A paragraph that cites entries of references.bib, as plain text, as LaTeX and as its BibTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from landwater.figures import latex

_ENTRY = re.compile(r"^% (.+)\n(@\w+\{(\w+),\n(?:  .*\n)+\})", re.MULTILINE)
_HASH = re.compile(r"\b[0-9a-f]{40,}\b")


@dataclass(frozen=True)
class Cite:
    key: str


Parts = Sequence[str | Cite]  # Text, and citations of what stands before them.


@cache
def references() -> dict[str, tuple[str, str]]:
    """Each key's citation in plain text, and its BibTeX entry."""
    content = Path(__file__).with_name("references.bib").read_text(encoding="utf-8")
    return {key: (short, entry) for short, entry, key in _ENTRY.findall(content)}


def as_text(parts: Parts) -> str:
    text = "".join(f" ({references()[p.key][0]})" if isinstance(p, Cite) else p for p in parts)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text).strip()


def as_latex(parts: Parts) -> str:
    def escaped(part: str) -> str:
        # A hash is wider than what is left of most lines, so it may break.
        text = _HASH.sub(
            lambda m: r"\allowbreak{}".join(re.findall(".{1,8}", m[0])), latex.text(part)
        )
        return " " * part.startswith(" ") + text + " " * part.endswith(" ")

    text = "".join(rf"~\cite{{{p.key}}}" if isinstance(p, Cite) else escaped(p) for p in parts)
    return f"\\begin{{sloppypar}}\n{text.strip()}\n\\end{{sloppypar}}"


def bibtex(parts: Parts) -> str:
    keys = dict.fromkeys(part.key for part in parts if isinstance(part, Cite))
    return "\n\n".join(references()[key][1] for key in keys)
