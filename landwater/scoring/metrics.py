"""How a score is named, explained and written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

Form = Callable[[float], str]
Scores = dict[str, Any]  # As JSON holds them.
UNDEFINED = "n/a"

percent: Form = "{:z.1%}".format
decimal: Form = "{:z.3f}".format


def percentage_points(share: float) -> str:
    return f"{100 * share:z.1f} points"


@dataclass(frozen=True)
class Metric:
    """`key` is its name in JSON. `meaning` is one plain sentence."""

    key: str
    name: str
    form: Form
    meaning: str = ""
    weighted: bool = False
    lower_is_better: bool = False

    @property
    def sign(self) -> int:
        """The factor, 1 or -1, that makes a higher score better."""
        return -1 if self.lower_is_better else 1

    @property
    def difference(self) -> "Metric":
        """The metric of a difference of two scores. Percentages differ by percentage points."""
        return replace(self, form=percentage_points) if self.form is percent else self

    def label(self, weights: str) -> str:
        return f"{self.name}, {weighting(weights)}" if self.weighted else self.name

    def show(self, scores: Scores) -> str:
        return show(scores.get(self.key), self.form)

    def interval(self, scores: Scores) -> str:
        """The 95% interval, or nothing if it has none."""
        return show_interval((scores.get("intervals") or {}).get(self.key), self.form)

    def with_interval(self, scores: Scores) -> str:
        value, ends = self.show(scores), self.interval(scores)
        return f"{value} ({ends})" if ends else value


@dataclass(frozen=True)
class QuadrantRow:
    """A figure to show for each quadrant, or once if not `each`, with the truth's beside it."""

    metric: Metric
    truth: Metric | None = None
    each: bool = True
    charted: bool = False


@dataclass(frozen=True)
class Table:
    """Lines of `heading`, then `rows` of which the first is the header, then `notes`."""

    heading: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = field(default_factory=list)


def weighting(weights: str) -> str:
    return "equal weights" if weights == "equal" else "by area"


def show(value: float | None, form: Form) -> str:
    return UNDEFINED if value is None else form(value)


def show_interval(ends: Sequence[float] | None, form: Form) -> str:
    """A unit is written once, after the second end."""
    return f"{form(ends[0]).partition(' ')[0]} to {form(ends[1])}" if ends else ""
