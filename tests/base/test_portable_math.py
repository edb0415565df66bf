import hashlib
import math

import numpy as np
import pytest
from scipy.special import logsumexp

from landwater.base.portable_math import exp, log, log_sum_exp

NUMBERS = np.arange(-70_000, 70_000, 7) / 101


def test_they_are_within_three_units_in_the_last_place():
    for ours, theirs, at in ((exp, math.exp, NUMBERS), (log, math.log, exp(NUMBERS))):
        expected = np.array(list(map(theirs, at)))
        assert (abs(ours(at) - expected) <= 3 * np.spacing(abs(expected))).all()
    rows = NUMBERS.reshape(-1, 50)
    assert log_sum_exp(rows, axis=0) == pytest.approx(logsumexp(rows, axis=0), rel=1e-15)


def test_the_limits():
    np.testing.assert_array_equal(exp([-np.inf, 0, 710, np.nan]), [0, 1, np.inf, np.nan])
    np.testing.assert_array_equal(log([0, 1, np.inf, -1]), [-np.inf, 0, np.inf, np.nan])
    np.testing.assert_array_equal(log_sum_exp([[-np.inf, -np.inf], [-np.inf, 3]]), [-np.inf, 3])


def test_their_bits_are_the_same_everywhere():
    values = np.concatenate([exp(NUMBERS), log(abs(NUMBERS)), log_sum_exp(NUMBERS.reshape(-1, 4))])
    assert hashlib.sha256(values.astype("<f8").tobytes()).hexdigest()[:16] == "616a84dd6e8dbb02"
