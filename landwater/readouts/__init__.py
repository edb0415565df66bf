"""How a model's replies at a point become a row of answers.csv, and a row a reading."""

from landwater.errors import require_choice
from landwater.questions.question import Question
from landwater.readouts.base import Readout
from landwater.readouts.choice import FirstToken, WholeAnswer
from landwater.readouts.combined import Combined
from landwater.readouts.number import Number
from landwater.readouts.top_k import TopK
from landwater.readouts.votes import Votes
from landwater.readouts.written_number import WrittenNumber

READOUTS: dict[str, type[Readout]] = {
    "first-token": FirstToken,
    "whole": WholeAnswer,
    "number": Number,
    "votes": Votes,
    "top-k": TopK,
    "written-number": WrittenNumber,
}


def readout_of(question: Question) -> Readout:
    if question.wordings:
        return Combined(question, list(map(readout_of, question.wordings)))
    require_choice("readout", question.readout_name, READOUTS)
    return READOUTS[question.readout_name](question)
