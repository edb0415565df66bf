"""A number that is the whole of a reply in text, from a model that could have said anything."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from landwater.questions.question import Question
from landwater.readouts.base import Distance, Fault, Reply, Row, as_stored, check_derived_column
from landwater.readouts.number import Number, echo_share, split_texts
from landwater.readouts.replies import drop_thought

_REPLY = re.compile(
    r"[*`\s]*([-+−–]?)([1-9][0-9]{0,2}(?:,[0-9]{3}){1,2}|[0-9]{1,9})(\.[0-9]{1,20})?"
    r"[*`\s]*(?:m|meters?|metres?)?[*`.\s]*"
)
_LONGEST_REPLY = 200


def whole_number(reply: str) -> str | None:
    """`**−1,250 m.**` gives `-1250`. A reply with any other word, such as `2 km`, gives None."""
    reply = drop_thought(reply)
    if len(reply) > _LONGEST_REPLY or not (found := _REPLY.fullmatch(reply)):
        return None
    return "-" * (found[1] not in ("", "+")) + found[2].replace(",", "") + (found[3] or "")


def _numbers(cell: str) -> list[float]:
    return [float(number) for text in split_texts(cell) if (number := whole_number(text))]


def _mean(numbers: Sequence[float]) -> float:
    return math.fsum(numbers) / len(numbers) if numbers else math.nan


class WrittenNumber(Number):
    """`answers` holds the numbers. `no_number` counts the replies that were none."""

    request = "text"
    has_logits = False

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.columns = {question.quantity: "number or blank", "answers": "text"}
        self.columns |= {"no_number": "number"}

    def is_answer(self, reply: Reply) -> bool:
        return whole_number(reply.text) is not None

    def _row(self, replies: Sequence[Reply]) -> Row:
        texts = [number for reply in replies if (number := whole_number(reply.text))]
        return {
            self.question.quantity: as_stored(round(_mean(list(map(float, texts))), 3)),
            "answers": ascii("|".join(texts)),
            "no_number": len(replies) - len(texts),
        }

    def faults(self, table: pd.DataFrame, first_tokens: Sequence[str]) -> Iterator[Fault]:
        means = np.array([_mean(_numbers(cell)) for cell in table["answers"]])
        yield check_derived_column(table, self.question.quantity, means, 2e-3)

    def readings(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        said = [_numbers(cell) or [math.nan] for cell in table["answers"]]
        return {
            self.question.quantity: table[self.question.quantity].to_numpy(),
            "echo": echo_share(said, lat=table["lat"].to_numpy(), lon=table["lon"].to_numpy()),
        }

    def distance(self, one: pd.DataFrame, other: pd.DataFrame) -> Distance:
        changed = one["answers"].to_numpy() != other["answers"].to_numpy()
        return Distance(np.zeros(len(one)), changed.astype(float))
