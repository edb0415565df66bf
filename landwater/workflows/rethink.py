"""The audit of thoughts with the model.

Replaying a thought shows that the row follows from it. But an author could have written the true
answer into the thought, so each of its tokens is also compared with the one that its seed draws.
"""

from collections.abc import Iterable

from landwater.backends.llama.asker import Asker
from landwater.backends.llama.generation import Thinker
from landwater.errors import LandwaterError, some
from landwater.scoring.agreement import TEXT_TOLERANCE
from landwater.store.record import THOUGHTS
from landwater.store.thoughts import Thought


def _name(thought: Thought) -> str:
    return f"({thought.lat:g}, {thought.lon:g}) sample {thought.sample}"


def require_whole(thinker: Thinker, thoughts: Iterable[Thought]) -> None:
    """Each must be tokens of this model within the budget, then a closing, and have their text."""

    def is_whole(thought: Thought) -> bool:
        written, closing = thought.token_ids[: thought.length], thought.token_ids[thought.length :]
        closings = [thinker.closing_at_budget(written)] if thought.cut else thinker.closings
        return (
            all(0 <= token < thinker.model.n_vocab for token in written)
            and len(written) <= thinker.budget
            and closing in closings
            and thinker.text(written, closing) == thought.text
        )

    if bad := [_name(thought) for thought in thoughts if not is_whole(thought)]:
        raise LandwaterError(f"in {THOUGHTS}, the text or closing is not the tokens': {some(bad)}")


def require_drawn(asker: Asker, thoughts: Iterable[Thought], *, exact: bool) -> str:
    """What was found. Where the rows were not `exact`, rounding may tip a few draws."""
    draws = strays = 0
    names = []
    for followed in asker.rethink(thoughts):
        draws, strays = draws + followed.draws, strays + followed.strays
        names += [_name(followed.thought)] * bool(followed.strays)
    if not strays:
        return f"each of their thoughts' {draws:,} tokens is the one that its seed draws"
    found = f"{strays:,} of their thoughts' {draws:,} tokens are not those that their seeds draw"
    if exact or strays > TEXT_TOLERANCE * draws:
        raise LandwaterError(f"the rows follow from the thoughts, but {found}: {some(names)}")
    return f"{found}, which can be rounding or edits"
