"""What the tests of real vocabularies and templates show, on ones that are made up here."""

from contextlib import closing

import gguf
import pytest

from landwater.asking.prompts import Prompter
from landwater.backends.llama.model import Model
from landwater.base.settings import PromptOptions

WORDS = ["Land", "Water"]
TURN = "{{ messages[0].content }}\n"


@pytest.fixture(scope="module")
def vocabulary(tmp_path_factory):
    """SentencePiece that adds a start token, in a GGUF with no weights."""
    spelt = [space + word for word in WORDS for space in ("", "▁")]
    pieces = sorted({word[:n] for word in spelt for n in range(1, len(word) + 1)})
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *pieces]
    path = tmp_path_factory.mktemp("vocabulary") / "words-only.gguf"
    with closing(gguf.GGUFWriter(path, "llama")) as writer:
        writer.add_tokenizer_model("llama")
        writer.add_token_list(tokens)
        writer.add_token_scores([float("▁" in token) for token in tokens])
        writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * len(pieces))
        writer.add_add_bos_token(True)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    return path


@pytest.fixture
def prompter(vocabulary):
    return lambda **options: Prompter(Model(vocabulary, weights=False), PromptOptions(**options))


@pytest.mark.parametrize("start", ["", "{{ bos_token }}"])
def test_there_is_one_start_token_whoever_supplies_it(prompter, start):
    own = prompter(template=start + TURN)
    tokens = own.tokens("Hi")
    assert tokens[0] == own.model.bos and tokens.count(own.model.bos) == 1


@pytest.mark.parametrize(("template", "space"), [(None, " "), (TURN + "\n", "")])
def test_only_a_base_models_answers_start_with_a_space(prompter, template, space):
    own = prompter(template=template)
    pieces = list(map(own.model.piece, own.answer_tokens("Hi", WORDS)))
    assert pieces == [space + word for word in WORDS]


@pytest.mark.parametrize(("options", "year"), [({}, "2025"), ({"date": "2001-02-03"}, "2001")])
def test_a_template_never_sees_today(prompter, options, year):
    assert prompter(template="{{ strftime_now('%Y') }}" + TURN, **options).text("Hi")[:4] == year


def test_a_template_with_channels_reasons_little_and_ends_on_the_final_one(prompter):
    head = "{# <|channel|>final #}{{ reasoning_effort }} {{ enable_thinking }} "
    text = prompter(template=head + TURN + "<|start|>assistant").text("Hi")
    assert text.startswith("low False") and text.endswith("<|channel|>final<|message|>")


def test_a_run_refuses_it_by_name(cli, vocabulary):
    cli("run", "--model", vocabulary, "--step", 90).refused("words-only.gguf")
