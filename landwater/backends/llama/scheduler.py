"""The two engines, which decode requests in a context and yield the indices of finished ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from landwater.backends.base import Request
from landwater.backends.llama.context import Context
from landwater.backends.llama.plan import Plan, Route, make_plan
from landwater.backends.threads import ThreadPool
from landwater.backends.tokenizer import Tokens, shared_length


def _reusable(context: Context, held: Tokens, wanted: Tokens) -> int:
    """How many `held` tokens need no decoding again. The last wanted one does, for its logits."""
    length = shared_length(held, wanted[:-1])
    return length if context.model.rewinds or length == len(held) else 0


def run_plain(context: Context, requests: Sequence[Request]) -> Iterator[list[int]]:
    """Decode each request alone, from an empty cache."""
    for index, request in enumerate(requests):
        held: Tokens = ()
        while tokens := request.tokens:
            if (keep := _reusable(context, held, tokens)) != context.held[0]:
                context.rewind(0, keep)
            request.send(context.output(0, context.feed(0, tokens[keep:])))
            held = tokens
        yield [index]


@dataclass
class _Busy:
    """The request that a lane is decoding, and the route from which it takes its next."""

    route: Route
    index: int


class LaneScheduler:
    """The shared engine: common prefixes are decoded once, and each decode advances every lane.

    The busy lanes are always the first few, since a decode spans adjacent lanes. A model that
    cannot rewind has a spare sequence for each lane, and a last one for what all prompts share.
    """

    def __init__(self, context: Context, requests: Sequence[Request], pool: ThreadPool) -> None:
        self._context, self._requests, self._pool = context, requests, pool
        self._rewinds = context.model.rewinds
        self._lanes = context.lanes if self._rewinds else context.lanes // 2
        self._root = 0 if self._rewinds else context.lanes - 1
        self._held: list[Tokens] = [()] * context.lanes
        self._busy: list[_Busy] = []

    def run(self) -> Iterator[list[int]]:
        context, requests, busy, held = self._context, self._requests, self._busy, self._held
        plan = make_plan(requests, lanes=self._lanes, rewinds=self._rewinds)
        context.rewind(self._root, 0)
        held[self._root] = requests[0].prompt[: plan.root]
        if plan.root:
            context.feed(self._root, held[self._root])
        for lane in range(len(plan.routes)):
            self._copy(self._root, lane)
        self._decode_trunks(plan)
        # Each lane starts as late as lets it end with the first, so equal tails are in step.
        waiting = plan.routes[::-1]
        left = waiting[-1].tokens
        while busy or waiting:
            while waiting and (waiting[-1].tokens >= left or not busy):
                route = waiting.pop()
                busy.append(_Busy(route, route.queue.popleft()))
            pending = [self._prepare(lane) for lane in range(len(busy))]
            width = min(context.max_width(len(busy)), *map(len, pending))
            if waiting:
                width = min(width, left - waiting[-1].tokens)
            left -= width
            if finished := self._decode([tokens[:width] for tokens in pending]):
                yield finished

    def _decode_trunks(self, plan: Plan) -> None:
        """Give each lane its route's trunk, which is decoded in the first lane that needs it."""
        first: dict[Tokens, int] = {}
        for lane, route in enumerate(plan.routes):
            if route.trunk > plan.root:
                trunk = self._requests[route.queue[0]].prompt[: route.trunk]
                if first.setdefault(trunk, lane) == lane:
                    self._context.feed(lane, trunk[plan.root :])
                    self._held[lane] = trunk
                self._copy(first[trunk], lane)

    def _prepare(self, lane: int) -> Tokens:
        """Make the lane hold a prefix of its request's tokens, and return the next to decode."""
        context, held = self._context, self._held
        request, base = self._requests[self._busy[lane].index], self._busy[lane].route.base
        tokens = request.tokens
        if self._rewinds:
            if (keep := _reusable(context, held[lane], tokens)) < len(held[lane]):
                context.rewind(lane, keep)
                held[lane] = tokens[:keep]
        else:
            spare = self._lanes + lane
            usable = (s for s in (lane, spare) if _reusable(context, held[s], tokens))
            self._copy(next(usable, self._root), lane)
            # The spare keeps what the route's prompts share, or else the stem of the branches.
            checkpoint = base or (len(request.step.stem) if request.step.branch else None)
            if len(held[lane]) == checkpoint and held[spare] != held[lane]:
                self._copy(lane, spare)
        start = len(held[lane])
        return tokens[start : base if start < base else None]

    def _decode(self, pieces: list[Tokens]) -> list[int]:
        """Append a piece to each busy lane, and send each completed step its output."""
        context, complete = self._context, {}
        for lane, piece in enumerate(pieces):
            self._held[lane] += piece
            request = self._requests[self._busy[lane].index]
            if len(self._held[lane]) == len(request.tokens):
                complete[lane] = request
        logits = context.decode(dict(enumerate(pieces)), complete)
        self._pool.map(lambda i: complete[i].send(context.output(i, logits[i])), [*complete])
        # From the last lane, so that a lane which moves has had its turn.
        return [self._refill(lane) for lane in reversed(complete) if not complete[lane].tokens]

    def _refill(self, lane: int) -> int:
        """Give the lane its next request, or the last lane's. Returns the one that it finished."""
        busy, last = self._busy[lane], len(self._busy) - 1
        finished = busy.index
        if busy.route.queue:
            busy.index = busy.route.queue.popleft()
        else:
            self._busy[lane] = self._busy[last]
            del self._busy[last]
            self._copy(last, lane)
            if not self._rewinds:
                self._copy(self._lanes + last, self._lanes + lane)
        return finished

    def _copy(self, source: int, target: int) -> None:
        if source != target:
            self._context.copy(source, target)
            self._held[target] = self._held[source]
