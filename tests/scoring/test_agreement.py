"""Another build's rounding, simulated at its measured size on the demo model's real answers."""

import numpy as np
import pandas as pd
import pytest

from landwater.audit.agreement import Agreement
from landwater.errors import LandwaterError
from landwater.readouts import readout_of
from landwater.readouts.base import Reply
from landwater.store.read import read_rows
from landwater.store.record import Machine, read_record
from tests.support.questions import load_question
from tests.support.running import ROOT

HERE, THERE = (Machine(cpu=cpu, cpu_features="", platform="", versions={}) for cpu in "AB")
RUNS = ROOT / "runs"
NOISE = 0.11  # In each log-probability. It gives the measured 0.12 in log-odds.


def outcome(readout, stored, again, made_on=(THERE,)):
    tables = (pd.DataFrame(readout.rows([[reply] for reply in own])) for own in (stored, again))
    return Agreement(readout, *tables, list(map(str, range(len(stored))))).outcome(made_on, HERE)


def real(name, count=300):
    run = RUNS / f"smollm2-135m-{name}"
    record = read_record(run)
    logp = read_rows(run, record).table[record.question.candidates.logp_columns].to_numpy()
    return readout_of(record.question), np.random.default_rng(0).permutation(logp)[:count]


@pytest.mark.parametrize("name", ["hemisphere", "signed", "moon", "mars", "mercury"])
def test_rounding_passes_and_shuffling_fails(name):
    (readout, logp), rng = real(name), np.random.default_rng(0)
    again = list(map(Reply, rng.normal(logp, NOISE)))
    assert outcome(readout, list(map(Reply, logp)), again).verdict == "within tolerance"
    with pytest.raises(LandwaterError, match="disagree"):
        outcome(readout, list(map(Reply, rng.permutation(logp))), again)


def test_too_few_rows_from_another_build_prove_nothing():
    readout, logp = real("signed", 20)
    shuffled = np.random.default_rng(0).permutation(logp)
    found = outcome(readout, list(map(Reply, shuffled)), list(map(Reply, logp)))
    assert found.verdict == "inconclusive" and "--sample" in found.detail


def test_no_list_of_machines_lets_an_edited_row_pass():
    readout, logp = real("signed")
    edited = logp.copy()
    edited[7, 0] -= 0.1
    rows = list(map(Reply, edited)), list(map(Reply, logp))
    for made_on in ([], [HERE], [THERE]):
        with pytest.raises(LandwaterError, match="1 of the 300 rows"):
            outcome(readout, *rows, made_on)
    for made_on in ([HERE, THERE], [THERE, THERE.model_copy(update={"cpu": "C"})]):
        assert outcome(readout, *rows, made_on).verdict == "inconclusive"


def test_a_few_other_numbers_are_reported_and_many_fail():
    readout = readout_of(load_question("moon", readout="number"))

    def replies(changed):
        return [Reply([-i / 9], "", "12"[i < changed]) for i in range(100)]

    noisy = [Reply([reply.logp[0] - 0.01], "", reply.text) for reply in replies(0)]
    assert "3.0% of the replies differ" in outcome(readout, replies(3), noisy).detail
    with pytest.raises(LandwaterError, match="60% of all replies"):
        outcome(readout, replies(60), noisy)
