"""The request for each point of a question, and how its replies are read."""

import json
import math
import re
from itertools import cycle

from landwater.asking.base import EXAMPLE, Preview
from landwater.asking.prompts import MAX_PROMPT_TOKENS, too_many_examples
from landwater.backends.hosted.client import ApiClient, Json
from landwater.base.hashing import text_sha256
from landwater.errors import brief
from landwater.geo.grid import Point
from landwater.questions.land_water import is_published
from landwater.questions.question import Question
from landwater.readouts import readout_of
from landwater.readouts.base import Reply
from landwater.readouts.replies import READ_CHARACTERS, drop_thought
from landwater.readouts.top_k import TopK
from landwater.store.record import Prompt
from landwater.store.replies import (
    CUT_OFF,
    OTHER_MODEL,
    UNREADABLE,
    Completion,
    LoggedReply,
    RequestId,
)
from landwater.store.served import Served

_CHARACTERS_A_TOKEN, _FRAMING_TOKENS = 3, 8
_VERSION = r"([-@]\d{4}(-?\d\d-?\d\d)?|:latest)?"  # As in gpt-4o-2024-08-06 and grok-4-0709.


def is_same_model(asked: str, answered: str) -> bool:
    """Whether `answered` is the model `asked`, or a dated snapshot of it."""
    stem = re.sub(r"[-:]latest$", "", asked)
    return answered == asked or bool(re.fullmatch(re.escape(stem) + _VERSION, answered, re.I))


class QuestionTemplate:
    """One question with one set of request fields. `key` is a hash of both."""

    def __init__(
        self, api: type[ApiClient], model: Served, question: Question, system: str | None
    ) -> None:
        self._api, self.model, self.question, self._system = api, model, question, system
        self.readout = readout_of(question)
        self.reads_top_k = isinstance(self.readout, TopK)
        # The published wordings count a token that only begins an answer. So did stored runs from
        # before a temperature was sent, which go on as they began.
        self.whole_tokens = not is_published(question) and "temperature" in model.request
        examples = [text for turn in question.turns for text in turn]
        roles = zip(cycle(("user", "assistant")), examples)
        self._examples = [{"role": role, "content": text} for role, text in roles]
        wording = question.model_dump(mode="json", exclude={"name", "truth"})
        identity = [model.base_url, self._body_at(EXAMPLE), wording]
        self.key = text_sha256(json.dumps(identity, sort_keys=True))[:8]
        characters = len(system or "") + question.characters_at(EXAMPLE)
        framing = _FRAMING_TOKENS * (1 + len(question.examples))
        self.guessed_tokens = characters // _CHARACTERS_A_TOKEN + framing
        if examples and self.guessed_tokens > MAX_PROMPT_TOKENS:  # A server may cut it silently.
            raise too_many_examples(len(question.examples), MAX_PROMPT_TOKENS, self.guessed_tokens)
        tier = model.request.get(api.tier_field)
        self.tier = tier if isinstance(tier, str) else None

    def request_id(self, point: Point, sample: int = 0) -> RequestId:
        return RequestId(self.key, point.lat, point.lon, sample)

    def body(self, request: RequestId) -> Json:
        return self._body_at(Point(request.lat, request.lon))

    def _body_at(self, point: Point) -> Json:
        asked = {"role": "user", "content": self.question.message_at(point)}
        messages = self._api.messages(self._system, [*self._examples, asked])
        return {"model": self.model.name} | messages | self.model.request

    def logged(self, request: RequestId, completion: Completion, batch: str | None) -> LoggedReply:
        # A server with no parser for reasoning leaves the thought in the reply.
        text = drop_thought(completion.text).strip()
        thought = completion.thought or text != completion.text.strip()
        # After a thought, the listed tokens may be the thought's first, and not the answer's.
        listed = () if thought else completion.top
        changes = {
            "text": text[:READ_CHARACTERS],
            "thought": thought,
            "top": self.readout.abridged(listed) if isinstance(self.readout, TopK) else (),
            "service_tier": completion.service_tier or self.tier,
            "batch": batch,
        }
        logged = LoggedReply.model_validate(vars(completion) | request._asdict() | changes)
        problem = logged.problem
        if not is_same_model(self.model.name, logged.model):
            problem = OTHER_MODEL
        elif not problem or (problem == CUT_OFF and self.reads_top_k):
            problem = None if self.readout.is_answer(self._reply(logged)) else UNREADABLE
        return logged.model_copy(update={"problem": problem})

    def reply(self, logged: LoggedReply) -> Reply:
        """What the readout gets: nothing of a refused or cut reply, even if it names an answer."""
        return self._reply(logged) if logged.problem in (None, UNREADABLE) else Reply()

    def preview(self, logged: LoggedReply, prompt: Prompt) -> Preview:
        reply, point = self.reply(logged), Point(logged.lat, logged.lon)
        texts = self.question.candidates.texts if self.question.candidates else ()
        advice = f"replies are {logged.problem}, such as {brief(ascii(logged.text), 80)}; "
        advice += "reword the question in a task file, or add a --system message"
        if self.reads_top_k and logged.top:
            likeliest = ", ".join(
                f"{token!a} {math.exp(logp):.0%}" for token, logp in logged.top[:4]
            )
            advice = f"the answers hold only {reply.mass or 0:.2%} of the probability, and the "
            advice += (
                f"likeliest tokens are {likeliest}; try a --system message, or --readout votes"
            )
        elif logged.problem == CUT_OFF:
            advice = "replies are cut off; raise the limit with --param max_tokens=N"
        return Preview(
            prompt=prompt.model_copy(update={"text": self.question.message_at(point)}),
            pieces=[],
            mass=reply.mass or float(not logged.problem),
            answers=list(zip(texts, map(math.exp, reply.logp), strict=False)),
            likeliest=[(token, math.exp(logp)) for token, logp in logged.top],
            advice=advice,
            reply=logged.text,
            wording=self.question.name,
        )

    def _reply(self, logged: LoggedReply) -> Reply:
        if isinstance(self.readout, TopK):
            return self.readout.reply(logged.top, whole_tokens=self.whole_tokens)
        return Reply(text=logged.text)
