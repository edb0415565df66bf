import json
import math
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import landwater
from landwater import score
from landwater.audit.reask import caught_share
from landwater.store.read import stored_sha256
from landwater.store.record import to_json
from tests.support.running import answers, record


def forge(run, change=lambda readings: None, cpu=None):
    """Changes the answers, and makes the hashes and scores agree with them."""
    header, *rows = [line.split(",", 2) for line in answers(run).decode().splitlines(True)]
    readings = [row[2] for row in rows]
    change(readings)
    lines = [header, *([*row[:2], reading] for row, reading in zip(rows, readings, strict=True))]
    (run / "answers.csv").write_text("".join(map(",".join, lines)))
    stored = record(run)
    if cpu:
        stored["stints"][0]["machine"]["cpu"] = cpu
    stored["sha256"]["answers.csv"] = stored_sha256(run / "answers.csv")
    (run / "run.json").write_text(to_json(stored))
    (run / "scores.json").write_text(to_json(score(run)))
    stored["sha256"]["scores.json"] = stored_sha256(run / "scores.json")
    (run / "run.json").write_text(to_json(stored))


def failed(result):
    assert result.code == 1, result.out + result.err
    return {c["check"]: c["detail"] for c in json.loads(result.out)[0]["checks"] if not c["passed"]}


def test_it_passes_without_importing_llama_cpp(run):
    script = "import sys; sys.modules['llama_cpp'] = None; import landwater.__main__"
    assert "passed" in subprocess.check_output(
        [sys.executable, "-c", script, "verify", run], text=True
    )


def test_a_windows_checkout_passes(cli, run, tiny):
    for name in ("answers.csv", "run.json", "scores.json"):
        (run / name).write_bytes((run / name).read_bytes().replace(b"\n", b"\r\n"))
    assert "bit-identical" in cli("verify", run, "--model", tiny()).ok().out


def test_any_edited_digit_fails(cli, run):
    whole = answers(run)
    for place in random.Random(0).sample([i for i, b in enumerate(whole) if chr(b).isdigit()], 10):
        digit = str((int(chr(whole[place])) + 1) % 10).encode()
        (run / "answers.csv").write_bytes(whole[:place] + digit + whole[place + 1 :])
        assert "hashes" in failed(cli("verify", run, "--json"))


def test_a_missing_row_fails(cli, run):
    (run / "answers.csv").write_bytes(b"".join(answers(run).splitlines(True)[:-1]))
    assert "1 of 72" in failed(cli("verify", run, "--json"))["rows"]


def test_a_flattering_score_fails(cli, run):
    (run / "scores.json").write_text(to_json(score(run) | {"auc": 0.99}))
    assert "auc" in failed(cli("verify", run, "--json"))["scores"]


def test_shuffled_answers_fail_only_with_the_model(cli, run, tiny):
    forge(run, random.Random(0).shuffle)
    cli("verify", run).ok()
    assert list(failed(cli("verify", run, "--model", tiny(), "--sample", 20, "--json"))) == [
        "answers"
    ]


@pytest.mark.parametrize("cpu", [None, "a claim of another CPU"])
def test_one_forged_row_is_named(cli, run, tiny, cpu):
    forge(run, lambda readings: readings.__setitem__(40, readings[41]), cpu)
    detail = failed(cli("verify", run, "--model", tiny(), "--all", "--json"))["answers"]
    assert (
        detail.startswith("all 72 rows asked again: 1 disagree") and "line 42 (-15, -45)" in detail
    )


def nudged(by):
    """Lowers Land's log-odds by `by`, or by each row's entry in it. No probability rises."""

    def change(readings):
        for i, amount in enumerate(np.broadcast_to(by, len(readings)).tolist()):
            land, water = map(float, readings[i].split(",")[:2])
            land, water = land - max(amount, 0), water + min(amount, 0)
            readings[i] = f"{land!r},{water!r},{1 / (1 + math.exp(water - land))!r},'?'\n"

    return change


def verdict(cli, run, model, *more):
    result = cli("verify", run, "--model", model, "--threads", 1, "--json", *more)
    return result.code, json.loads(result.out)[0]["verdict"]


def test_a_portable_run_is_exact_or_fails_whatever_cpu_it_names(cli, run, tiny):
    forge(run, cpu="another CPU")
    assert verdict(cli, run, tiny(), "--exact") == (0, "exact")
    forge(run, nudged(1e-6))
    assert verdict(cli, run, tiny()) == (1, "failed")


def test_a_stock_run_passes_only_within_float_rounding(cli, stored, tiny):
    run = Path(shutil.copytree(stored(kernels="stock"), "run"))
    assert verdict(cli, run, tiny(), "--exact") == (0, "exact")
    forge(run, nudged(1e-5), cpu="another CPU")
    assert verdict(cli, run, tiny()) == (0, "within tolerance")
    assert verdict(cli, run, tiny(), "--exact") == (1, "within tolerance")
    forge(run, nudged(1e-3))
    assert verdict(cli, run, tiny()) == (1, "inconclusive")


