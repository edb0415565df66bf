import re
import shutil
import subprocess
from pathlib import Path

import pytest

from landwater.figures import citations, methods
from landwater.truth import choose, official
from tests.support.maps import noisy, saved
from tests.support.running import ROOT, record

STORED = ROOT / "tests/compatibility"


def cited(text):
    return set(re.findall(r"^@\w+\{(\w+),", text, re.MULTILINE))


def test_the_paragraph_is_the_records(cli, stored):
    run = stored(jitter=True)
    text, values = cli("methods", run, "--lakes", "water", "--threshold", 0.7).ok().out, record(run)
    facts = [values["model"]["files"][0]["sha256"], values["arithmetic"], values["truth"]["name"]]
    facts += [
        "41° N, 73° W",
        "one in each cell",
        "72 points",
        "lakes counted as water",
        "above 0.7",
    ]
    assert [fact for fact in [*facts, "72 tiles of 30°"] if fact not in text] == []
    assert cited(text) == {
        "llamacpp",
        "henry2025blind",
        "landwater",
        "naturalearth",
        "hall1985resampling",
    }


@pytest.mark.parametrize(
    ("run", "words", "used", "unused"),
    [
        ("format-2/served", "weights and arithmetic are unknown", "henry2025blind", "llamacpp"),
        ("format-2/thinking", "up to 8 tokens", "kojima2022large", "vazquez2026land"),
        ("format-2/continents", "“Continent:”", "strakhov2026decision", "henry2025blind"),
        ("format-2/own-points", "too few tiles", "naturalearth", "hall1985resampling"),
        ("format-1/number", "wrote a number", "rank2026moonmapbench", "naturalearth"),
    ],
)
def test_only_what_a_run_used_is_cited(cli, run, words, used, unused):
    text = cli("methods", STORED / run).ok().out
    assert words in text and cited(text) & {used, unused} == {used}


def test_each_wordings_source_is_cited(cli, stored):
    text = cli("methods", stored(phrasing="all", step=90)).ok().out
    assert "Latitude: 41, Longitude: -73" in text and "were averaged" in text
    assert {"henry2025blind", "vazquez2026land"} <= cited(text)


def test_an_answers_file_claims_no_model(cli):
    text = cli("methods", saved(noisy(30))).ok().out
    assert "does not record the model" in text and "llamacpp" not in text


def test_every_packaged_and_official_truth_has_a_reference():
    names = [*choose._BUILTIN.values(), *(each.name for each in official.PRODUCTS.values())]
    assert all(name.startswith(tuple(methods._TRUTH_SOURCES)) for name in names)
    assert set(methods._TRUTH_SOURCES.values()) <= set(citations.references())


@pytest.mark.skipif(not shutil.which("bibtex"), reason="needs pdflatex and bibtex")
def test_the_latex_and_every_reference_compile(cli, stored, tmp_path, monkeypatch):
    monkeypatch.setenv("TEXMFVAR", str(tmp_path))
    run = stored(system=r"50% of \input{x} & #1")
    paragraph = cli("methods", run, "--format", "latex").ok().out
    used = cited(cli("methods", run, "--format", "bibtex").ok().out)
    assert set(re.findall(r"\\cite\{(\w+)", paragraph)) == used
    Path("all.bib").write_text(citations.bibtex(list(map(citations.Cite, citations.references()))))
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{url}}\begin{{document}}{paragraph}"
        r"\nocite{*}\bibliographystyle{plain}\bibliography{all}\end{document}",
        encoding="utf-8",
    )
    pdflatex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper"]
    for command in (pdflatex, ["bibtex", "paper"], pdflatex):
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0 and "Warning--" not in done.stdout, done.stdout[-1500:]
