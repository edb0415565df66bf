"""How the answers of a task file are read."""

from pathlib import Path

import pytest

import landwater
from landwater.asking.prompts import Prompter
from tests.support.folders import write_folder
from tests.support.running import answers, record

pytestmark = pytest.mark.usefixtures("blank_maps")


def task(land, water, more=""):
    text = f"message = '{{lat}} {{lon}}'\n{more}\n[answers]\nland = '{land}'\nwater = '{water}'"
    Path("own.toml").write_text(text, encoding="utf-8")
    return "own.toml"


def ask(tiny, task, out, **options):
    return landwater.run(tiny(), task=task, step=90, force=True, out=out, **options)


@pytest.mark.parametrize("words", [("Tierra", "Agua"), ("陸地", "水")])
def test_answers_of_several_tokens_are_read_whole(tiny, words):
    usual = ask(tiny, task(*words), "usual")
    assert answers(usual) == answers(ask(tiny, "own.toml", "whole", readout="whole"))
    assert answers(usual) != answers(ask(tiny, "own.toml", "first", readout="first-token"))


def test_a_lone_byte_is_not_taken_for_a_word(cli, demo):
    shown = cli("prompt", "--model", demo, "--task", task("Суша", "Вода"), "--json").json
    assert [answer["piece"] for answer in shown["answers"]] == ["Суша", "Вода"]


def test_single_tokens_are_stored_in_format_1(tiny):
    assert record(ask(tiny, task("Land", "Water"), "single"))["format_version"] == 3


def test_a_published_wording_keeps_its_first_tokens(cli):
    folder = write_folder(Path("tuned"))  # Its "Water" is "Wa", "t", "e", "r".
    for own, water in (("land-water", "Wa"), (task("Land", "Water"), "Water")):
        shown = cli("prompt", "--model", folder, "--task", own, "--json").json
        assert shown["answers"][1]["piece"] == water


def test_an_answer_may_be_a_special_token(cli, tiny):
    shown = cli("prompt", "--model", tiny(), "--task", task("<s>", "<|im_start|>"), "--json").json
    prompt = record(ask(tiny, "own.toml", "run"))["prompt"]
    assert prompt["answer_pieces"] == ["<s>", "<|im_start|>"] and shown["answer_mass"] > 0


def test_a_run_stored_with_no_space_after_its_prefill_resumes_and_verifies(cli, tiny, monkeypatch):
    own, init = task("Land", "Water", "prefill = 'Qui è'"), Prompter.__init__
    with monkeypatch.context() as patch:
        patch.setattr(Prompter, "__init__", lambda *a, **k: init(*a, **k | {"first_rules": True}))
        old = ask(tiny, own, "old")
    before = answers(old)
    (old / "answers.csv").unlink()
    assert answers(ask(tiny, own, "old")) == before
    cli("verify", old, "--model", tiny(), "--exact").ok()
    assert record(old)["prompt"]["answer_pieces"] == ["Land", "Water"]
    assert record(ask(tiny, own, "new"))["prompt"]["answer_pieces"] == [" Land", " Water"]
