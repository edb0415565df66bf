import json
import shutil
from functools import cache
from itertools import count

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import landwater
from landwater.base.options import ScoreOptions
from landwater.workflows.report import write_report
from tests.support.browser import HOSTILE, LONG, THOUGHT
from tests.support.maps import noisy, saved

_OFFLINE = "background-networking", "component-update", "sync", "quic"


@pytest.fixture(scope="package")
def tabs():
    """Gives the desktop's or the phone's tab of one offline browser, and lists what went wrong."""
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", "--disable-gpu", *(f"--disable-{name}" for name in _OFFLINE)]
        browser, problems = playwright.chromium.launch(executable_path=path, args=flags), []

        @cache
        def tab(phone):
            page = browser.new_page(offline=True, has_touch=phone, is_mobile=phone)
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", lambda message: problems.append(message.text))
            page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r))
            return page

        yield tab, problems, count()


@pytest.fixture
def visit(tabs):
    """Loads a page from file://, in place of the last. An error or a request fails the test."""
    tab, problems, numbers = tabs
    problems.clear()

    def go(path, address="", phone=False):
        page, (width, height) = tab(phone), (360, 640) if phone else (1366, 768)
        page.set_viewport_size({"width": width, "height": height})
        page.goto(f"{path.resolve().as_uri()}?{next(numbers)}#{address}")  # The number reloads it.
        page.wait_for_selector("canvas")
        return page

    yield go
    assert problems == []


@pytest.fixture(scope="package")
def atlas(tmp_path_factory, stored):
    """A page of made-up answers, and the path of each run on it by name."""
    folder, fine = tmp_path_factory.mktemp("atlas"), noisy(15, noise=0.8)
    coarse = pd.merge(fine, noisy(45)[["lat", "lon"]])
    coarse["log_odds"] *= np.where(coarse.index < 7, -1, 0.5)  # Seven answers differ from fine's.
    answers = [noisy(30, seed).eval("log_odds > 0") for seed in range(4)]
    tables = {
        "coarse": coarse,
        "fine": fine,
        "votes": pd.concat(
            noisy(30)[["lat", "lon"]].assign(answer=np.where(land, "Land", "Water"))
            for land in answers
        ),
        HOSTILE: noisy(30).eval("log_odds = log_odds + 9").drop(index=14),
    }
    runs = {"moon": shutil.copytree(stored(task="moon"), folder / "moon")}
    runs |= {name: saved(table, folder / f"{name}.csv") for name, table in tables.items()}
    write_report(list(runs.values()), ScoreOptions(), folder / "report.html")
    return folder / "report.html", runs


@pytest.fixture(scope="package")
def asked(tmp_path_factory, tiny, stored, inside_run):
    """A page of the tiny models' runs, and the path of each by name."""
    folder = tmp_path_factory.mktemp("asked")
    places = folder / "places.csv"
    places.write_text("lat,lon\n48.9,2.3\n40.4,-3.7\n45.1,-8.6\n59.9,10.8\n36.2,17.5\n")
    region = {"region": "120,-60,-120,0", "jitter": True, "think": 3, "samples": 2}
    made = {
        "inside": inside_run,
        LONG: stored(phrasing="all", step=90),
        "own": landwater.run(tiny(), at=places, out=folder / "at", force=True, threads=1),
        "thinks": stored(task="continents", **region),
        "countries": stored(task="countries", region="-10,15,20,50", step=15),
        **dict.fromkeys(["coarse", "copy"], stored(task="continents", phrasing="signed", step=90)),
    }
    runs = {name: shutil.copytree(run, folder / name) for name, run in made.items()}
    file = runs["thinks"] / "thoughts.jsonl"
    lines = map(json.loads, file.read_text().splitlines())
    written = [line | {"text": f" {line['lon']} {THOUGHT}"} for line in lines]
    file.write_text("".join(json.dumps(line) + "\n" for line in written))
    write_report(list(runs.values()), ScoreOptions(), folder / "report.html")
    return folder / "report.html", runs
