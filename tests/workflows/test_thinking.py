import gc
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import landwater
from landwater.asking.local import SELF_CHECK_POINTS
from landwater.backends.llama import scheduler
from landwater.store.folder import RunFolder
from landwater.store.read import stored_sha256
from landwater.store.record import to_json
from landwater.store.thoughts import Thought, read_thoughts
from landwater.workflows import run as workflow
from tests.support.running import answers, finish, record, start, wait_for_rows

pytestmark = pytest.mark.usefixtures("blank_maps")

THINK = ("--think", 6, "--samples", 2, "--temperature", 1, "--step", 60)


@pytest.fixture(scope="module")
def command(tiny):
    return ["run", "--model", tiny(habit="brief"), "--threads", 1, "--truth", "builtin"]


@pytest.fixture(scope="module")
def whole(tiny, tmp_path_factory):
    options = {"think": 6, "samples": 2, "temperature": 1, "step": 60, "threads": 1}
    return landwater.run(tiny(habit="brief"), out=tmp_path_factory.mktemp("think"), **options)


@pytest.fixture
def copy(whole):
    return Path(shutil.copytree(whole, "copy"))


@pytest.fixture
def no_map(monkeypatch):
    monkeypatch.setattr(workflow, "_score_and_draw", lambda *_: None)


def thoughts(run):
    return (run / "thoughts.jsonl").read_bytes()


def failures(cli, run, *more):
    threads = ["--threads", 1] * ("--model" in more)
    checks = json.loads(cli("verify", run, "--json", *threads, *more).out)[0]["checks"]
    return {check["check"]: check["detail"] for check in checks if not check["passed"]}


def test_thoughts_are_stored_hashed_and_summed_up(whole, cli):
    own, table, stored = (
        list(read_thoughts(whole)),
        pd.read_csv(whole / "answers.csv"),
        record(whole),
    )
    assert [(t.lat, t.lon, t.sample) for t in own] == [
        (lat, lon, k) for lat, lon in zip(table.lat, table.lon, strict=True) for k in (0, 1)
    ]
    assert stored["format_version"] == 3 and stored["self_check"]["largest_difference"] == 0
    assert stored["sha256"]["thoughts.jsonl"] == stored_sha256(whole / "thoughts.jsonl")
    assert stored["sampling"] == {"temperature": 1, "top_p": 0.95, "top_k": 0}
    lengths, cut = [t.length for t in own], np.mean([t.cut for t in own])
    assert 0 < cut < 1
    assert landwater.score(whole)["thinking"] == pytest.approx(
        {"budget": 6, "thoughts": 36, "mean_tokens": np.mean(lengths), "cut_short": cut}
        | {"shortest": min(lengths), "longest": 6}
    )
    assert f"{cut:.1%} were cut short" in " ".join(cli("score", whole).ok().out.split())


def test_prompt_shows_the_runs_thought_and_a_row_is_the_mean_of_its_samples(whole, cli, tiny):
    first, second, *_ = read_thoughts(whole)
    shown = ["prompt", "--model", tiny(habit="brief"), "--threads", 1, *THINK[:2], *THINK[4:6]]
    shown += ["--lat", first.lat, "--lon", first.lon]
    assert cli(*shown, "--json").json["thought"] == first.model_dump(mode="json")
    assert "Answer: '█" in cli(*shown).ok().out
    row = pd.read_csv(whole / "answers.csv").iloc[0]
    assert first.token_ids != second.token_ids
    assert np.exp(row.logp_land) + np.exp(row.logp_water) == pytest.approx(
        (first.mass + second.mass) / 2
    )


def test_a_killed_run_resumes_to_the_same_bytes_in_other_lanes(whole, command, tiny, no_map):
    out = Path("out")
    process = start(*command, *THINK, "--lanes", 1, "--out", out)
    wait_for_rows(out, process, 4)
    process.kill()
    finish(process)
    assert answers(out).count(b"\n") < 19
    (out / "thoughts.jsonl").write_bytes(thoughts(out)[:-9])  # The last row loses a thought.
    options = {"think": 6, "samples": 2, "temperature": 1, "step": 60, "threads": 2, "lanes": 7}
    landwater.run(tiny(habit="brief"), out=out, **options)
    assert (answers(out), thoughts(out)) == (answers(whole), thoughts(whole))


def test_no_thought_is_held_once_it_is_stored(tiny, monkeypatch, no_map):
    held, append = [], RunFolder.append

    def counting(folder, *batch):
        if len(folder.missing) == 2:
            held.extend(each for each in gc.get_objects() if type(each) is Thought)
        append(folder, *batch)

    gc.collect()
    monkeypatch.setattr(RunFolder, "append", counting)
    landwater.run(tiny(), out="out", think=2, step=30, points=24, lanes=1, threads=1, force=True)
    assert 0 < len(held) <= SELF_CHECK_POINTS + 2


