"""See what the model would say, on demand and before every run."""

import logging
from contextlib import closing
from itertools import groupby

from landwater.asking.base import Preview
from landwater.errors import InputError, LandwaterError, some
from landwater.geo.grid import Point
from landwater.store.record import TruthUsed
from landwater.workflows.spec import RunSpec

log = logging.getLogger(__name__)

PREVIEW_POINTS = 4
STOP_BELOW, WARN_BELOW = 0.01, 0.5


def preview_at(spec: RunSpec, point: Point) -> Preview:
    if not (abs(point.lat) <= 90 and abs(point.lon) <= 180):
        raise InputError("use a --lat from -90 to 90 and a --lon from -180 to 180")
    if names := [each.name for each in spec.question.wordings]:
        raise InputError(f"`prompt` shows one wording; give --phrasing one of: {some(names, 12)}")
    spec.refuse_unused()
    with closing(spec.asker) as asker:
        record = asker.prepare(spec.grid, TruthUsed(source="builtin", name="none"))
        [preview] = asker.preview(record, [point])
    if asker.takes_seed:
        spec.options.refuse(["samples"], "does nothing in `prompt`, which asks once")
        if not preview.thought:
            drawing = [*spec.sampling.given, *["seed"] * bool(spec.options.seed)]
            spec.options.refuse(drawing, "does nothing in `prompt` without --think")
    return preview


def _mass(previews: list[Preview]) -> float:
    return sum(preview.mass for preview in previews) / len(previews)


def concern(previews: list[Preview]) -> str | None:
    """Why these previews are poor and what might cure that, or None if they are fine."""
    if (mass := _mass(previews)) >= WARN_BELOW:
        return None
    worst = min(previews, key=lambda preview: preview.mass)
    if worst.advice:
        return worst.advice
    pieces = [repr(piece) for piece, _ in worst.answers]
    wanted = "a number holds" if not pieces else f"the answers {some(pieces, 12)} hold"
    likeliest = ", ".join(f"{piece!r} {p:.0%}" for piece, p in worst.likeliest[:4])
    return (
        f"{wanted} only {mass:.2%} of the probability, and the likeliest tokens are "
        f"{likeliest}; {_cure(worst)}"
    )


def _cure(preview: Preview) -> str:
    top = preview.likeliest[0][0]
    for piece in (pieces := preview.prompt.answer_pieces):
        if top not in pieces and top.strip().lower() == piece.strip().lower():
            return f"give {top!r} as an answer in a task file"
    if preview.thought and any(map(str.isalnum, top)):
        return "read a thought with `landwater prompt`, and lead up to the answer with --prefill"
    if "think" in top.lower() or "channel" in top.lower():
        return "close its thinking block with --prefill, or turn thinking off with --template-var"
    if not any(map(str.isalnum, top)):
        return f"try --prefill with {top!r}, so that the answer comes next"
    if preview.prompt.options.completion:
        return "if it is a chat model, give its template with --template FILE"
    return "try --prefill 'Answer:', or --completion for a base model"


def require_answers(previews: list[Preview], *, force: bool) -> None:
    """Warn if the answers to any wording are unlikely, and raise if on average they hardly come."""
    wordings = [list(each) for _, each in groupby(previews, lambda preview: preview.wording)]
    if not (poor := sorted(filter(concern, wordings), key=_mass)):
        return
    problem = concern(poor[0])
    if len(wordings) > 1:
        share = f"{len(poor)} of {len(wordings)} wordings mostly get other replies"
        problem = f"{share}. With {poor[0][0].wording}, {problem}"
    if not force and _mass(previews) < STOP_BELOW:
        raise LandwaterError(f"{problem}; or go on with --force")
    log.warning("Warning: %s.", problem)
