import numpy as np
import pytest
from scipy.special import log_softmax

from landwater.backends.llama.queries import Choice
from landwater.errors import LandwaterError


def test_log_probabilities_are_over_the_whole_vocabulary():
    logits = np.random.default_rng(0).normal(40, 9, 50_000).astype(np.float32)
    choice = Choice((1,), (7, 9))
    choice.read(logits)
    assert choice.logp == pytest.approx(log_softmax(logits.astype(float))[[7, 9]], abs=1e-6)
    assert choice.top == logits.argmax()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_bad_logit_anywhere_is_refused(bad):
    with pytest.raises(LandwaterError, match="logit"):
        Choice((1,), (0, 1)).read(np.array([1, 2, bad, 9], np.float32))
