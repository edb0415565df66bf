import csv
import json
import signal
import statistics

import pytest

import landwater
from landwater.backends.llama import context
from landwater.store.folder import RunFolder
from tests.support.running import answers, files_up_to, finish, record, start, wait_for_rows


@pytest.fixture
def ask(cli, tiny, blank_maps):
    return lambda *more, out="out": cli("run", "--model", tiny(), "--step", 30, "--out", out, *more)


def test_a_run_stores_scores_and_draws(cli, tiny, tmp_path):
    result = cli("run", "--model", tiny(), "--step", 30).ok()
    [run] = (tmp_path / "runs").iterdir()
    assert run.name == f"{tiny().stem}-land-water-hemisphere-30deg"
    assert f"runs/{run.name}/map.png" in result.out and "72 of 72 points" in result.err
    assert answers(run).startswith(b"lat,lon,logp_land,logp_water,p_land,top_token\n75,-165,")
    assert (run / "map.png").read_bytes().startswith(b"\x89PNG")
    assert cli("score", run, "--json").out == (run / "scores.json").read_text()
    assert landwater.score(run) == json.loads((run / "scores.json").read_text())
    stored = record(run)
    assert stored["format_version"] == 3 and stored["self_check"]["largest_difference"] == 0
    assert stored["prompt_tokens"] > 3 * stored["decoded_tokens"] > 0
    assert str(tmp_path.parent) not in (run / "run.json").read_text()


@pytest.mark.parametrize(
    "question",
    [{}, {"task": "moon"}, {"task": "mars", "readout": "number"}],
    ids=["words", "bands", "number"],
)
def test_the_demo_model_gives_the_same_bytes_however_it_is_asked(
    demo, blank_maps, monkeypatch, question
):
    monkeypatch.setattr("landwater.workflows.preview.PREVIEW_POINTS", 1)
    options = {"step": 22.5, "points": 2 if question else 4, "truth": "builtin"} | question
    shared = landwater.run(demo, out="shared", threads=2, **options)
    plain = landwater.run(
        demo, out="plain", engine="plain", threads=2 if question else 1, **options
    )
    assert answers(shared) == answers(plain)


def test_a_finished_run_asks_nothing(ask, run):
    before = {path.name: path.read_bytes() for path in run.iterdir()}
    assert "nothing to ask" in ask(out=run).ok().err
    assert {path.name: path.read_bytes() for path in run.iterdir()} == before


def test_it_resumes_after_every_kind_of_stop(ask, tiny, stored, tmp_path):
    out, whole = tmp_path / "out", stored(step=5)
    command = ("run", "--model", tiny(), "--step", 5, "--out", out, "--lanes", 2, "--threads", 1)

    def rows():
        return answers(out).count(b"\n")

    first = start(*command)
    wait_for_rows(out, first)
    first.send_signal(signal.SIGSTOP)
    ask("--step", 5).refused("another")
    first.send_signal(signal.SIGINT)
    first.send_signal(signal.SIGCONT)
    stopped = finish(first)
    assert stopped.code == 130 and "the same command resumes" in stopped.err

    second = start(*command)
    wait_for_rows(out, second, rows() + 10)
    second.kill()
    finish(second)
    assert rows() < 2000

    full = len(answers(out)) + 20_001  # Writes past this size fail, as on a full disk.
    with files_up_to(full):
        third = ask("--step", 5)
    third.refused(code=1)
    (out / "answers.csv").write_bytes(answers(out)[:-7])
    assert landwater.score(out)["partial"]

    ask("--step", 5).ok()
    assert answers(out) == answers(whole)
    assert record(out)["prompt_tokens"] == record(whole)["prompt_tokens"]


def test_resuming_something_else_is_refused(ask, run, tiny):
    before = answers(run)
    ask("--model", tiny(seed=1), out=run).refused("weights")
    ask("--phrasing", "signed", out=run).refused("question")
    ask("--system", "Be brief.", out=run).refused("prompt")
    ask("--step", 60, out=run).refused("grid")
    assert answers(run) == before


