"""A run never mixes two arithmetics, or two builds of one that is not portable."""

import shutil
from pathlib import Path

import pytest

from landwater.store.record import to_json
from tests.support.running import answers, record

pytestmark = pytest.mark.usefixtures("blank_maps")


@pytest.fixture
def ask(cli, tiny):
    common = ["--step", 30, "--force", "--threads", 1, "--truth", "builtin"]
    return lambda out, *more: cli("run", "--model", tiny(), *common, "--out", out, *more)


@pytest.fixture
def begun(stored):
    """A copy of a run with its first 30 rows, which may name another `cpu`."""

    def copy(kernels, cpu=None):
        run = Path(shutil.copytree(stored(kernels=kernels), "begun"))
        (run / "answers.csv").write_bytes(b"".join(answers(run).splitlines(True)[:31]))
        for name in ("scores.json", "map.png"):
            (run / name).unlink()
        values = record(run) | {"sha256": {}}
        values["stints"][0]["machine"] |= {"cpu": cpu} if cpu else {}
        (run / "run.json").write_text(to_json(values))
        return run

    return copy


def test_each_run_names_its_arithmetic(stored, cli, tiny):
    assert record(stored())["arithmetic"] == record(stored(engine="plain"))["arithmetic"]
    assert record(stored())["arithmetic"] == "portable-1"
    assert record(stored(kernels="stock"))["arithmetic"] == "stock"
    assert answers(stored(engine="plain")) == answers(stored()) != answers(stored(kernels="stock"))
    result = cli("run", "--model", tiny("mamba"), "--step", 90, "--force", "--out", "mamba").ok()
    assert "not portable" in result.err and "SSM_SCAN" in result.err
    assert record(Path("mamba"))["arithmetic"] == "mixed-1"
    assert "passed, exact" in cli("verify", "mamba", "--model", tiny("mamba")).ok().out


@pytest.mark.parametrize(("kernels", "cpu"), [("own", "another CPU"), ("stock", None)])
def test_a_run_resumes_in_the_arithmetic_that_began_it(ask, begun, stored, kernels, cpu):
    ask(run := begun(kernels, cpu)).ok()
    assert answers(run) == answers(stored(kernels=kernels))


@pytest.mark.parametrize(
    ("kernels", "cpu", "flags", "words"),
    [
        ("own", None, ["--kernels", "stock"], "portable-1 arithmetic"),
        ("stock", None, ["--kernels", "own"], "stock arithmetic"),
        ("stock", "another CPU", [], "another CPU or build"),
    ],
)
def test_any_other_is_refused_and_the_rows_stay(ask, begun, kernels, cpu, flags, words):
    run = begun(kernels, cpu)
    before = {path: path.read_bytes() for path in run.iterdir()}
    ask(run, *flags).refused(words, "another --out")
    assert {path: path.read_bytes() for path in run.iterdir()} == before
    ask("new", "--reuse", run, *(flags or ["--kernels", kernels])).refused(words, "drop --reuse")
    assert not Path("new/answers.csv").exists()


def test_a_portable_run_is_reused_from_any_cpu(ask, begun, stored):
    ask(run := Path("new"), "--reuse", begun("own", "another CPU")).ok()
    assert record(run)["reused"][0]["points"] == 30 and answers(run) == answers(stored())


def test_a_run_with_no_row_left_begins_afresh(ask, begun, stored):
    run = begun("stock", "another CPU")
    (run / "answers.csv").unlink()
    ask(run).ok()
    assert answers(run) == answers(stored()) and len(record(run)["stints"]) == 1
