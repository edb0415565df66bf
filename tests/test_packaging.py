"""Wheels, built by hatchling from a copy of the project."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from landwater.backends.llama.kernels import build
from tests.support.running import ROOT


@pytest.mark.parametrize(
    ("env", "has_kernels", "needs_llama"),
    [
        pytest.param({}, True, True, marks=pytest.mark.slow),
        ({"CXX": "absent++"}, False, True),
        ({"LANDWATER_SCORING_ONLY": "1"}, False, False),
    ],
)
def test_what_a_wheel_brings(tmp_path, env, has_kernels, needs_llama):
    for name in ("landwater", "tools"):
        shutil.copytree(
            ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.pyc", "*.tif")
        )
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, tmp_path)
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
    subprocess.run(command, env=os.environ | env, check=True)
    [path] = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(path) as wheel:
        names = [name.rpartition("/")[2] for name in wheel.namelist()]
        metadata = wheel.read(next(n for n in wheel.namelist() if n.endswith("METADATA"))).decode()
    assert [name for name in names if name.endswith(".so")] == [build.library_name()] * has_kernels
    assert path.name.endswith("-any.whl") != has_kernels
    assert {"scalar.cpp", "neon.cpp", "tile.h", "populated-places.csv"} <= set(names)
    assert "Requires-Dist: numpy" in metadata
    assert ("Requires-Dist: llama-cpp-python==" in metadata) == needs_llama
