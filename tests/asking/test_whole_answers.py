import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landwater.backends.llama.runner import Runner
from landwater.base.settings import Compute
from tests.support.asking import branching, logp, tree_size

TOKENS = st.lists(st.integers(0, 2), min_size=1, max_size=4).map(tuple)


def whole(runner, prompts, answers, engine):
    return logp(runner, prompts, engine, answers)


def chained(runner, prompt, answer):
    """The answer's log-probability, from a new prompt for each of its tokens."""
    steps = [((*prompt, *answer[:i]), (token,)) for i, token in enumerate(answer)]
    return sum(logp(runner, [start], "plain", [token]).item() for start, token in steps)


@pytest.fixture(scope="module", params=["llama", "gemma4", "qwen35"])
def runner(tiny, request):
    return Runner(tiny(request.param), Compute(threads=1, lanes=4))


@given(st.lists(TOKENS, min_size=1, max_size=5), st.sets(TOKENS, min_size=2, max_size=5))
def test_shared_has_the_bits_of_plain(runner, tails, answers):
    prompts, answers = [(7, 7, *tail) for tail in tails], sorted(answers)
    shared, plain = (whole(runner, prompts, answers, engine) for engine in ("shared", "plain"))
    assert np.array_equal(shared, plain)


def test_an_answer_scores_the_sum_of_its_tokens(runner):
    prompts, answers = branching(10, [3, 4]), [(5, 6, 7), (5, 6, 8), (5, 9), (4,), (3, 2, 1, 0)]
    wanted = [[chained(runner, prompt, answer) for answer in answers] for prompt in prompts]
    assert whole(runner, prompts, answers, "shared") == pytest.approx(np.array(wanted), abs=1e-9)


def test_an_answer_that_begins_another_leaves_it_its_share(runner):
    [prompt] = branching(10, [3])
    [[short, long]] = np.exp(whole(runner, [prompt], [(5,), (5, 6)], "shared"))
    assert short + long == pytest.approx(np.exp(chained(runner, prompt, (5,))))
    assert long == pytest.approx(np.exp(chained(runner, prompt, (5, 6))))


def test_little_more_than_the_prefix_tree_is_decoded(tiny):
    runner = Runner(tiny(), Compute(threads=1))
    prompts = [(*[1] * 40, row, 2, 3, column, 4, 5, 6) for row in range(6) for column in range(12)]
    answers = [(9,), (10, 11), (10, 12, 13), (14, 15, 16, 17), (14, 15, 18), (19, 20)]
    runner.lanes(64)
    before = runner.work.tokens
    whole(runner, prompts, answers, "shared")
    # An answer's last token is read and never decoded, so this tree is the smaller one.
    tree = tree_size([prompt + answer[:-1] for prompt in prompts for answer in answers])
    assert tree <= runner.work.tokens - before <= 1.1 * tree
