import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import chisquare

from landwater.backends import sampler
from landwater.backends.llama.kernels.choice import choose
from landwater.backends.sampler import UNCHANGED
from landwater.base.settings import Sampling
from landwater.errors import LandwaterError

SEEDS = list(map(str, range(1500)))


def by_definition(logits, temperature, top_p, top_k):
    """Each token's probability, the slow way."""
    order = np.argsort(-logits)[: top_k or None]
    p = softmax(logits[order].astype(float) / temperature)
    kept = np.cumsum(p) - p < top_p
    found = np.zeros(len(logits))
    found[order[kept]] = p[kept] / p[kept].sum()
    return found


def draw(logits, sampling, seeds):
    return sampler.draw(logits, sampling, seeds, choose().kernels.exponentiate)


@given(
    st.integers(0, 99),
    st.sampled_from([0.6, 1, 2]),
    st.sampled_from([0.3, 0.95, 1]),
    st.sampled_from([0, 1, 5, 500]),
)
def test_draws_follow_the_cut_distribution(seed, temperature, top_p, top_k):
    logits = np.random.default_rng(seed).uniform(30, 32, 12).astype(np.float32)
    sampling = Sampling(temperature=temperature, top_p=top_p, top_k=top_k)
    counts = np.bincount(draw(logits, sampling, SEEDS), minlength=len(logits))
    expected = by_definition(logits, temperature, top_p, top_k) * len(SEEDS)
    assert np.array_equal(counts > 0, expected > 0)
    if np.count_nonzero(counts) > 1:
        assert chisquare(counts[counts > 0], expected[counts > 0]).pvalue > 1e-4


def test_a_draw_depends_on_its_own_seed_alone():
    logits = np.zeros(1000, np.float32)
    assert draw(logits, UNCHANGED, "abc") == draw(logits, UNCHANGED, "cba")[::-1]


@pytest.mark.parametrize("temperature", [0, 1e-300])
def test_no_temperature_is_greedy(temperature):
    logits = np.array([1, 3, 2.999], np.float32)
    assert set(draw(logits, Sampling(temperature=temperature), SEEDS[:50])) == {1}


def test_nothing_is_drawn_from_a_bad_logit():
    with pytest.raises(LandwaterError, match="NaN"):
        draw(np.array([9, np.nan], np.float32), UNCHANGED, "a")
