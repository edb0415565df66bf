"""Each committed run has a config that repeats it, and an audit of it is exact on any CPU."""

import pytest

import landwater
from landwater.store.record import read_record
from landwater.workflows.sweep_file import read_sweep
from tests.support.running import ROOT

RUNS = ROOT / "runs"


def wordings(question):
    """Without their readouts, which a run chooses once it has the model's tokenizer."""
    return [each.model_dump(exclude={"readout"}) for each in question.each_wording]


def test_the_configs_of_results_repeat_the_committed_runs():
    planned = [run for file in ROOT.glob("configs/results-*") for run in read_sweep(file, {})]
    assert len(planned) >= 16
    for run in planned:
        stored, asked = read_record(RUNS / run.name), run.spec
        assert (wordings(stored.question), stored.grid) == (wordings(asked.question), asked.grid)
        assert (stored.model.name, stored.think) == (asked.options.model, asked.options.think)
        assert stored.arithmetic == "portable-1"


@pytest.mark.parametrize("name", ["continents-hemisphere-10deg", "moon-bands-hemisphere-22.5deg"])
def test_the_demo_model_gives_the_committed_answers_exactly(demo, name):
    [audit] = landwater.verify(RUNS / f"smollm2-135m-{name}", model=demo, sample=2, threads=1)
    assert audit["verdict"] == "exact"
