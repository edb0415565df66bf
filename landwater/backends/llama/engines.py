"""The two ways to put queries to a context. Each yields the indices of finished queries."""

import operator
from collections.abc import Generator, Iterator, Sequence
from functools import partial

from landwater.backends.llama.context import Context
from landwater.backends.llama.model import Tokens
from landwater.backends.llama.plan import Route, make_plan
from landwater.backends.llama.queries import Query
from landwater.backends.llama.threads import ThreadPool


def _extended(sequence: Tokens, query: Query, more: Tokens) -> tuple[Tokens, int]:
    """The sequence that the query wants next, and how much of it is decoded already."""
    keep = len(sequence) - query.back
    return sequence[:keep] + more, keep


def ask_plain(context: Context, queries: Sequence[Query]) -> Iterator[list[int]]:
    """Each prompt whole and alone, from an empty cache."""
    for index, query in enumerate(queries):
        sequence, keep = query.prompt, 0
        while len(sequence) > keep:
            if keep != context.held[0]:
                keep *= context.model.rewinds
                context.rewind(0, keep)
            more = query.read(context.feed(0, sequence[keep:]), context.exponentiate)
            sequence, keep = _extended(sequence, query, more)
        yield [index]


def ask_shared(context: Context, queries: Sequence[Query], pool: ThreadPool) -> Iterator[list[int]]:
    """Shared prefixes are decoded once, and all lanes advance in each decode.

    A model that cannot rewind uses the upper half of the context's lanes as spares.
    """
    rewinds = context.model.rewinds
    lanes = context.lanes if rewinds else context.lanes // 2
    plan = make_plan([query.prompt for query in queries], lanes=lanes, rewinds=rewinds)
    context.rewind(0, 0)
    if plan.root:
        context.feed(0, queries[0].prompt[: plan.root])
    for lane in range(1, len(plan.routes)):
        context.copy(0, lane)

    finished: list[int] = []
    walks = [
        _walk(context, queries, route, finished, lane=lane, spare=None if rewinds else lanes + lane)
        for lane, route in enumerate(plan.routes)
    ]
    # Lanes join in order, each as late as lets it end with the first. So the busy lanes are
    # adjacent, and lanes with the same tails are in step.
    joins = [plan.routes[0].tokens - route.tokens for route in plan.routes]
    pending: dict[int, tuple[Tokens, Query | None]] = {}
    clock = joined = 0
    while pending or joined < len(walks):
        while joined < len(walks) and (joins[joined] <= clock or not pending):
            pending[joined] = next(walks[joined])
            joined += 1
        width = min(
            context.max_width(max(pending) - min(pending) + 1),
            *(len(tokens) for tokens, _ in pending.values()),
            *(join - clock for join in joins[joined : joined + 1]),
        )
        readers = {
            lane: query
            for lane, (tokens, query) in pending.items()
            if query and len(tokens) == width
        }
        logits = context.decode(
            {lane: tokens[:width] for lane, (tokens, _) in pending.items()},
            readers,
        )
        readings = [
            partial(query.read, logits[lane], context.exponentiate)
            for lane, query in readers.items()
        ]
        replies = dict(zip(readers, pool.map(operator.call, readings), strict=True))
        clock += width
        for lane, (tokens, query) in list(pending.items()):
            try:
                rest = tokens[width:]
                pending[lane] = (rest, query) if rest else walks[lane].send(replies.get(lane, ()))
            except StopIteration:
                del pending[lane]
        if finished:
            yield finished.copy()
            finished.clear()


def _walk(
    context: Context,
    queries: Sequence[Query],
    route: Route,
    finished: list[int],
    *,
    lane: int,
    spare: int | None,
) -> Generator[tuple[Tokens, Query | None], Tokens, None]:
    """One lane's work. Yields tokens to decode and who reads the logits, and is sent the reply."""
    if stem := queries[route.prompts[0]].prompt[context.held[lane] : route.base]:
        yield stem, None
    if spare is not None:
        context.copy(lane, spare)
    for index, keep in zip(route.prompts.tolist(), route.keep.tolist(), strict=True):
        query = queries[index]
        sequence = query.prompt
        while len(sequence) > keep:
            if keep != context.held[lane] and spare is None:
                context.rewind(lane, keep)
            elif keep != context.held[lane] and spare is not None:
                context.copy(spare, lane)
            sequence, keep = _extended(
                sequence, query, (yield sequence[context.held[lane] :], query)
            )
        finished.append(index)