def test_reused_rows_bring_their_thoughts(whole, tiny, no_map):
    options = {"think": 6, "samples": 2, "temperature": 1, "step": 60, "points": 5, "threads": 1}
    part = landwater.run(tiny(habit="brief"), out="part", reuse=whole, **options)
    lines = thoughts(part).splitlines()
    assert len(lines) == 10 and set(lines) < set(thoughts(whole).splitlines())
    assert record(part)["decoded_tokens"] == 0


@pytest.mark.parametrize(
    ("change", "named"),
    [(("--think", 7), "budget"), (("--top-k", 5), "top-k"), (("--seed", 1), "seed")],
)
def test_resuming_with_other_thinking_is_refused(copy, command, cli, change, named):
    cli(*command, *THINK, *change, "--out", copy).refused(named)


@pytest.mark.parametrize(
    "question",
    [
        {"task": "moon"},
        {"task": "moon", "readout": "number"},
        {"task": "continents"},
        {"readout": "votes"},
    ],
    ids=["bands", "number", "classes", "votes"],
)
def test_every_readout_can_follow_a_thought(tiny, no_map, question):
    options = {"think": 3, "points": 2, "truth": "builtin", "step": 60, "force": True}
    run = landwater.run(tiny(habit="terse"), out="out", threads=1, **options, **question)
    assert record(run)["self_check"] == {"points": 2, "largest_difference": 0, "passed": True}
    assert landwater.score(run)["thinking"]["thoughts"] == 2


def test_the_self_check_replays_thoughts(tiny, monkeypatch, no_map, caplog):
    """A lane that keeps too much of its last prompt stands in for a fault of the engine."""
    prepare = scheduler.LaneScheduler._prepare

    def keep_too_much(self, lane):
        held, wanted = self._held[lane], self._requests[self._busy[lane].index].tokens
        self._held[lane] = wanted[: len(held)] if len(held) < len(wanted) else wanted[:-1]
        self._context.rewind(lane, len(self._held[lane]))
        return prepare(self, lane)

    monkeypatch.setattr(scheduler.LaneScheduler, "_prepare", keep_too_much)
    run = landwater.run(
        tiny(), out="out", think=2, step=60, points=3, lanes=1, threads=1, force=True
    )
    assert [stint["engine"] for stint in record(run)["stints"]] == ["plain"]
    assert len(list(read_thoughts(run))) == 3


def test_verify_replays_thoughts_and_checks_that_the_model_wrote_them(copy, cli, tiny):
    model = ("--model", tiny(habit="brief"), "--sample", 2)
    assert failures(cli, copy, *model, "--exact") == {}
    stored = record(copy)
    stored["grid"]["seed"] = 1  # The rows still follow from the thoughts.
    (copy / "run.json").write_text(to_json(stored))
    [(check, detail)] = failures(cli, copy, *model).items()
    assert check == "answers" and "not those that their seeds draw" in detail


@pytest.mark.parametrize(
    ("edit", "check"),
    [
        ({"text": "It is land."}, "answers"),
        ({"token_ids": (10**6,) * 9}, "answers"),
        ({"mass": 0.5}, "thoughts"),
        ({"length": 7}, "thoughts"),
    ],
)
def test_an_edited_thought_is_caught_even_if_hashed_again(copy, cli, tiny, edit, check):
    first, *rest = read_thoughts(copy)
    lines = [thought.model_dump_json() + "\n" for thought in (first.model_copy(update=edit), *rest)]
    (copy / "thoughts.jsonl").write_text("".join(lines))
    stored = record(copy)
    stored["sha256"]["thoughts.jsonl"] = stored_sha256(copy / "thoughts.jsonl")
    (copy / "run.json").write_text(to_json(stored))
    model = ("--model", tiny(habit="brief"), "--all") if check == "answers" else ()
    assert check in failures(cli, copy, *model)


def test_a_finished_run_with_other_thoughts_is_not_trusted(copy, command, cli):
    (copy / "thoughts.jsonl").write_bytes(thoughts(copy).replace(b'"text":"', b'"text":"x', 1))
    cli(*command, *THINK, "--out", copy).refused("thoughts.jsonl has changed")
    (copy / "thoughts.jsonl").unlink()
    scores = landwater.score(copy)
    assert not scores["thinking"] and "lacks the thoughts of 18" in " ".join(scores["notes"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--think", 8192), ("context of 8,192", "or less")),
        (("--think", 0), ("think",)),
        (("--temperature", 1), ("--temperature needs",)),
        (("--think", 9, "--top-p", 1.5), ("top_p",)),
    ],
)
def test_bad_settings_are_refused_before_asking(command, cli, flags, words):
    cli(*command, *flags, "--step", 60, "--out", "out").refused(*words)
    assert not Path("out").exists()