@pytest.mark.parametrize(
    ("made_with", "label", "expected"),
    [
        ("own", "portable-1", "failed"),
        ("stock", "stock", "inconclusive"),
        ("own", "stock", "inconclusive"),
        ("own", "portable-2", "inconclusive"),
    ],
)
def test_a_nudge_toward_the_truth_does_not_pass(cli, stored, tiny, made_with, label, expected):
    """The forger adds 0.12 to the right answer's log-odds, and says that another CPU answered."""
    run = Path(shutil.copytree(stored(kernels=made_with), "run"))
    honest = score(run)["auc_weighted"]
    points = pd.read_csv(run / "answers.csv")
    is_land = landwater.open_run(run)["truth"].to_series()[zip(points.lat, points.lon, strict=True)]
    (run / "run.json").write_text(to_json(record(run) | {"arithmetic": label}))
    forge(run, nudged(np.where(is_land, -0.12, 0.12)), cpu="another CPU")
    assert (forged := score(run)["auc_weighted"]) > honest + 0.1
    cli("verify", run).ok()

    result = cli("verify", run, "--model", tiny(), "--all", "--threads", 1, "--json")
    assert (result.code, json.loads(result.out)[0]["verdict"]) == (1, expected)
    if made_with == "stock":
        again, kept = re.findall(r"AUC (\d\.\d+)", failed(result)["answers"])
        assert (float(again), float(kept)) == pytest.approx((honest, forged), abs=1e-3)


def test_a_record_with_no_machine_is_held_to_this_one(cli, run, tiny):
    forge(run, nudged(0.01))
    (run / "run.json").write_text(to_json(record(run) | {"stints": []}))
    found = failed(cli("verify", run, "--model", tiny(), "--sample", 5, "--json"))
    assert list(found) == ["self-check", "answers"]


def test_a_small_sample_of_shuffled_rows_claims_nothing(cli, run, tiny):
    forge(run, random.Random(0).shuffle, cpu="another CPU")
    result = cli("verify", run, "--model", tiny(), "--sample", 20)
    assert result.code == 1 and "95%" not in result.out


@pytest.mark.parametrize("cut", [1, 20, None])
def test_resuming_does_not_seal_an_edit(cli, run, tiny, cut):
    header, first, second, *rest, last = answers(run).decode().splitlines(True)
    copied = ",".join([*first.split(",")[:2], *second.split(",")[2:]])
    (run / "answers.csv").write_text(
        "".join([header, copied, second, *rest, last[: -(cut or 999)]])
    )
    again = cli("run", "--model", tiny(), "--step", 30, "--force", "--out", run)
    again.refused("changed since the run finished")
    assert "hashes" in failed(cli("verify", run, "--json"))


@pytest.mark.parametrize(
    ("options", "column", "value"),
    [
        ({}, "p_land", "0.999"),
        ({}, "logp_water", "0.5"),
        ({"task": "moon"}, "elevation_m", "1234"),
        ({"task": "moon", "readout": "number", "samples": 2}, "elevation_m", "1234"),
    ],
)
def test_a_row_at_odds_with_itself_is_named(cli, stored, options, column, value):
    run = Path(shutil.copytree(stored(**options), "run"))
    table = pd.read_csv(run / "answers.csv", dtype=str)
    table.loc[5, column] = value
    table.to_csv(run / "answers.csv", index=False)
    assert "line 7" in failed(cli("verify", run, "--json"))["rows"]


def test_points_picked_by_the_author_fail(cli, stored):
    run = Path(shutil.copytree(stored(region="-60,-30,0,30"), "run"))
    for name in ("points.csv", "answers.csv"):
        (run / name).write_text("".join((run / name).read_text().splitlines(True)[:-1]))
    forged = record(run)
    forged["points_sha256"] = forged["sha256"]["points.csv"] = stored_sha256(run / "points.csv")
    (run / "run.json").write_text(to_json(forged))
    forge(run)
    assert list(failed(cli("verify", run, "--json"))) == ["points"]


def test_the_authors_own_prompt_is_shown(cli, stored):
    assert "Say Land" in cli("verify", stored(system="Say Land", step=90)).ok().out


def test_other_weights_fail(cli, run, tiny):
    assert list(failed(cli("verify", run, "--model", tiny(seed=1), "--json"))) == ["weights"]


@pytest.mark.parametrize("options", [{}, {"readout": "number", "samples": 2}])
def test_elevation_runs_pass(cli, stored, tiny, options):
    result = cli("verify", stored(task="moon", **options), "--model", tiny(), "--sample", 5).ok()
    assert "5 of 72 rows asked again: bit-identical" in result.out


def test_the_share_that_a_sample_catches():
    forged = round(caught_share(16_200, 300) * 16_200)
    missed = [math.comb(16_200 - k, 300) / math.comb(16_200, 300) for k in (forged, forged - 1)]
    assert missed[0] <= 0.05 < missed[1]
