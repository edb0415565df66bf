import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from landwater.base.options import ScoreOptions
from landwater.workflows.report import write_report
from landwater.workflows.score import open_scored
from tests.support.maps import noisy, saved

HOSTILE = "</script><b>"
_OFFLINE = "background-networking", "component-update", "sync", "quic"


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in _OFFLINE)]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def visit(browser):
    page, problems = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))

    def go(path):
        page.goto(path.resolve().as_uri())
        return page

    yield go
    page.close()
    assert problems == []


def test_each_layer_of_each_run_is_drawn(visit, cli, stored, tmp_path):
    cli("report", saved(noisy(5)), stored(task="moon")).ok()
    page, pictures = visit(tmp_path / "report.html"), set()
    for index in range(2):
        page.select_option("#run", index=index)
        for view in page.locator("#view option").all_inner_texts():
            page.select_option("#view", view)
            pictures.add(page.evaluate("document.getElementById('map').toDataURL()"))
    assert len(pictures) == 10


def test_hover_provenance_and_a_hostile_name(visit, run, tmp_path):
    [case] = open_scored([run], ScoreOptions())
    write_report([replace(case, answers=replace(case.answers, name=HOSTILE))], tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    assert page.inner_text("#run option") == HOSTILE and page.locator("b").count() == 0
    assert case.answers.record.model.files[0].sha256 in page.inner_text(".provenance")
    box = page.locator("#map").bounding_box()
    page.hover("#map", position={"x": box["width"] * 1.5 / 12, "y": box["height"] * 0.5 / 6})
    assert page.inner_text("#point").startswith(f"75°N, 135°W: P(Land) {case['p_land'][1]:.3}")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
