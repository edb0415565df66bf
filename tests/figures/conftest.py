import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from landwater.base.options import ScoreOptions
from landwater.workflows.report import write_report
from tests.support.browser import HOSTILE
from tests.support.maps import noisy, saved

_OFFLINE = "background-networking", "component-update", "sync", "quic"
_DESKTOP = {"viewport": {"width": 1366, "height": 768}}
_PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="package")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in _OFFLINE)]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a page from file://, offline. An error or a request fails the test."""
    contexts, problems = [], []

    def go(path, address="", phone=False):
        contexts.append(browser.new_context(offline=True, **(_PHONE if phone else _DESKTOP)))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        page.goto(f"{path.resolve().as_uri()}#{address}")
        page.wait_for_selector("canvas")
        return page

    yield go
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture(scope="package")
def atlas(tmp_path_factory, stored):
    """A page, and the path of each run on it by name."""
    folder = tmp_path_factory.mktemp("atlas")
    answers = [noisy(30, seed).eval("log_odds > 0") for seed in range(4)]
    tables = {
        "fine": noisy(15, noise=0.3),
        "coarse": noisy(45, seed=1),  # Its points are among those of `fine`.
        "votes": pd.concat(
            noisy(30)[["lat", "lon"]].assign(answer=np.where(land, "Land", "Water"))
            for land in answers
        ),
        HOSTILE: noisy(30).eval("log_odds = log_odds + 9").drop(index=14),
    }
    runs = {name: saved(table, folder / f"{name}.csv") for name, table in tables.items()}
    runs["moon"] = shutil.copytree(stored(task="moon"), folder / "moon")
    write_report(list(runs.values()), ScoreOptions(), folder / "report.html")
    return folder / "report.html", runs
