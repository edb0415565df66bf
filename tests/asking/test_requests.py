from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from landwater.asking.requests import NumberGrammar, score_answers, write_number
from landwater.backends.sampler import UNCHANGED
from landwater.errors import LandwaterError
from landwater.readouts.number import parse_number
from tests.support.asking import given_logits

NUMBERED = SimpleNamespace(piece=str)


def test_log_probabilities_are_over_the_whole_vocabulary():
    logits = np.random.default_rng(0).normal(40, 9, 50_000).astype(np.float32)
    [choice] = given_logits(score_answers(NUMBERED, ((7,), (9,)), (1,)), [logits])
    assert choice.logp == pytest.approx(log_softmax(logits.astype(float))[[7, 9]], abs=1e-6)
    assert choice.top == str(logits.argmax())


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_bad_logit_anywhere_is_refused(bad):
    with pytest.raises(LandwaterError, match="logit"):
        logits = np.array([1, 2, bad, 9], np.float32)
        given_logits(score_answers(NUMBERED, ((0,), (1,)), (1,)), [logits])


PIECES = [
    *"0123456789",
    "-",
    "+",
    "\u2212",
    ",",
    ".",
    " ",
    "12",
    "500",
    " -",
    ",000",
    "m",
    " 1e",
    "\n",
]
MODEL = SimpleNamespace(n_vocab=len(PIECES), piece=PIECES.__getitem__)
HEIGHT, ANY_NUMBER = (NumberGrammar(MODEL, height=height) for height in (True, False))


def written(wishes, grammar=HEIGHT, seed=None, sampling=None):
    """The number from a model that would rather write `wishes`, and else 7."""
    logits = np.zeros((len(wishes), len(PIECES)), np.float32)
    for row, wish in zip(logits, wishes, strict=True):
        row[7], row[PIECES.index(wish)] = 40, 80
    [reply] = given_logits(write_number(grammar, sampling, (1,), seed), logits)
    return reply.text


def test_only_a_height_stops_at_six_digits():
    wishes = ["1", ",", "2", "5", "0", ",000", "m"]
    assert parse_number(written(wishes, ANY_NUMBER)) == 1_250_000
    assert parse_number(written(wishes)) == 1250


@pytest.mark.parametrize("sampled", [{}, {"seed": "a"}, {"seed": "a", "sampling": UNCHANGED}])
@pytest.mark.parametrize(
    ("wishes", "text", "value"),
    [
        (["12", "0", " ", "m"], "120", 120),
        ([" -", "1", ",", "2", "5", "0", ".", "5", "m"], " -1,250.5", -1250.5),
        (["\u2212", "3", ",000", "\n"], "\u22123,000", -3000),
        (["m", "m"], "7", 7),
        (["-", "-", "m"], "-7", -7),
        (["500", "500", "1"], "500500", 500_500),
        (["12", "12", ","], "1212", 1212),
        (["4", ".", "m"], "4.", 4),
        (["1", ".", "500", "5"], "1.500", 1.5),
    ],
)
def test_a_number_starts_by_force_and_ends_when_the_model_leaves_it(wishes, text, value, sampled):
    assert written(wishes, **sampled) == text and parse_number(text) == value


@given(st.integers(0, 10**6), st.sampled_from([(HEIGHT, 1e6), (ANY_NUMBER, 1e15)]))
def test_any_logits_give_a_number_within_its_room(seed, case):
    (grammar, limit), rng = case, np.random.default_rng(seed)
    logits = rng.normal(0, 3, (grammar.longest + 1, len(PIECES))).astype(np.float32)
    [reply] = given_logits(write_number(grammar, None, (1,), str(seed)), logits)
    assert abs(parse_number(reply.text)) < limit
