from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from landwater.backends.llama.queries import Choice, Number, NumberGrammar
from scipy.special import log_softmax

from landwater.backends.llama.sampler import UNCHANGED
from landwater.errors import LandwaterError
from landwater.readouts.number import parse_number


def test_log_probabilities_are_over_the_whole_vocabulary():
    logits = np.random.default_rng(0).normal(40, 9, 50_000).astype(np.float32)
    choice = Choice((1,), (7, 9))
    choice.read(logits, numpy_exponentiate)
    assert choice.logp == pytest.approx(log_softmax(logits.astype(float))[[7, 9]], abs=1e-6)
    assert choice.top == logits.argmax()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_bad_logit_anywhere_is_refused(bad):
    with pytest.raises(LandwaterError, match="logit"):
        Choice((1,), (0, 1)).read(np.array([1, 2, bad, 9], np.float32), numpy_exponentiate)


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
GRAMMAR = NumberGrammar(SimpleNamespace(n_vocab=len(PIECES), piece=PIECES.__getitem__))


def written(wishes, **sampled):
    """The number from a model that would rather write `wishes`, and else 7."""
    number = Number((), GRAMMAR, **sampled)
    for wish in wishes:
        logits = np.zeros(len(PIECES), np.float32)
        logits[7], logits[PIECES.index(wish)] = 40, 80
        if not number.read(logits, numpy_exponentiate):
            break
    return number.text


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


@given(st.integers(0, 10**6))
def test_any_logits_give_a_number_within_its_room(seed):
    number, rng = Number((), GRAMMAR, str(seed)), np.random.default_rng(seed)
    added = 0
    while more := number.read(rng.normal(0, 3, len(PIECES)).astype(np.float32), numpy_exponentiate):
        added += len(more)
    assert added <= number.room and abs(parse_number(number.text)) < 1e6
