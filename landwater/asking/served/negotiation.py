"""Find the best request that a server supports, by trying each at one of the run's points."""

import logging
from collections.abc import Callable, Sequence

from landwater.asking.served.templates import QuestionTemplate
from landwater.backends.hosted.failures import Cause, ServiceError
from landwater.errors import InputError, LandwaterError
from landwater.store.replies import CUT_OFF, LoggedReply

log = logging.getLogger(__name__)

Ask = Callable[[QuestionTemplate], LoggedReply]

_LEAST_MASS = 0.01  # With less on the candidates, the first token is not where the answer is.
_OLLAMA = "fp_ollama"  # Its system_fingerprint.
_THINKS = "the model thinks before it answers"


def negotiate(
    listing: Sequence[QuestionTemplate], text: Sequence[QuestionTemplate], ask: Ask, *, insist: bool
) -> QuestionTemplate:
    """Choose the first of `listing` that gives the answers' log-probabilities, or else of `text`.

    With `insist`, replies may not be read as text.
    """
    reason = None
    output_limits_tried = set()
    for template in listing:
        fields = template.model.request
        output_limit = fields.get("max_tokens"), fields.get("max_completion_tokens")
        if output_limit in output_limits_tried:
            continue
        if isinstance(logged := _attempt(template, ask), ServiceError):
            reason = reason or f"a request for log-probabilities was rejected ({logged.detail})"
            continue
        if not (logged.top or logged.thought):  # Only a higher limit may change that.
            reason = "the server gives no log-probabilities"
            output_limits_tried.add(output_limit)
            continue
        if not (reason := _objection(template, logged, least_mass=0 if insist else _LEAST_MASS)):
            reason = _hidden_thought(text, ask) if _reads_a_letter(template, logged) else None
        if not reason:
            return template
        break
    if insist:
        raise InputError(
            f"log-probabilities of the answers cannot be had: {reason}; drop --readout"
        )
    if reason:
        log.info("Reading replies as text, since %s", reason)
    return _first_accepted(text, ask)


def _answers(template: QuestionTemplate) -> list[str]:
    candidates = template.question.candidates
    return [text.strip() for text in candidates.all_texts] if candidates else []


def _objection(template: QuestionTemplate, logged: LoggedReply, least_mass: float) -> str | None:
    """Why this reply's list does not hold the answers' probabilities, if it plainly does not."""
    if logged.thought:
        return _THINKS
    if (template.reply(logged).mass or 0) < least_mass:
        return f"the reply begins with {logged.top[0][0]!a}, which is no answer"
    listed = {token.strip() for token, _ in logged.top}
    for answer in _answers(template) if template.whole_tokens else ():
        if answer not in listed and len(answer.encode()) > 1:
            return f"the server does not list {answer!a} as one token"
    return None


def _reads_a_letter(template: QuestionTemplate, logged: LoggedReply) -> bool:
    """Whether a lone letter counts for an answer, as a band's does."""
    initials = {answer[0] for answer in _answers(template)}
    counted = template.reply(logged).logp
    return any(token.strip() in initials and logp in counted for token, logp in logged.top)


def _hidden_thought(text: Sequence[QuestionTemplate], ask: Ask) -> str | None:
    """Ask for a whole reply, and say why its first token may be a thought's, if it may.

    Where the chat template opens the thought and the server has no parser for it, the `I` of
    `I need to` looks like a band's letter.
    """
    whole = ask(_first_accepted(text, ask))
    if whole.thought:
        return _THINKS
    return "a whole reply was cut off, and may be a thought" if whole.problem == CUT_OFF else None


def _first_accepted(templates: Sequence[QuestionTemplate], ask: Ask) -> QuestionTemplate:
    """The first that the server does not reject. Nothing is sent if there is nothing to learn."""
    if len(templates) == 1 and "top_k" not in templates[0].model.request:
        return templates[0]
    errors = []
    for template in templates:
        if not isinstance(outcome := _attempt(template, ask), ServiceError):
            return template
        errors.append(outcome)
    if templates[0].model.request.get("thinking") == {"type": "disabled"}:
        raise LandwaterError(
            f"{templates[0].model.name} rejected --effort none ({errors[0].detail}); "
            "for a model that always thinks, the least is --effort low"
        )
    raise errors[0]


def _attempt(template: QuestionTemplate, ask: Ask) -> LoggedReply | ServiceError:
    """Return the reply, or the error with which the server rejected such a request."""
    try:
        logged = ask(template)
    except ServiceError as error:
        if error.cause is not Cause.REJECTED:
            raise
        return error
    if "top_k" in template.model.request and logged.fingerprint == _OLLAMA:
        raise InputError(
            "Ollama ignores top_k in a request; drop --top-k, and set `PARAMETER top_k` in the "
            "model's Modelfile"
        )
    return logged
