"""Deal sorted prompts out to lanes, so that few tokens and few decodes are needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from landwater.backends.llama.model import Tokens

# A decode reads the weights once whatever its size. The plan counts that as this many tokens.
DECODE_COST_TOKENS = 24


@dataclass(frozen=True)
class Route:
    """A lane's prompts. It decodes up to `base` once; for each prompt it keeps `keep` tokens."""

    prompts: np.ndarray
    keep: np.ndarray
    base: int
    stops: np.ndarray  # Tokens still to go at each place where the lane must stop, falling to 0.
    tokens: int


@dataclass(frozen=True)
class Plan:
    """`root` tokens begin every prompt. The longest route comes first."""

    root: int
    routes: list[Route]

    @property
    def cost(self) -> int:
        """Lanes start so as to end together, and a decode ends wherever any lane must stop."""
        decodes = len(np.unique(np.concatenate([route.stops for route in self.routes])))
        return sum(route.tokens for route in self.routes) + DECODE_COST_TOKENS * decodes


def shared_length(a: Tokens, b: Tokens) -> int:
    for i, (x, y) in enumerate(zip(a, b, strict=False)):
        if x != y:
            return i
    return min(len(a), len(b))


def tree_size(prompts: Sequence[Tokens]) -> int:
    """The tokens in the prompts' prefix tree: no exact method can decode fewer."""
    return sum(len(b) - shared_length(a, b) for a, b in pairwise([(), *sorted(prompts)]))


def make_plan(prompts: Sequence[Tokens], *, lanes: int, rewinds: bool) -> Plan:
    """The cheapest cut of the sorted prompts into equal runs, one a lane.

    On a grid that is usually a row a lane: rows have the same tails, so the lanes move in step
    and one decode takes a whole tail from each.
    """
    order = np.array(sorted(range(len(prompts)), key=prompts.__getitem__))
    lengths = np.array([len(prompts[i]) for i in order])
    shared = np.array([0, *(shared_length(prompts[a], prompts[b]) for a, b in pairwise(order))])
    shared = np.minimum(shared, lengths - 1)  # The last token is always decoded, for its logits.

    def common(start: int, stop: int) -> int:
        return int(shared[start + 1 : stop].min(initial=lengths[start] - 1))

    root = common(0, len(order))

    def route(start: int, stop: int) -> Route:
        base = common(start, stop)
        keep = shared[start:stop].copy() if rewinds else np.full(stop - start, base)
        keep[0] = base
        done = np.cumsum([base - root, *(lengths[start:stop] - keep).tolist()])
        return Route(order[start:stop], keep, base, done[-1] - done, int(done[-1]))

    def cut(count: int) -> Plan:
        edges = [i * len(order) // count for i in range(count + 1)]
        routes = [route(start, stop) for start, stop in pairwise(edges)]
        return Plan(root, sorted(routes, key=lambda route: -route.tokens))

    return min(map(cut, range(1, min(lanes, len(order)) + 1)), key=lambda plan: plan.cost)
