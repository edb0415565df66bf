"""Thoughts and replies on real llama.cpp: the same in any lanes, and with no lane idle."""

from dataclasses import replace

import numpy as np
import pytest
from landwater.backends.llama.generation import Replies, Thinker, Thinking
from landwater.backends.llama.queries import Choice, Number, WholeChoice

from landwater.asking.prompts import Prompter
from landwater.backends.llama.runner import Runner
from landwater.backends.llama.sampler import UNCHANGED, numpy_exponentiate
from landwater.base.settings import Compute, PromptOptions
from landwater.geo.grid import Point
from tests.support.asking import branching

ANSWERS = ((1, 2, 3), (1, 2, 4), (1, 5), (6, 7))


def thinking(runner, prompts, budget, answers):
    prompter = Prompter(runner.model, PromptOptions(), thinks=True)
    thinker = replace(Thinker.of(prompter, UNCHANGED, budget), time_up=(8, 9), closings=((9,),) * 9)
    return [
        Thinking(tuple(prompt), thinker, str(i), answers[i % len(answers)]())
        for i, prompt in enumerate(prompts)
    ]


def results(runner, queries, engine):
    finished = [i for some in runner.ask(queries, engine) for i in some]
    assert sorted(finished) == list(range(len(queries)))
    return [(q.take_thought(Point(0, 0), 0), q.replies(runner.model)) for q in queries]


@pytest.mark.parametrize("arch", ["llama", "gemma4", "qwen35", "mamba"])
def test_thoughts_and_answers_are_the_plain_engines_in_any_lanes(tiny, arch):
    def ask(engine, lanes):
        runner = Runner(tiny(arch, habit="brief"), Compute(threads=1, lanes=lanes))
        answers = [
            lambda: WholeChoice((), (1, 6), answers=ANSWERS),
            lambda: Replies((), runner.model, UNCHANGED, "abc", room=3),
            lambda: Number((), runner.grammar),
        ]
        prompts = branching(5, [1, 4, 2] * 3)
        return results(runner, thinking(runner, [*prompts, prompts[0]], 12, answers), engine)

    plain = ask("plain", 1)
    assert len({thought.token_ids for thought, _ in plain}) > 5
    assert ask("shared", 1) == plain
    assert ask("shared", 4) == plain


def test_long_thoughts_beside_short_ones_keep_their_bits(tiny):
    runner = Runner(tiny("gemma4", "F32", habit="brief"), Compute(threads=2, lanes=3))
    prompts, answers = branching(2, [300, 5, 9, 250]), [lambda: Choice((), (1, 2))]
    shared, plain = (
        results(runner, thinking(runner, prompts, 12, answers), engine)
        for engine in ("shared", "plain")
    )
    assert shared == plain


def test_lanes_stay_full_and_decode_nothing_in_vain(tiny):
    runner = Runner(tiny(habit="brief"), Compute(threads=1, lanes=8))
    runner.lanes(1)
    queries = thinking(runner, branching(30, [3] * 100), 30, [lambda: Choice((), (1,))])
    tokens, decodes = runner.work.tokens, runner.work.decodes
    thoughts = [thought for thought, _ in results(runner, queries, "shared")]
    tokens, decodes = runner.work.tokens - tokens, runner.work.decodes - decodes
    assert np.ptp([thought.length for thought in thoughts]) > 20
    assert tokens < 1.03 * (30 + sum(3 + len(thought.token_ids) for thought in thoughts))
    assert tokens / decodes > 7


@pytest.mark.parametrize("arch", ["llama", "qwen35"])
def test_replies_that_share_a_tree_are_those_drawn_alone(tiny, arch):
    runner = Runner(tiny(arch, habit="brief"), Compute(threads=1, lanes=4))
    groups = ["abcdefghijkl", *"abcdefghijkl"]
    queries = [Replies((5, 6, 7), runner.model, UNCHANGED, seeds, room=5) for seeds in groups]
    list(runner.ask(queries, "shared"))
    together, *alone = ([r.text for r in query.replies(runner.model)] for query in queries)
    assert sorted(together) == sorted(text for [text] in alone) and len(set(together)) > 4


def test_a_base_models_reply_ends_with_its_first_line(tiny):
    model = Runner(tiny(), Compute(threads=1)).model
    query = Replies((1,), model, UNCHANGED, "a", one_line=True)
    for token in model.tokenize("\n Land.\nQ: Water"):
        if not query.read(np.eye(model.n_vocab, dtype=np.float32)[token] * 99, numpy_exponentiate):
            break
    assert [reply.text for reply in query.replies(model)] == ["Land."]
