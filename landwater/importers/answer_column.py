"""Choose the column of an answers file that holds the model's answers.

A file often holds the truth too, under a name such as `answer`, `label` or `elevation`. So a column
is taken only if no other could be the model's.
"""

import re
from collections.abc import Collection, Mapping

import numpy as np

from landwater.errors import InputError, some
from landwater.store.fields import Fields, is_gap

HEIGHT_NAMES = ("elevation_m", "prediction_m", "height_m", "elevation", "height")
# Names for the model's answers, and as often for the truth.
_USUAL_NAMES = ("answer", "answers", "word", "vote", "choice", *HEIGHT_NAMES)
_MODELS_NAME = re.compile(
    r"((model|llm|raw|y)_)?(pred|predict(ed|ions?)|response|reply|output|completion|guess|estimate)"
    r"(_(text|content|label|class|answer|land|elevation|height))?(_m)?"
    r"|(model|llm)_(answer|elevation|height)(_m)?|says_land"
)
_TRUTHS_NAME = re.compile(
    r"(^|_)(tru[et]|ground|actual|expected|target|gold|correct"
    r"|(gt|key|mask|ref|reference|is_land)(_|$))"
)
_METADATA_NAME = re.compile(
    r"(^|_)(prompt|question|id|idx|index|unnamed|lat|lon|weight|area|error|valid|success|confidence"
    r"|mass|tokens?|cost|usd|latency|time|timestamp|seconds|elapsed|duration|ms)(_|$)"
    r"|^(model|task|phrasing|input|system|reasoning|thinking|thought|explanation|temperature|top_p"
    r"|top_k|seed|samples?|trial|rep|repeat|replicate|attempt|draw|run|row|col|ok|[ijnxy]|crs"
    r"|log_odds|p_land|p_water|p_answer|p[19]0_m|no_vote|no_number|(logp|votes)_.*)$"
)
_SAMPLED_CELLS = 500


def is_named_as_answer(name: str) -> bool:
    return name in _USUAL_NAMES or bool(_MODELS_NAME.fullmatch(name))


def is_metadata(name: str) -> bool:
    """Whether a name is that of the question, a setting, or a fact about a request."""
    return bool(_METADATA_NAME.search(name))


def possible_columns(fields: Fields) -> dict[str, list[str]]:
    """The columns that are not named as the truth, each with some of its distinct values."""
    chosen = fields.answer_column
    return {
        name: [cell for cell in fields.text[name].unique()[:_SAMPLED_CELLS] if not is_gap(cell)]
        for name in map(str, fields.text.columns.drop(["lat", "lon"], errors="ignore"))
        if (name == chosen if chosen else not _TRUTHS_NAME.search(name))
    }


def only_column(fields: Fields, read: Mapping[str, np.ndarray], unread: Collection[str]) -> str:
    """The model's column, or an error if columns that differ could each be it.

    `read` has the answers that each column gives. `unread` may hold answers in another form.
    """
    names = [name for name in fields.text if name in read or name in unread]
    if any(map(_MODELS_NAME.fullmatch, read)):  # Beside `prediction`, `label` is not the model's.
        names = list(filter(is_named_as_answer, names))
    first = next(name for name in names if name in read)
    if all(name in read and np.array_equal(read[name], read[first], True) for name in names):
        return first
    raise ambiguous(fields, names)


def ambiguous(fields: Fields, names: Collection[str]) -> InputError:
    listed = " or ".join(names) if len(names) < 4 else some(names, 8)
    return InputError(
        f"{fields.path}: the model's answers could be in {listed}; "
        "say which with --answer-column NAME"
    )
