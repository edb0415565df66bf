"""The shared engine for text of unknown length: a lane takes the next query as soon as it is free.

A decode gives every lane equally many tokens, mostly one. So a lane with a new prompt takes it a
token at a time beside those that are writing, and every row of every decode does useful work.
"""

import operator
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from landwater.backends.llama.context import Context
from landwater.backends.llama.model import Tokens
from landwater.backends.llama.plan import shared_length
from landwater.backends.llama.queries import Query
from landwater.backends.llama.threads import ThreadPool


@dataclass(slots=True)
class _Job:
    index: int
    query: Query
    sequence: list[int]  # Its lane holds the start of this, and is to decode the rest.
    saved: bool = False


class _Lanes:
    """The busy lanes are always the first few, since a decode spans adjacent lanes.

    A model that cannot rewind has a spare for each lane, and a last one for what all prompts share.
    """

    def __init__(self, context: Context, queries: Sequence[Query]) -> None:
        self.context, self.queries, self.rewinds = context, queries, context.model.rewinds
        self.count = context.lanes if self.rewinds else context.lanes // 2
        order = sorted(range(len(queries)), key=lambda i: queries[i].prompt)
        first, last = queries[order[0]].prompt, queries[order[-1]].prompt
        root = first[: min(shared_length(first, last), *(len(q.prompt) - 1 for q in queries))]
        self.root_lane = 0 if self.rewinds else context.lanes - 1
        context.rewind(self.root_lane, 0)
        if root:
            context.feed(self.root_lane, root)
        self.waiting = deque(order)
        self.jobs = [self._take() for _ in range(min(self.count, len(order)))]
        for lane in range(len(self.jobs)):
            if lane != self.root_lane:
                context.copy(self.root_lane, lane)

    def _take(self) -> _Job:
        index = self.waiting.popleft()
        return _Job(index, self.queries[index], list(self.queries[index].prompt))

    def extend(self, lane: int, more: Tokens) -> None:
        job, context = self.jobs[lane], self.context
        if job.query.forks and not (self.rewinds or job.saved):
            context.copy(lane, self.count + lane)
            job.saved = True
        keep = len(job.sequence) - job.query.back
        job.sequence[keep:] = more
        if job.query.back and self.rewinds:
            context.rewind(lane, keep)
        elif job.query.back:
            context.copy(self.count + lane, lane)

    def refill(self, lane: int) -> None:
        """With no query left, the last lane's job moves here."""
        context, before = self.context, self.jobs[lane].query.prompt
        if self.waiting:
            self.jobs[lane] = self._take()
            prompt = self.jobs[lane].query.prompt
            if self.rewinds:
                context.rewind(lane, shared_length(before, prompt[:-1]))
            else:
                context.copy(self.root_lane, lane)
            return
        job, last = self.jobs.pop(), len(self.jobs)
        if lane != last:
            self.jobs[lane] = job
            context.copy(last, lane)
            if job.saved:
                context.copy(self.count + last, self.count + lane)


def ask_refilling(
    context: Context, queries: Sequence[Query], pool: ThreadPool
) -> Iterator[list[int]]:
    lanes = _Lanes(context, queries)
    while jobs := lanes.jobs:
        left = [job.sequence[context.held[lane] :] for lane, job in enumerate(jobs)]
        width = min(context.max_width(len(jobs)), *map(len, left))
        readers = [lane for lane, tokens in enumerate(left) if len(tokens) == width]
        logits = context.decode({i: tuple(rest[:width]) for i, rest in enumerate(left)}, readers)
        readings = [
            partial(jobs[lane].query.read, logits[lane], context.exponentiate) for lane in readers
        ]
        finished = []
        # From the last lane, so that a job which moves has had its turn.
        for lane, more in reversed([*zip(readers, pool.map(operator.call, readings), strict=True)]):
            if more:
                lanes.extend(lane, more)
            else:
                finished.append(jobs[lane].index)
                lanes.refill(lane)
        if finished:
            yield finished
