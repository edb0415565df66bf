"""Both engines on the same prompts."""

import numpy as np
from landwater.backends.llama.queries import Choice

from landwater.asking.prompts import Prompter
from landwater.backends.llama.runner import Runner
from landwater.base.settings import Compute, PromptOptions
from tests.support.questions import grid_points, load_question


def logp(runner, prompts, engine):
    queries = [Choice(tuple(prompt), tuple(range(0, 256, 8))) for prompt in prompts]
    finished = [i for some in runner.ask(queries, engine) for i in some]
    assert sorted(finished) == list(range(len(prompts)))
    return np.array([query.logp for query in queries])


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
