import re
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landwater.asking.prompts import Prompter
from landwater.backends.llama.model import Model
from landwater.backends.llama.plan import make_plan
from landwater.base.settings import PromptOptions
from landwater.geo.coverage import is_uneven
from landwater.geo.grid import Grid
from landwater.geo.order import blocks, scattered
from landwater.geo.points import Points
from landwater.geo.regions import Region
from tests.support.questions import load_question

PACIFIC = Region.of_box(140, -50, -100, 30)
grids = st.builds(
    Grid,
    step_deg=st.sampled_from([2, 5, 7.5, 22.5]),
    region=st.sampled_from([None, PACIFIC, Region.of_box(-80, -60, -55, 10)]),
)


def in_order(points, lanes):
    """The order in which lanes that move in step answer, or without lanes that of a server."""
    everything = np.arange(len(points))
    if not lanes:
        return scattered(points, everything)
    cut = blocks(points, everything, rows=lanes)
    rows = ((block, len(np.unique(points.lat[block]))) for block in cut)
    return np.concatenate([block.reshape(count, -1).T.ravel() for block, count in rows])


@given(grids, st.integers(0, 40), st.integers(1, 7), st.booleans())
def test_each_missing_point_is_asked_once(grid, rows, gap, sign_first):
    points = Points.of_grid(grid)
    missing = np.arange(0, len(points), gap)
    cut = blocks(points, missing, rows=rows, sign_first=sign_first)
    assert all(map(len, cut)) and np.array_equal(np.sort(np.concatenate(cut)), missing)
    assert np.array_equal(np.sort(scattered(points, missing)), missing)
    assert not blocks(points, missing[:0], rows=rows) and not len(scattered(points, missing[:0]))


@pytest.mark.parametrize("lanes", [None, 1, 8, 32])
def test_the_first_128_points_of_the_2_degree_grid_reach_every_30_degree_tile(lanes):
    points = Points.of_grid(Grid())
    first = points.at(in_order(points, lanes)[:128])
    assert len({(point.lat // 30, point.lon // 30) for point in first}) == 72


@given(grids, st.sampled_from([None, 8, 32]), st.floats(0, 1))
def test_the_points_so_far_are_always_spread_evenly(grid, lanes, share):
    points = Points.of_grid(grid)
    so_far = in_order(points, lanes)[: max(128, int(share * len(points)))]
    assert not is_uneven(points.keeping(so_far).where, points.where)


@pytest.mark.parametrize("count", [32, 300, 5400, 14_000])
def test_the_northern_rows_are_uneven_and_a_random_sample_is_not(count):
    points = Points.of_grid(Grid())
    assert is_uneven(points.keeping(np.arange(count)).where, points.where)
    assert not is_uneven(Points.of_grid(Grid(points=count)).where, points.where)


@pytest.mark.parametrize("phrasing", ["hemisphere", "signed"])
def test_the_order_costs_few_tokens_and_the_plan_keeps_it(demo, phrasing):
    points, question = Points.of_grid(Grid()), load_question("land-water", phrasing)
    prompter = Prompter(Model(demo, weights=False), PromptOptions())
    everything = np.arange(len(points))
    messages, encode = (
        list(map(question.message_at, points.at(everything))),
        cache(prompter.model.tokenize),
    )
    # Tokens do not span words here, and tokenizing each prompt whole would take ten seconds.
    head, tail = map(encode, prompter.text("@@").split("@@"))
    prompts = [sum(map(encode, re.split("(?= )", each)), head) + tail for each in messages]
    assert prompts[::997] == list(map(prompter.tokens, messages[::997]))
    requests = [SimpleNamespace(prompt=p, tokens=p, open_ended=False) for p in prompts]

    def planned(cut):
        plans = [make_plan([requests[i] for i in each], lanes=32, rewinds=True) for each in cut]
        return plans, sum(plan.root + sum(r.tokens for r in plan.routes) for plan in plans)

    plans, tokens = planned(blocks(points, everything, rows=32, sign_first=phrasing == "signed"))
    assert tokens < 1.05 * planned(np.split(everything, 3))[1]
    for plan in plans[-3:]:
        assert len(plan.routes) >= 29
        assert all(list(route.queue) == sorted(route.queue) for route in plan.routes)
