import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landwater.questions.candidates import Words
from landwater.questions.elevation import elevation_question
from landwater.questions.land_water import land_water_question
from landwater.readouts import readout_of
from landwater.readouts.base import Reply
from landwater.readouts.written_number import whole_number

TOP_K = readout_of(land_water_question().read_with("top-k"))
TOKENS = ["Land", "Water", "L", "The", "land", "", "I"]


def row(*listed):
    return TOP_K.rows([[TOP_K.reply(TOP_K.abridged(listed))]])[0]


@given(st.lists(st.floats(-20, 0), min_size=7, max_size=7, unique=True), st.integers(1, 7))
def test_a_listed_candidate_is_exact_and_any_other_is_bounded_from_above(logits, k):
    total = math.log(sum(map(math.exp, logits)))
    true = {token: logit - total for token, logit in zip(TOKENS, logits, strict=True)}
    listed = dict(sorted(true.items(), key=lambda entry: -entry[1])[:k])
    found = row(*listed.items())
    assert not any(fault.rows.any() for fault in TOP_K.faults(pd.DataFrame([found]), ()))
    if not {"Land", "Water", "L"} & set(listed):
        assert math.isnan(found["p_land"])
        return
    for word in ("Land", "Water"):
        value, bounded = found[f"logp_{word.lower()}"], word.lower() in found["bounded"]
        assert bounded == (word not in listed)
        assert value >= true[word] - 2e-5 if bounded else value == pytest.approx(true[word])


def test_a_long_list_is_abridged_to_the_same_row():
    listed = [("Water" if i == 52 else f"t{i}", -3 - i / 10) for i in range(200)]
    assert len(TOP_K.abridged(listed)) == 12
    assert row(*listed) == TOP_K.rows([[TOP_K.reply(listed)]])[0]


def test_a_sure_answer_does_not_tie_with_its_bound():
    for listed in ([("Water", 0.0)], [("Water", 0.0), ("Land", -9999.0)]):
        assert row(*listed)["p_land"] < 1e-5 and row(*listed)["bounded"] == "'land'"


def test_bands_outside_the_list_share_what_it_leaves_over():
    bands = readout_of(elevation_question("moon").read_with("top-k"))
    listed = [("C", math.log(0.5)), (" D", math.log(0.3)), ("x", math.log(0.1))]
    table = pd.DataFrame(bands.rows([[bands.reply(listed)]]))
    assert not any(fault.rows.any() for fault in bands.faults(table, ()))
    assert np.exp(table.filter(like="logp_").iloc[0]).tolist() == pytest.approx(
        [0.01, 0.01, 0.5, 0.3] + [0.01] * 8
    )
    assert bands.readings(table)["mass"] == pytest.approx([0.8])


@given(st.lists(st.floats(-9, 0), min_size=15, max_size=15), st.integers(1, 15))
def test_no_row_totals_more_than_one(logits, k):
    bands = readout_of(elevation_question("moon").read_with("top-k"))
    true = zip("ABCDEFGHIJKLxyz", np.array(logits) - np.logaddexp.reduce(logits), strict=True)
    reply = bands.reply(sorted(true, key=lambda entry: -entry[1])[:k])
    assert np.exp(reply.logp).sum() <= 1 + 2e-6


def test_a_token_that_begins_two_answers_counts_for_neither():
    question = land_water_question().model_copy(update={"answers": Words(land="Soil", water="Sea")})
    assert not readout_of(question.read_with("top-k")).reply([("S", -0.1), ("x", -3)]).logp


@pytest.mark.parametrize(
    ("reply", "number"),
    [("1250", "1250"), ("**−1,250 m.**", "-1250"), (" +3.5 meters\n", "3.5"), ("–7m", "-7")]
    + [(text, None) for text in ("", "2 km", "1,25", "0,125", "1e3", "10 to 20", "I say 5", "12°")],
)
def test_a_number_is_the_whole_reply(reply, number):
    assert whole_number(reply) == number


def test_replies_that_are_no_number_are_left_out_of_the_mean():
    readout = readout_of(elevation_question("moon", number=True).read_with("written-number"))
    said = [["100 m", "No idea", "-300"], ["No idea"]]
    rows = readout.rows([[Reply(text=text) for text in own] for own in said])
    table = pd.DataFrame(rows).assign(lat=1.0, lon=1.0)
    assert rows[0] == {"elevation_m": -100, "answers": "'100|-300'", "no_number": 1}
    assert math.isnan(readout.readings(table)["elevation_m"][1])
    assert next(readout.faults(table.assign(elevation_m=0), ())).rows.all()
