"""A run that is watched, or stopped."""

import os
import pty
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import landwater
from landwater.base.options import ScoreOptions
from landwater.figures import maps
from landwater.geo.coverage import is_uneven
from landwater.store.draft import is_draft
from landwater.store.folder import RunFolder
from landwater.store.record import read_record, write_record
from landwater.workflows.progress import Pace
from landwater.workflows.score import open_one
from tests.support.running import answers

pytestmark = pytest.mark.usefixtures("blank_maps")


@pytest.fixture
def ask(cli, tiny):
    return lambda *more: cli(
        "run", "--model", tiny(), "--threads", 1, "--step", 5, "--out", "out", "--force", *more
    )


@pytest.fixture
def stop_after(monkeypatch):
    """Press Ctrl-C once, when the folder has this many rows and `then` has been called."""

    def arm(count, then=lambda: None):
        append = RunFolder.append

        def stopping(folder, *batch):
            if len(folder.points) - len(folder.missing) >= count:
                monkeypatch.setattr(RunFolder, "append", append)
                then()
                raise KeyboardInterrupt
            append(folder, *batch)

        monkeypatch.setattr(RunFolder, "append", stopping)

    return arm


def test_a_stopped_run_has_a_map_of_the_world_and_a_score_and_resumes(ask, stop_after, stored):
    def wait_for_picture():
        deadline = time.monotonic() + 60
        while not is_draft(Path("out/map.png")):
            assert time.monotonic() < deadline
            time.sleep(0.01)

    stop_after(300, wait_for_picture)
    stopped, scores = ask(), landwater.score("out")
    low, high = scores["intervals"]["auc_weighted"]
    assert stopped.code == 130 and "the same command resumes" in stopped.err
    assert f"Stopped at {scores['points']} of 2,592 points" in stopped.err
    assert f"{scores['auc_weighted']:.3f} (95% interval {low:.3f} to {high:.3f})" in stopped.err
    assert "\r" not in stopped.err and "\x1b" not in stopped.err
    assert not scores["uneven"] and scores["floor_weighted"] == pytest.approx(0.711, abs=0.04)
    run = open_one(Path("out"), ScoreOptions())
    assert not np.isnan(maps.cells(run, run["p_land"])).any()

    ask().ok()
    assert answers(Path("out")) == answers(stored(step=5)) and not is_draft(Path("out/map.png"))


@pytest.mark.parametrize(
    "options",
    [
        ("--task", "continents", "--region", "Africa"),
        ("--task", "moon", "--truth", "builtin", "--jitter"),
        ("--region=170,-50,-150,30", "--points", 100),
    ],
)
def test_any_stopped_run_is_drawn(ask, stop_after, options):
    stop_after(20)
    assert "The picture is" in ask(*options).err and is_draft(Path("out/map.png"))


def test_a_run_of_several_wordings_is_even_wherever_it_stops(ask, stop_after, monkeypatch):
    wordings = [f"{word} {{lat}} {{lon}}" for word in "abcdefghij"]
    Path("own.toml").write_text(f"wordings = {wordings}\nanswers = {{land = 'L', water = 'W'}}")
    append, uneven = RunFolder.append, []

    def checking(folder, *batch):
        append(folder, *batch)
        answered = folder.points.keeping(folder.lines != "")
        uneven.extend([len(answered)] * is_uneven(answered.centres, folder.points.centres))

    monkeypatch.setattr(RunFolder, "append", checking)
    stop_after(150)
    assert ask("--task", "own.toml", "--step", 10).code == 130 and uneven == []


def test_an_edited_draft_is_not_replaced(ask, stop_after):
    stop_after(20)
    ask()
    with Image.open("out/map.png") as picture:
        picture.rotate(180).save("out/map.png")
    ask().refused("map.png", "is not as this run wrote it")


def test_a_terminal_shows_the_map_and_the_score(tiny):
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "landwater",
        "run",
        "--model",
        tiny(),
        "--step",
        "30",
        "--json",
    ]
    env = {k: v for k, v in os.environ.items() if k != "NO_COLOR"}
    env |= {"TERM": "xterm-256color", "COLUMNS": "60", "LINES": "30", "PYTHONUTF8": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=env) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while part := terminal.read(65536):
                shown += part
        assert process.stdout.read().startswith(b"{")
    text = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    assert ("▀" * 60 + "\r\n") * 15 in text and "AUC, by area: " in text


@pytest.fixture
def strip(stored, tmp_path):
    """A run as earlier releases left it when stopped: the northern rows."""
    path = Path(shutil.copytree(stored(step=5), tmp_path / "strip"))
    (path / "answers.csv").write_bytes(b"".join(answers(path).splitlines(True)[:433]))
    write_record(path, read_record(path).model_copy(update={"sha256": {}}))
    return path


def test_a_northern_strip_has_no_baselines(strip, stored, cli):
    pd.read_csv(strip / "answers.csv")[["lat", "lon", "p_land"]].to_csv("strip.csv", index=False)
    for path in (strip, "strip.csv"):
        scores = landwater.score(path)
        assert scores["uneven"] and not any(scores["baselines"].values())
        assert "not spread evenly" in " ".join(cli("score", path).ok().out.split())
    [board] = landwater.compare([stored(step=5), strip])
    assert not any(board["baselines"].values()) and "not spread evenly" in board["verdict"]
    covered = landwater.score(strip, region="-180,60,180,90")
    assert not covered["uneven"] and all(covered["baselines"].values())
    run = open_one(strip, ScoreOptions())
    assert np.isfinite(maps.cells(run, run["p_land"])).sum() == 432
    cli("report", strip, "--out", "page.html").ok()


def test_a_sample_fills_its_region_and_the_title_names_model_and_question(stored, tiny):
    run = open_one(stored(step=2, points=60, region="Africa"), ScoreOptions())
    whole = open_one(stored(step=2, region="Africa"), ScoreOptions())
    cells = maps.cells(run, run["p_land"])
    inside = np.isfinite(maps.cells(whole, whole["p_land"]))
    assert np.isfinite(cells[inside]).mean() > 0.98 and np.isnan(cells[~inside]).all()
    assert np.array_equal(cells[run.answers.lattice.cells(**run.answers.centres)], run["p_land"])
    title = maps.beside_truth(run).texts[0].get_text()
    assert title.startswith(f"{tiny().stem}: Land or water in Africa (hemisphere wording,")
    assert "a sample of 60 points" in " ".join(title.split())


def batch(points, address="", *, overhead=False):
    lanes = SimpleNamespace(lanes=8)
    return SimpleNamespace(rows=[{}] * points, address=address, worker=lanes, has_overhead=overhead)


def test_the_first_estimate_leaves_out_the_start():
    pace = Pace(SimpleNamespace(thoughts_a_point=0), 100)
    assert pace.add(batch(8, overhead=True), 110) == 10
    pace.add(batch(8), 112)
    assert pace.rate is None
    pace.add(batch(8), 114)
    assert (pace.rate, pace.seconds) == (4, 14)


def test_the_rates_of_workers_add_up():
    pace = Pace(SimpleNamespace(thoughts_a_point=1), 0)
    for now in (8, 16, 24, 32):
        assert pace.rate is None
        for worker in "abc":
            pace.add(batch(4, worker), now)
    assert pace.rate == 1.5
