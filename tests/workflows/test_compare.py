import csv
import io
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from landwater import compare
from landwater.figures import latex
from landwater.scoring.metrics import Table
from tests.support.maps import noisy, saved


@pytest.fixture
def three():
    return [
        saved(noisy(30, noise=n), f"{name}.csv") for name, n in zip("abc", (0.3, 1, 9), strict=True)
    ]


@pytest.mark.parametrize("reference", ["Middle", "b", "b.csv"])
def test_a_reference_is_a_label_a_name_or_a_path(three, reference):
    [board] = compare(three, labels=["Good", "Middle", "Poor"], reference=reference)
    good, middle, poor = board["runs"]
    assert (board["reference"], middle["versus_reference"]) == ("Middle", None)
    gap, back = good["versus_reference"], middle["versus_best"]
    assert gap["intervals"]["auc_weighted"] == [
        -end for end in back["intervals"]["auc_weighted"][::-1]
    ]
    wanted = poor["auc_weighted"] - middle["auc_weighted"]
    assert poor["versus_reference"]["auc_weighted"] == pytest.approx(wanted)


def test_a_reference_that_is_not_listed_is_added(three):
    [board] = compare(three[0], labels=["Good"], reference=three[1])
    assert [run["run"] for run in board["runs"]] == ["Good", "b"] and board["reference"] == "b"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--label", "A"], "3 labels"),
        (["--label", "A"] * 3, "repeated"),
        (["--reference", "d"], "a, b, c"),
        (["--reference", "odd.csv"], "no other run"),
    ],
)
def test_bad_options(cli, three, options, words):
    saved(noisy(22.5), "odd.csv")
    cli("compare", *three, *options).refused(words)


@pytest.mark.parametrize("form", ["table", "markdown", "latex"])
def test_each_table_has_baselines_intervals_and_mass(cli, stored, form):
    runs = stored(), stored(phrasing="signed")
    [board] = compare(runs, weights="equal")
    text = cli("compare", *runs, "--format", form, "--weights", "equal").ok().out
    text, run = text.replace("$-$", "-").replace(r"\%", "%"), board["runs"][1]
    for found, key in [
        (run, "auc_within_half_row"),
        (board["baselines"]["latitude_only"], "auc_weighted"),
        (run["versus_baselines"]["quadrant_only"], "auc_weighted"),
        (run["versus_best"], "auc_weighted"),
        (board["phrasings"][0]["correlations"][0], "correlation"),
    ]:
        assert "({:z.3f} to {:z.3f})".format(*found["intervals"][key]) in text
    assert f"{run['answer_mass']:.1%}" in text and "spread over 2 phrasings" in text
    assert "equal weights" in text and "by area" not in text.lower()


def test_the_csv_has_them_too(cli, stored):
    runs = stored(), stored(phrasing="signed")
    [board] = compare(runs)
    best, _, *baselines = csv.DictReader(io.StringIO(cli("compare", *runs, "--format", "csv").out))
    run, [phrasings] = board["runs"][0], board["phrasings"]
    assert [row["run"] for row in baselines] == ["Always Water", "Quadrant only", "Latitude only"]
    assert (
        float(baselines[2]["auc_low"]) == board["baselines"]["latitude_only"]["intervals"]["auc"][0]
    )
    gap = run["versus_baselines"]["latitude_only"]["intervals"]["auc_weighted"]
    wanted = {
        "answer_mass": run["answer_mass"],
        "auc_weighted_versus_latitude_only_high": gap[1],
        "auc_weighted_phrasings_sd": phrasings["spread"]["auc_weighted"]["sd"],
        f"correlation_with_{board['runs'][1]['run']}": phrasings["correlations"][0]["correlation"],
    }
    assert {key: float(best[key]) for key in wanted} == wanted


def test_differences_of_percentages_are_in_points(cli, three):
    gap = compare(three)[0]["runs"][1]["versus_best"]
    low, high = (100 * end for end in gap["intervals"]["accuracy_weighted"])
    wanted = f"{100 * gap['accuracy_weighted']:.1f} points ({low:z.1f} to {high:z.1f} points)"
    assert wanted in cli("compare", *three).out


def test_latex_tables_have_distinct_labels_and_short_captions(cli, three):
    text = cli("compare", *three, saved(noisy(22.5)), "--format", "latex").ok().out
    labels, captions = (re.findall(rf"\\{name}\{{(.*)\}}", text) for name in ("label", "caption"))
    assert len(set(labels)) == len(captions) == 4 and max(map(len, captions)) < 60
    assert "Brackets hold 95" in text


def test_names_stay_text(cli):
    path = saved(noisy(30), "=1+1|<b>.csv")
    row = next(csv.DictReader(io.StringIO(cli("compare", path, "--format", "csv").out)))
    assert row["run"] == "'=1+1|<b>"
    assert r"| =1+1\|\<b\> |" in cli("compare", path, "--format", "markdown").out
    assert latex.text(r"\input{a_b}%") == r"\textbackslash{}input\{a\_b\}\%"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs")
def test_the_latex_compiles_and_fits_the_page(cli, stored, tmp_path, monkeypatch):
    monkeypatch.setenv("TEXMFVAR", str(tmp_path))
    runs = stored(), stored(phrasing="signed"), stored(task="moon"), stored(task="continents")
    labels = [r"[a]_b & 50% #1 $x^2$ ~\end{table}", "*τ = 1\n\n<é>", "通义 🌍", "a--b"]
    options = [part for label in labels for part in ("--label", label)]
    tables = cli("compare", *runs, *options, "--format", "latex").ok().out
    letters = [["".join(map(chr, range(i, i + 16))), "-1"] for i in range(0, 0x400, 16)]
    Path("paper.tex").write_text(
        "\\documentclass{article}\\usepackage{booktabs,graphicx}\\begin{document}\n"
        f"{tables}\\clearpage{latex.table(Table(['Letters'], letters), 'a')}\n\\end{{document}}",
        encoding="utf-8",
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert "Overfull" not in done.stdout and "too large" not in done.stdout, done.stdout
