import numpy as np
import pandas as pd
import pytest

from landwater.errors import InputError
from landwater.questions.question import Question
from landwater.store.bare import read_bare
from tests.support.maps import saved

ANSWERS = {"Sudan": "Sudan", "South Sudan": "South Sudan", "Curaçao": "an island"}
QUESTION = Question(name="q", task="classes", message="{lat} {lon}", classes={"answers": ANSWERS})


def read(lon, **columns):
    [answers] = read_bare(saved(pd.DataFrame({"lat": 5, "lon": lon, **columns})), QUESTION)
    return answers


def test_words_are_votes_for_the_classes_that_they_name():
    found = read([5, 15, 15, 15, 25], answer=["south sudan.", "CURAÇAO", "An island", "Sudan", ""])
    assert (found["answer"].tolist(), found.unanswered) == (["South Sudan", "Curaçao"], 1)
    assert np.exp(found["logp_curaçao"]) == pytest.approx([0, 2 / 3])


def test_log_probabilities_come_before_words():
    logp = {"logp_sudan": [-1, -3], "logp_south_sudan": [-2, -2], "LOGP_CURAÇAO": [-3, -1]}
    found = read([5, 15], answer="South Sudan", **logp)
    assert (found["answer"].tolist(), found.readout) == (["Sudan", "Curaçao"], "logits")
    found = read([5, 15], answer="South Sudan", logp_sudan=-1)
    assert found.readout == "votes" and "logp_south_sudan" in found.notes[0]


def test_an_unknown_class_is_named():
    with pytest.raises(InputError, match="line 3: answer 'Chad' is not one of Sudan"):
        read([5, 15], answer=["Sudan", "Chad"])
