"""Under a limit on file size, as on a full disk, a writer names its file and spoils nothing."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from landwater.models.convert import convert
from landwater.store.activations import Activations
from tests.support.folders import write_folder
from tests.support.maps import noisy, raster, saved
from tests.support.running import answers, files_up_to


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("export map.csv --out out/a.tif", "a.tif"),
        ("export map.csv --out out/a.nc", "a.nc"),
        ("report map.csv --out out/a.html", "a.html"),
        ("plot map.csv --out out --format pdf", "map-map.pdf"),
        ("mask build --moon moon.tif --out out", "moon.tif"),
    ],
)
def test_the_old_file_is_left_whole(cli, command, name):
    saved(noisy(10))
    raster("moon.tif", np.random.default_rng(0).integers(-999, 999, (6, 12), np.int16))
    (old := Path("out", name)).parent.mkdir()
    old.write_text("the old one")
    with files_up_to(4096):
        result = cli(*command.split(), "--overwrite")
    result.refused(str(old), "too large", code=1)
    assert list(old.parent.iterdir()) == [old] and old.read_text() == "the old one"


def test_a_run_stops_and_resumes(cli, tiny, blank_maps):
    command = ("run", "--model", tiny(), "--step", 15, "--force", "--out", "out")
    with files_up_to(10_000):
        result = cli(*command)
    result.refused("out/answers.csv", "too large", code=1)
    header, *rows, _torn = answers(Path("out")).split(b"\n")
    assert f"({len(rows)} already answered)" in cli(*command).ok().err
    assert len(rows) > 50 and {header, *rows} < set(answers(Path("out")).split(b"\n"))


def test_a_run_whose_picture_does_not_fit_keeps_its_answers(cli, tiny, run):
    before = answers(run)
    (run / "map.png").unlink()
    with files_up_to(20_000):
        result = cli("run", "--model", tiny(), "--step", 30, "--out", run)
    result.refused("run/map.png", "too large", code=1)
    assert answers(run) == before and not list(run.glob(".*"))


def test_a_conversion_leaves_no_half_of_a_model():
    folder = write_folder(Path("tuned"))
    with files_up_to(30_000), pytest.raises(OSError, match=r"too large.*out/m\.gguf"):
        convert(folder, Path("out/m.gguf"))
    assert not list(Path("out").iterdir())


def test_activations_are_never_stored_in_part():
    stored = Activations(Path("out"), ["Oslo"], layers=3, width=100)
    with files_up_to(1000), pytest.raises(OSError, match=r"too large.*00000\.npy"):
        stored.write(0, np.zeros((3, 1, 100), np.float32))
    assert not list(Path("out").iterdir())


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_standard_output(unbuffered):
    with Path("help.txt").open("w") as out, files_up_to(100):
        done = subprocess.run(
            [sys.executable, "-B", "-m", "landwater"],
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )
    assert done.returncode == 1
    assert done.stderr.startswith("Error: File too large") and done.stderr.count("\n") == 1


def test_running_out_of_memory_is_one_line(cli, monkeypatch):
    monkeypatch.setattr("landwater.importers.answers_file.read_table", lambda path: np.zeros(2**56))
    cli("score", saved(noisy(30))).refused("out of memory", code=1)
