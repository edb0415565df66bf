"""One way to put a question to a served model, and how its replies are read."""

import json
import math
import re

import pandas as pd

from landwater.backends.base import EXAMPLE, Preview
from landwater.backends.hosted.ledger import OTHER_MODEL, Completion, Entry, Job
from landwater.backends.hosted.protocol import Json, Protocol
from landwater.base.hashing import text_sha256
from landwater.errors import brief
from landwater.geo.grid import Point
from landwater.questions.question import Question
from landwater.readouts import readout_of
from landwater.readouts.base import Reply
from landwater.readouts.top_k import TopK
from landwater.store.record import Prompt
from landwater.store.served import Served

_CHARACTERS_A_TOKEN, _FRAMING_TOKENS = 3, 8
_KEPT_CHARACTERS = 2000
_UNREADABLE = "unreadable"
_VERSION = r"([-@]\d{4}(-?\d\d-?\d\d)?|:latest)?"  # As in gpt-4o-2024-08-06 and grok-4-0709.


def is_same_model(asked: str, answered: str) -> bool:
    """A dated snapshot is the model that it is of."""
    stem = re.sub(r"[-:]latest$", "", asked)
    return answered == asked or bool(re.fullmatch(re.escape(stem) + _VERSION, answered, re.I))


class Form:
    def __init__(
        self, api: type[Protocol], model: Served, question: Question, system: str | None
    ) -> None:
        self._api, self.model, self.question, self._system = api, model, question, system
        self.readout = readout_of(question)
        self.reads_top_k = isinstance(self.readout, TopK)
        example = self.body(self.question.message_at(EXAMPLE))
        wording = question.model_dump(mode="json", exclude={"name", "truth"})
        self.key = text_sha256(json.dumps([model.base_url, example, wording], sort_keys=True))[:8]
        characters = len((system or "") + question.message_at(EXAMPLE))
        self.guessed_tokens = characters // _CHARACTERS_A_TOKEN + _FRAMING_TOKENS

    def job(self, point: Point, sample: int = 0) -> Job:
        return Job(self.key, point.lat, point.lon, sample)

    def body(self, message: str) -> Json:
        messages = self._api.messages(self._system, message)
        return {"model": self.model.name} | messages | self.model.request

    def request(self, job: Job) -> Json:
        return self.body(self.question.message_at(job.point))

    def entry(self, job: Job, completion: Completion, batch: str | None = None) -> Entry:
        """The completion, with what keeps it from being an answer."""
        # A server with no parser for reasoning leaves the thought in the reply.
        text = completion.text.rpartition("</think>")[2].strip()[:_KEPT_CHARACTERS]
        top = self.readout.abridged(completion.top) if isinstance(self.readout, TopK) else ()
        own = {"text": text, "top": top, "batch": batch}
        entry = Entry.model_validate(vars(completion) | job._asdict() | own)
        problem = entry.problem
        if not is_same_model(self.model.name, entry.model):
            problem = OTHER_MODEL
        elif not problem or (problem == "cut off" and self.reads_top_k):
            problem = None if self._is_answer(self._reply(entry)) else _UNREADABLE
        return entry.model_copy(update={"problem": problem})

    def reply(self, entry: Entry) -> Reply:
        """Of a refused or cut reply nothing is read, though it may name a candidate."""
        return self._reply(entry) if entry.problem in (None, _UNREADABLE) else Reply()

    def preview(self, entry: Entry, prompt: Prompt) -> Preview:
        reply, point = self.reply(entry), entry.job.point
        texts = self.question.candidates.texts if self.question.candidates else ()
        advice = f"replies are {entry.problem}, such as {brief(ascii(entry.text), 80)}; "
        advice += "reword the question in a task file, or add a --system message"
        if self.reads_top_k and entry.top:
            likeliest = ", ".join(
                f"{token!a} {math.exp(logp):.0%}" for token, logp in entry.top[:4]
            )
            advice = f"the answers hold only {reply.mass or 0:.2%} of the probability, and the "
            advice += (
                f"likeliest tokens are {likeliest}; try a --system message, or --readout votes"
            )
        elif entry.problem == "cut off":
            advice = "replies are cut off; raise the limit with --param max_tokens=N"
        return Preview(
            point=point,
            prompt=prompt.model_copy(update={"text": self.question.message_at(point)}),
            pieces=[],
            mass=reply.mass or float(not entry.problem),
            answers=list(zip(texts, map(math.exp, reply.logp), strict=False)),
            likeliest=[(token, math.exp(logp)) for token, logp in entry.top],
            advice=advice,
            reply=entry.text,
        )

    def _reply(self, entry: Entry) -> Reply:
        if isinstance(self.readout, TopK):
            return self.readout.reply(entry.top)
        return Reply(text=entry.text)

    def _is_answer(self, reply: Reply) -> bool:
        if self.reads_top_k:
            return bool(reply.logp)
        candidates = self.question.candidates
        [row] = self.readout.rows([[reply]])
        value = row[candidates.derived if candidates else self.question.quantity]
        return value != "" and pd.notna(value)
