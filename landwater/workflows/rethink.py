"""The audit of thoughts with the model.

Replaying a thought shows that the row follows from it. But an author could have written the true
answer into the thought, so each of its tokens is also compared with the one that its seed draws.
"""

from collections.abc import Iterable

from landwater.backends.llama.asker import Asker
from landwater.backends.llama.generation import Thinker
from landwater.errors import LandwaterError, some
from landwater.scoring.agreement import Outcome, Verdict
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


def check_draws(asker: Asker, thoughts: Iterable[Thought], *, portable: bool) -> Outcome:
    """Outside the portable arithmetic, another CPU's rounding can tip a draw as an edit would."""
    draws = strays = 0
    names = []
    for followed in asker.rethink(thoughts):
        draws, strays = draws + followed.draws, strays + followed.strays
        names += [_name(followed.thought)] * bool(followed.strays)
    if not strays:
        detail = f"each of their thoughts' {draws:,} tokens is the one that its seed draws"
        return Outcome(Verdict.EXACT, detail)
    return Outcome(
        Verdict.FAILED if portable else Verdict.INCONCLUSIVE,
        f"{strays:,} of their thoughts' {draws:,} tokens are not those that their seeds draw: "
        f"{some(names)}",
    )
