"""See what the model would say, on demand and before every run."""

import logging

from landwater.backends.llama.prompts import Prompter
from landwater.errors import InputError, LandwaterError
from landwater.geo.grid import Point
from landwater.workflows.asking import Asker, Job, Look, Slot, describe_prompt
from landwater.workflows.request import Request

log = logging.getLogger(__name__)

PROBE_POINTS = 4
STOP_BELOW, WARN_BELOW = 0.01, 0.5


def look_at(request: Request, point: Point, top: int = 10) -> tuple[Look, list[str]]:
    """The look, and the text of each token of its prompt."""
    if not (abs(point.lat) <= 90 and abs(point.lon) <= 180):
        raise InputError("use a --lat from -90 to 90 and a --lon from -180 to 180")
    question = request.question
    runner = Slot().runner(request.source.fetch()[0], request.compute)
    prompt = describe_prompt(Prompter(runner.model, request.prompt_options), question)
    [look] = Asker(runner, Job(question=question, prompt=prompt), "plain").look([point], top)
    return look, [runner.model.piece(token) for token in look.prompt.tokens]


def concern(looks: list[Look]) -> str | None:
    """Why these looks are poor and what might cure that, or None if they are fine."""
    mass = sum(look.mass for look in looks) / len(looks)
    if mass >= WARN_BELOW:
        return None
    worst = min(looks, key=lambda look: look.mass)
    pieces = worst.prompt.answer_pieces
    wanted = "a number holds" if not pieces else f"the answers {', '.join(map(repr, pieces))} hold"
    likeliest = ", ".join(f"{piece!r} {p:.0%}" for piece, p in worst.likeliest[:4])
    return (
        f"{wanted} only {mass:.2%} of the probability, and the likeliest tokens are "
        f"{likeliest}; {_cure(worst)}"
    )


def _cure(look: Look) -> str:
    top = look.likeliest[0][0]
    for piece in look.prompt.answer_pieces:
        if top != piece and top.strip().lower() == piece.strip().lower():
            return f"give {top!r} as an answer in a question file"
    if "think" in top.lower() or "channel" in top.lower():
        return "close its thinking block with --prefill, or turn thinking off with --template-var"
    if not any(map(str.isalnum, top)):
        return f"try --prefill with {top!r}, so that the answer comes next"
    if look.prompt.options.completion:
        return "if it is a chat model, give its template with --template FILE"
    return "try --prefill 'Answer:', or --completion for a base model"


def require_answers(looks: list[Look], *, force: bool) -> None:
    if (problem := concern(looks)) is None:
        return
    if not force and sum(look.mass for look in looks) / len(looks) < STOP_BELOW:
        raise LandwaterError(f"{problem}; or go on with --force")
    log.warning("Warning: %s.", problem)
