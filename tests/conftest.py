import gc
import os
import shutil
from functools import cache
from itertools import count
from pathlib import Path

import pytest
from hypothesis import configuration, settings

import landwater
from landwater.cli.app import main
from landwater.models.hub import models_folder
from landwater.models.weights import find_source
from tests.support.running import Result
from tests.support.tiny import write_tiny

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=30)
settings.load_profile("seeded")

_DATA = os.environ.get("LANDWATER_TEST_DATA") and Path(os.environ["LANDWATER_TEST_DATA"]).resolve()
_PULLED = models_folder().resolve() if find_source("smollm2-135m").is_here else None


def pytest_collection_finish():
    gc.freeze()  # The collector need not walk the imported libraries again and again.


@pytest.fixture(scope="session", autouse=True)
def _temporary_caches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("caches")
    configuration.set_hypothesis_home_dir(folder / "hypothesis")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("LANDWATER_CACHE", "LANDWATER_MODELS", "HF_HOME", "MPLCONFIGDIR"):
            patch.setenv(name, str(folder / name))
        yield


@pytest.fixture(autouse=True)
def _temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    if not _DATA:
        pytest.skip("needs the reference data: set LANDWATER_TEST_DATA (see docs/architecture.md)")
    return _DATA


@pytest.fixture(scope="session")
def demo_files():
    """The demo model's GGUF and its publisher's files. Weights pulled before are only read."""
    from landwater.models import hub

    with pytest.MonkeyPatch.context() as patch:
        if _PULLED:
            patch.setenv("LANDWATER_MODELS", str(_PULLED))
        source = find_source("smollm2-135m")
        return source.fetch()[0], hub.download(source.hub_model)[0].parent


@pytest.fixture(scope="session")
def demo(demo_files):
    return demo_files[0]


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Makes a tiny GGUF, once for each set of arguments."""
    folder, numbers = tmp_path_factory.mktemp("tiny"), count()
    return cache(lambda *a, **k: write_tiny(folder / f"tiny{next(numbers)}.gguf", *a, **k))


@pytest.fixture
def cli(capfd):
    def call(*arguments):
        capfd.readouterr()
        return Result(main(list(map(str, arguments))), *capfd.readouterr())

    return call


@pytest.fixture(scope="session")
def stored(tiny, tmp_path_factory):
    """Finished runs of the tiny model, not to be changed."""

    @cache
    def run(**options):
        options = {"step": 30, "truth": "builtin", "force": True, "threads": 1} | options
        return landwater.run(tiny(), out=tmp_path_factory.mktemp("stored") / "run", **options)

    return run


@pytest.fixture(scope="session")
def inside_run(tiny, tmp_path_factory):
    """A finished 30° run with --layers and --experts, not to be changed."""
    options = {"step": 30, "truth": "builtin", "force": True, "threads": 1}
    out = tmp_path_factory.mktemp("inside") / "run"
    return landwater.run(tiny("gpt-oss"), layers=True, experts=True, out=out, **options)


@pytest.fixture
def run(stored, tmp_path):
    """A copy of a finished 30° run."""
    return Path(shutil.copytree(stored(), tmp_path / "run"))
