"""Thoughts and replies on real llama.cpp: the same in any lanes, and with no lane idle."""

from functools import partial

import numpy as np
import pytest

from landwater.asking import requests
from landwater.asking.prompts import Prompter
from landwater.asking.requests import NumberGrammar, score_answers, write_number, write_replies
from landwater.asking.thinking import Thinker
from landwater.backends.base import Request
from landwater.backends.llama.runner import Runner
from landwater.backends.sampler import UNCHANGED
from landwater.base.settings import Compute, PromptOptions
from tests.support.asking import branching, given_logits, results

ANSWERS = ((1, 2, 3), (1, 2, 4), (1, 5), (6, 7))


@pytest.fixture
def short_replies(monkeypatch):
    monkeypatch.setattr(requests, "REPLY_TOKENS", 4)


def thinking(runner, prompts, budget, answers):
    """Requests whose results are a thought's tokens and the replies after it."""
    thinker = Thinker(Prompter(runner.model, PromptOptions(), thinks=True), UNCHANGED, budget)
    thinker.time_up, thinker.closings = (8, 9), [(9,)] * 9

    def steps(i, prompt):
        written, closing = yield from thinker.think(prompt, str(i))
        replies = yield from answers[i % len(answers)](prompt + written + closing)
        return written + closing, replies

    return [
        Request(steps(i, tuple(p)), budget + 20, open_ended=True) for i, p in enumerate(prompts)
    ]


@pytest.mark.parametrize("arch", ["llama", "gemma4", "qwen35", "mamba"])
def test_thoughts_and_answers_are_the_plain_engines_in_any_lanes(tiny, arch, short_replies):
    def ask(engine, lanes):
        runner = Runner(tiny(arch, habit="brief"), Compute(threads=1, lanes=lanes))
        answers = [
            partial(score_answers, runner.model, ANSWERS),
            partial(write_replies, runner.model, UNCHANGED, seeds="abc", one_line=False),
            partial(write_number, NumberGrammar(runner.model, height=True), None, seed=None),
        ]
        prompts = branching(5, [1, 4, 2] * 3)
        return results(runner, thinking(runner, [*prompts, prompts[0]], 12, answers), engine)

    plain = ask("plain", 1)
    assert len({thought for thought, _ in plain}) > 5
    assert ask("shared", 1) == plain
    assert ask("shared", 4) == plain


def test_long_thoughts_beside_short_ones_keep_their_bits(tiny):
    runner = Runner(tiny("gemma4", "F32", habit="brief"), Compute(threads=2, lanes=3))
    prompts = branching(2, [300, 5, 9, 250])
    answers = [partial(score_answers, runner.model, ((1,), (2,)))]
    shared, plain = (
        results(runner, thinking(runner, prompts, 12, answers), engine)
        for engine in ("shared", "plain")
    )
    assert shared == plain


@pytest.mark.parametrize("arch", ["llama", "qwen35"])
def test_lanes_stay_full_and_decode_nothing_in_vain(tiny, arch):
    """Nor does a model that cannot rewind decode a thought again for each branch of an answer."""
    runner = Runner(tiny(arch, habit="brief"), Compute(threads=1, lanes=8))
    answers = [partial(score_answers, runner.model, ((1, 2), (3, 4)))]
    asked = thinking(runner, branching(30, [3] * 100), 30, answers)
    lengths = [len(thought) for thought, _ in results(runner, asked, "shared")]
    assert np.ptp(lengths) > 20
    assert runner.work.tokens < 1.03 * (30 + sum(3 + length + 2 for length in lengths))
    assert runner.work.tokens / runner.work.decodes > 7


@pytest.mark.parametrize("arch", ["llama", "qwen35"])
def test_replies_that_share_a_tree_are_those_drawn_alone(tiny, arch, short_replies):
    runner = Runner(tiny(arch, habit="brief"), Compute(threads=1, lanes=4))
    write = partial(write_replies, runner.model, UNCHANGED, (5, 6, 7), one_line=False)
    asked = [Request(write(s), 4, open_ended=True) for s in ["abcdefghijkl", *"abcdefghijkl"]]
    together, *alone = ([r.text for r in some] for some in results(runner, asked, "shared"))
    assert sorted(together) == sorted(text for [text] in alone) and len(set(together)) > 4


def test_a_base_models_reply_ends_with_its_first_line(tiny):
    model = Runner(tiny(), Compute(threads=1)).model
    logits = (
        np.eye(model.n_vocab, dtype=np.float32)[list(model.tokenize("\n Land.\nQ: Water"))] * 99
    )
    replies = given_logits(write_replies(model, UNCHANGED, (1,), "a", one_line=True), logits)
    assert [reply.text for reply in replies] == ["Land."]
