"""A number that is the whole of a reply in text, from a model that could have said anything."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from landwater.questions.question import Question
from landwater.questions.units import same_unit
from landwater.readouts.base import Distance, Reply, Row
from landwater.readouts.number import Number, split_texts
from landwater.readouts.replies import drop_thought

_REPLY = re.compile(
    r"[*`\s]*([-+−–]?)([1-9][0-9]{0,2}(?:,[0-9]{3}){1,4}|[0-9]{1,15})(\.[0-9]{1,20})?"
    r"[*`\s]*([^*`\s\d.].*?)?[*`.\s]*"
)
_LONGEST_REPLY = 200


def whole_number(reply: str, unit: str = "m") -> str | None:
    """Read a reply that is a number and at most its unit: `**−1,250 m.**` gives `-1250`."""
    reply = drop_thought(reply)
    if len(reply) > _LONGEST_REPLY or not (parts := _REPLY.fullmatch(reply)):
        return None
    if parts[4] and not same_unit(parts[4], unit):
        return None
    return "-" * (parts[1] not in ("", "+")) + parts[2].replace(",", "") + (parts[3] or "")


class WrittenNumber(Number):
    """`answers` holds the numbers. `no_number` counts the replies that were none."""

    request = "text"
    has_logits = False

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.columns = {question.quantity: "number or blank", "answers": "text"}
        self.columns |= {"no_number": "number"}

    def is_answer(self, reply: Reply) -> bool:
        return whole_number(reply.text, self.question.unit) is not None

    def _row(self, replies: Sequence[Reply]) -> Row:
        texts = [
            number for reply in replies if (number := whole_number(reply.text, self.question.unit))
        ]
        return {
            self.question.quantity: self._estimate(list(map(float, texts))),
            "answers": ascii("|".join(texts)),
            "no_number": len(replies) - len(texts),
        }

    def _numbers(self, cell: str) -> list[float]:
        return [float(number) for text in split_texts(cell) if (number := whole_number(text))]

    def distance(self, one: pd.DataFrame, other: pd.DataFrame) -> Distance:
        changed = one["answers"].to_numpy() != other["answers"].to_numpy()
        return Distance(np.zeros(len(one)), changed.astype(float))