def test_reuse_takes_a_coarser_runs_points_and_says_so(ask, run, stored, tmp_path):
    ask("--step", 10, "--reuse", run).ok()
    assert answers(tmp_path / "out") == answers(stored(step=10))
    assert [each["points"] for each in record(tmp_path / "out")["reused"]] == [72]
    assert record(stored(step=10))["reused"] == []
    ask("--step", 10, "--reuse", run, "--phrasing", "deg", out="other").refused("question")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--step", 7], "180"),
        (["--step", "nan"], "step"),
        (["--step", 0.01], "step"),
        (["--phrasing", "polite"], "hemisphere"),
        (["--task", "venus"], "moon"),
        (["--points", 1000], "points"),
        (["--threads", 0], "threads"),
        (["--engine", "fast"], "shared"),
        (["--samples", 3], "--readout number"),
        (["--template-var", "thinking"], "NAME=VALUE"),
        (["--colour"], "--help"),
    ],
)
def test_bad_options_get_one_line_and_leave_nothing(ask, tmp_path, options, named):
    result = ask(*options)
    result.refused(named)
    assert result.err.count("\n") == 1 and not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_written_or_is_someone_elses(ask, tmp_path):
    (tmp_path / "file").write_text("")
    ask(out="file/run").refused("file/run")
    (tmp_path / "answers.csv").write_text("mine")
    ask(out=tmp_path).refused("--out")
    assert (tmp_path / "answers.csv").read_text() == "mine"


def test_unlikely_answers_stop_the_run_unless_forced(ask, tiny):
    ask("--model", tiny(flaw="shy")).refused("likeliest tokens are", "--force", code=1)
    assert "Warning" in ask("--model", tiny(flaw="shy"), "--force").ok().err


@pytest.fixture
def inexact(monkeypatch):
    """The shared engine gives other answers than the plain one."""

    def copy_wrongly(self, source, target):
        self.rewind(target, 0)
        self.feed(target, [7] * self.held[source])

    monkeypatch.setattr(context.Context, "copy", copy_wrongly)


def test_a_failed_self_check_is_loud_and_leaves_no_row_of_its_engine(ask, run, inexact, tmp_path):
    assert ask("--lanes", 3).ok().err.count("WARNING: the self-check failed") == 1
    out = tmp_path / "out"
    assert answers(out) == answers(run)
    assert [(s["engine"], s["points"]) for s in record(out)["stints"]] == [("plain", 72)]
    assert record(out)["self_check"] is None
    assert sorted(p.name for p in out.iterdir()) == sorted(p.name for p in run.iterdir())


def test_a_run_stopped_after_falling_back_resumes_with_plain(ask, run, inexact, monkeypatch):
    append, engines = RunFolder.append, []

    def stop_once(self, *batch):
        append(self, *batch)
        engines.append(self.record.stints[-1].engine)
        if engines.count("plain") == 10:
            raise KeyboardInterrupt

    monkeypatch.setattr(RunFolder, "append", stop_once)
    assert ask().code
    assert "Going on with --engine plain" in ask().ok().err
    assert engines[0] == "shared" and engines[-72:] == ["plain"] * 72 != engines[-73:-1]
    assert answers(run.with_name("out")) == answers(run)


@pytest.mark.parametrize("options", [(), ("--engine", "plain")])
def test_a_stored_failed_self_check_lasts_until_the_run_is_repeated(ask, cli, run, options):
    failed = {"points": 8, "largest_difference": 0.3, "passed": False}
    (run / "run.json").write_text(json.dumps(record(run) | {"self_check": failed}))
    assert "WARNING" in cli("score", run).out
    assert cli("verify", run).code == 1
    assert "0.3 in log-odds" in ask(*options, out=run).ok().err
    assert [(s["engine"], s["points"]) for s in record(run)["stints"]] == [("plain", 72)]
    cli("verify", run).ok()


def test_prompt_shows_what_a_run_would_ask(cli, tiny, run):
    shown = cli("prompt", "--model", tiny(), "--lat", 75, "--lon", -165, "--json").json
    first = next(csv.DictReader(answers(run).decode().splitlines()))
    land, water = (answer["p"] for answer in shown["answers"])
    assert "75° N, 165° W" in shown["text"] and "".join(shown["pieces"][:2]) == "<|im_start|>u"
    assert land / (land + water) == pytest.approx(float(first["p_land"]))
    assert "Likeliest" in cli("prompt", "--model", tiny()).ok().out


def test_samples_do_not_depend_on_order_or_engine(tiny, blank_maps):
    def lines(out, **more):
        run = landwater.run(
            tiny(), out=out, truth="builtin", force=True, threads=1, **options, **more
        )
        return answers(run).decode().splitlines()

    options = {"task": "moon", "readout": "number", "samples": 3, "step": 60}
    whole = lines("whole")
    assert lines("plain", engine="plain") == whole
    assert set(lines("thinned", stride=2)) < set(whole)
    assert lines("other", seed=1) != whole
    for row in csv.DictReader(whole):
        texts = row["answers"].strip("'").replace(",", "").replace("−", "-").split("|")
        assert len(set(texts)) > 1
        assert float(row["elevation_m"]) == pytest.approx(
            statistics.mean(map(float, texts)), abs=1e-3
        )
