"""Deal prompts out to lanes, so that few tokens and few decodes are needed."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from landwater.backends.base import Request
from landwater.backends.tokenizer import shared_length

# A decode reads the weights once whatever its size. The plan counts that as this many tokens.
DECODE_COST_TOKENS = 24
_SORTED_IF_UNDER = 0.95  # As a share of the cost in the given order.


@dataclass(frozen=True)
class Route:
    """A lane's requests, by index. Their prompts share `base` tokens, and take `tokens` in all.

    The first `trunk` tokens are decoded beforehand, once for all the routes that begin with them.
    """

    queue: deque[int]
    base: int = 0
    tokens: int = 0
    trunk: int = 0


@dataclass(frozen=True)
class Plan:
    """`root` tokens begin every prompt. The longest route comes first."""

    root: int
    routes: list[Route]
    cost: int


def make_plan(requests: Sequence[Request], *, lanes: int, rewinds: bool) -> Plan:
    """Keep the requests' order, which the caller chose, unless sorting them saves much."""
    given = list(range(len(requests)))
    orders = given, sorted(given, key=lambda i: requests[i].prompt)
    kept, best = (_plan(requests, order, lanes=lanes, rewinds=rewinds) for order in orders)
    return best if best.cost < _SORTED_IF_UNDER * kept.cost else kept


def _trunks(bases: list[int], shared: list[int], root: int) -> tuple[list[int], int]:
    """Find the prefixes past `root` that neighbouring routes share, such as one wording's.

    `shared` is what each route's first prompt shares with the prompt before. Returns each route's
    trunk, and the cost of decoding those.
    """
    links = [0, *map(min, bases, bases[1:], shared[1:])]
    starts = [i for i, link in enumerate(links) if link < root + DECODE_COST_TOKENS]
    trunks, cost = [], 0
    for start, stop in pairwise([*starts, len(bases)]):
        trunk = min(links[start + 1 : stop], default=root)
        trunks += [trunk] * (stop - start)
        cost += trunk - root + DECODE_COST_TOKENS * (trunk > root)
    return trunks, cost


def _plan(requests: Sequence[Request], order: list[int], *, lanes: int, rewinds: bool) -> Plan:
    """Find the cheapest cut of the prompts in `order` into equal parts, one for each lane.

    On a grid that is usually a row a lane: rows have the same tails, so the lanes move in step
    and one decode takes a whole tail from each. The length of open-ended requests is unknown, so
    they wait in one queue for whichever lane is free.
    """
    prompts, lanes = [request.prompt for request in requests], min(lanes, len(requests))
    lengths = np.array([len(prompts[i]) for i in order])
    shared = np.array([0, *(shared_length(prompts[a], prompts[b]) for a, b in pairwise(order))])
    # The last token of a request's first step is always decoded, for its output.
    reusable = np.array([len(requests[i].tokens) - 1 for i in order])
    shared = np.minimum(shared, reusable)

    def common(start: int, stop: int) -> int:
        return int(shared[start + 1 : stop].min(initial=reusable[start]))

    root = common(0, len(order))
    if any(request.open_ended for request in requests):
        cost = int((lengths - shared).sum()) + sum(request.room for request in requests)
        return Plan(root, [Route(deque(order))] * lanes, cost)

    def cut(count: int) -> Plan:
        routes, stops = [], []
        parts = list(pairwise(i * len(order) // count for i in range(count + 1)))
        bases = [common(*part) for part in parts]
        trunks, trunk_tokens = _trunks(bases, [int(shared[start]) for start, _ in parts], root)
        for (start, stop), base, trunk in zip(parts, bases, trunks, strict=True):
            keep = shared[start:stop].copy() if rewinds else np.full(stop - start, base)
            keep[0] = base
            done = np.cumsum([base - trunk, *(lengths[start:stop] - keep).tolist()])
            routes.append(Route(deque(order[start:stop]), base, int(done[-1]), trunk))
            stops.append(done[-1] - done)
        # Lanes start so as to end together, and a decode ends wherever any lane must stop.
        decodes = len(np.unique(np.concatenate(stops)))
        cost = trunk_tokens + sum(route.tokens for route in routes) + DECODE_COST_TOKENS * decodes
        return Plan(root, sorted(routes, key=lambda route: -route.tokens), cost)

    return min(map(cut, range(1, lanes + 1)), key=lambda plan: plan.cost)
