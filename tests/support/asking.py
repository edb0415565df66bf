"""Both engines on the same prompts."""

from itertools import pairwise

import numpy as np

from landwater.asking.prompts import Prompter
from landwater.asking.requests import score_answers
from landwater.backends.base import Output, Request
from landwater.backends.llama.runner import Runner
from landwater.backends.tokenizer import shared_length
from landwater.base.settings import Compute, PromptOptions
from tests.support.questions import grid_points, load_question


def results(runner, requests, engine):
    finished = [i for some in runner.run(requests, engine) for i in some]
    assert sorted(finished) == list(range(len(requests)))
    return [request.take_result() for request in requests]


def logp(runner, prompts, engine, answers=tuple((token,) for token in range(0, 256, 8))):
    steps = (score_answers(runner.model, tuple(answers), tuple(prompt)) for prompt in prompts)
    requests = [Request(each, max(map(len, answers)) - 1) for each in steps]
    return np.array([reply.logp for [reply] in results(runner, requests, engine)])


def given_logits(steps, logits):
    """The result of `steps` with a model that gives these logits in turn."""
    request, logits = Request(steps), iter(logits)
    while request.tokens:
        request.send(Output(next(logits)))
    return request.take_result()


def tree_size(prompts):
    """The tokens in the prompts' prefix tree: no exact method can decode fewer."""
    return sum(len(b) - shared_length(a, b) for a, b in pairwise([(), *sorted(prompts)]))


def drift(path, prompts=None, lanes=None, kernels="own"):
    """The largest difference between the engines, by default on a 60° grid."""
    runner = Runner(path, Compute(threads=2, lanes=lanes, kernels=kernels))
    if prompts is None:
        messages = map(load_question("land-water").message_at, grid_points(step_deg=60))
        prompts = list(map(Prompter(runner.model, PromptOptions()).tokens, messages))
    plain = logp(runner, prompts, "plain")
    assert np.ptp(plain, axis=0).max() > 1e-3, "the answers must depend on the prompt"
    return np.abs(logp(runner, prompts, "shared") - plain).max()


def branching(stem, tails, seed=0):
    """Prompts that share `stem` random tokens, then go on for each of `tails`."""
    rng = np.random.default_rng(seed)
    shared = rng.integers(0, 256, stem).tolist()
    return [[*shared, i, *rng.integers(0, 256, tail - 1).tolist()] for i, tail in enumerate(tails)]
