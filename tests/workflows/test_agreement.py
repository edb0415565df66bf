"""Another build's rounding, simulated at its measured size on the demo model's real answers."""

import numpy as np
import pytest

from landwater.errors import LandwaterError
from landwater.geo.grid import Point
from landwater.questions.builtin import load_question
from landwater.store.agreement import Agreement
from landwater.store.read import read_rows
from landwater.store.record import read_record
from landwater.store.rows import Layout, Reading
from tests.support.running import ROOT

RUNS = ROOT / "runs"
NOISE = 0.11  # In each log-probability. It gives the measured 0.12 in log-odds.


def verdict(layout, stored, again):
    return Agreement(layout, stored, again, list(map(str, range(len(stored))))).verdict([], None)


def lines(layout, readings):
    return layout.lines([Point(0, 0)] * len(readings), readings)


@pytest.mark.parametrize("name", ["hemisphere", "signed", "moon", "mars", "mercury"])
def test_rounding_passes_and_shuffling_fails(name):
    run, rng = RUNS / f"smollm2-135m-{name}", np.random.default_rng(0)
    record = read_record(run)
    layout = Layout(record.question)
    logp = rng.permutation(read_rows(run, record).table[layout.logp_columns].to_numpy())[:300]
    stored = lines(layout, [Reading(row, "") for row in logp])
    again = lines(layout, [Reading(row, "") for row in rng.normal(logp, NOISE)])
    assert "within the tolerance" in verdict(layout, stored, again)
    with pytest.raises(LandwaterError, match="disagree"):
        verdict(layout, rng.permutation(stored), again)


def test_a_few_other_numbers_are_reported_and_many_fail():
    layout = Layout(load_question("moon", readout="number"))

    def rows(changed):
        return lines(layout, [Reading([-i / 9], "", ["12"[i < changed]]) for i in range(100)])

    assert "3.0% of the numbers differ" in verdict(layout, rows(3), rows(0))
    with pytest.raises(LandwaterError, match="60% of all numbers"):
        verdict(layout, rows(60), rows(0))
