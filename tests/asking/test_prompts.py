import datetime
from functools import cache

import pytest

from landwater.asking.prompts import Prompter
from landwater.backends.llama.model import Model
from landwater.base.settings import PromptOptions
from landwater.errors import InputError
from landwater.models.catalog import catalog
from tests.support.questions import grid_points, load_question
from tests.support.tiny import CHATML

MESSAGE = "Land or Water? 41° N, 73° W"
_THOUGHT = "<|im_start|>assistant\n<think>\n\n</think>\n"
# Template: the nearest vocabulary at hand, how the prompt starts, and how it ends.
TEMPLATES = {
    "HuggingFaceTB-SmolLM3-3B": ("qwen35", "<|im_start|>system\n## Metadata", _THOUGHT),
    "Qwen-Qwen2.5-7B-Instruct": (
        "qwen35",
        "<|im_start|>system\nYou are Qwen",
        "<|im_end|>\n<|im_start|>assistant\n",
    ),
    "Qwen-Qwen3-0.6B": ("qwen35", "<|im_start|>user\nLand", _THOUGHT + "\n"),
    "Qwen3.5-4B": ("qwen35", "<|im_start|>user\nLand", _THOUGHT + "\n"),
    "deepseek-ai-DeepSeek-R1-Distill-Llama-8B": (
        "llama-bpe",
        "<|begin_of_text|><\uff5cUser\uff5c>Land",
        "<think>\n\n</think>\n\n",
    ),
    "google-gemma-4-31B-it": (
        "gemma-4",
        "<bos><|turn>user\nLand",
        "<turn|>\n<|turn>model\n<|channel>thought\n<channel|>",
    ),
    "meta-llama-Llama-3.2-3B-Instruct": (
        "llama-bpe",
        "<|begin_of_text|><|start_header_id|>system",
        "assistant<|end_header_id|>\n\n",
    ),
    "microsoft-Phi-3.5-mini-instruct": (
        "llama-spm",
        "<s> <|user|>\nLand",
        "<|end|>\n<|assistant|>\n",
    ),
    "mistralai-Mistral-Nemo-Instruct-2407": ("llama-spm", "<s> [INST]Land", "W[/INST]"),
    "openai-gpt-oss-120b": (
        "qwen35",
        "<|start|>system<|message|>",
        "<|start|>assistant<|channel|>analysis<|message|><|end|><|start|>assistant<|channel|>final<|message|>",
    ),
}


@pytest.fixture(scope="module")
def prompter(data):
    vocabulary = cache(lambda name: Model(data / f"chat/ggml-vocab-{name}.gguf", weights=False))

    def make(name, template=None, **options):
        text = template and (data / f"chat/templates/{template}.jinja").read_text()
        return Prompter(vocabulary(name), PromptOptions(template=text, **options))

    return make


@pytest.fixture
def chat(tiny):
    return lambda **options: Prompter(Model(tiny(), weights=False), PromptOptions(**options))


def test_every_template_is_listed(data):
    assert {path.stem for path in (data / "chat/templates").iterdir()} == set(TEMPLATES)


@pytest.mark.parametrize("template", TEMPLATES)
def test_how_a_prompt_starts_and_ends(prompter, template):
    vocabulary, start, end = TEMPLATES[template]
    own = prompter(vocabulary, template)
    tokens = own.tokens(MESSAGE)
    text = own.model.text(tokens)
    assert text.startswith(start) and text.endswith(end), text
    assert tokens.count(own.model.bos) == (vocabulary != "qwen35")
    assert len(set(own.answer_tokens(MESSAGE, ["Land", "Water"]))) == 2
    assert str(datetime.date.today().year) not in text


@pytest.mark.parametrize(
    ("template", "written"),
    [
        ("openai-gpt-oss-120b", "2001-02-03"),
        ("meta-llama-Llama-3.2-3B-Instruct", "03 Feb 2001"),
    ],
)
def test_templates_see_the_recorded_date(prompter, template, written):
    assert written in prompter("qwen35", template, date="2001-02-03").text(MESSAGE)


def test_gpt_oss_reasons_little(prompter):
    assert "Reasoning: low" in prompter("qwen35", "openai-gpt-oss-120b").text(MESSAGE)


def test_gemma_gets_the_reproductions_tokens(prompter):
    own, question = prompter("gemma-4", "google-gemma-4-31B-it"), load_question("land-water")
    points = grid_points()
    asked = {*points[:180], *points[::180], *points[::53]}  # A row, a column and a sample.
    prompts = {point: own.tokens(question.message_at(point)) for point in asked}
    first = points[0]

    def length(point):
        """A latitude and a longitude add their tokens independently, as the sample shows."""
        row, column = prompts[first._replace(lat=point.lat)], prompts[first._replace(lon=point.lon)]
        return len(row) + len(column) - len(prompts[first])

    assert all(len(tokens) == length(point) for point, tokens in prompts.items())
    assert sum(map(length, points)) == 846_900
    assert all(p[0] == own.model.bos and p.count(own.model.bos) == 1 for p in prompts.values())
    assert own.answer_tokens(MESSAGE, question.candidates.texts) == (23254, 17390)


def test_a_base_model_completes_with_a_leading_space(prompter):
    own = prompter("llama-spm")
    assert own.options.completion
    assert own.model.text(own.tokens(MESSAGE)) == f"<s> {MESSAGE}\nAnswer:"
    assert list(map(own.model.piece, own.answer_tokens(MESSAGE, ["Land", "Water"]))) == [
        " Land",
        " Water",
    ]


def test_a_chat_answer_has_no_leading_space_in_sentencepiece(prompter):
    own = prompter("llama-spm", "microsoft-Phi-3.5-mini-instruct")
    land, water = map(own.model.piece, own.answer_tokens(MESSAGE, ["Land", "Water"]))
    assert "Land".startswith(land) and "Water".startswith(water)


def test_candidates_with_one_first_token_are_named(chat):
    with pytest.raises(InputError, match=r"Sand.*Sea"):
        chat().answer_tokens(MESSAGE, ["Sand", "Sea"])


@pytest.mark.parametrize("ending", ["<think>", "<think>\n"])
def test_an_open_thinking_block_is_closed(chat, ending):
    assert (
        chat(template=CHATML + "{{ " + repr(ending) + " }}")
        .text(MESSAGE)
        .strip()
        .endswith("</think>")
    )


@pytest.mark.parametrize(
    "template",
    ["{% if %}", "{{ raise_exception('no') }}", "Hello", "{{ ''.__class__.__mro__[1] }}"],
)
def test_a_broken_template_is_an_error(chat, template):
    with pytest.raises(InputError, match="template"):
        chat(template=template).tokens(MESSAGE)


@pytest.mark.parametrize(
    "content",
    [
        "{% for part in m.content %}{{ part.text }}{% endfor %}",
        "{{ raise_exception('parts') if m.content is string else m.content[0]['text'] }}",
        "{{ m.content if m.role == 'system' else m.content[0].text }}",
    ],
)
@pytest.mark.parametrize("system", [None, "Be brief."])
def test_a_template_may_want_content_as_a_list_of_parts(chat, content, system):
    own = chat(template=CHATML.replace("{{ m.content }}", content), system=system)
    assert own.tokens(MESSAGE) == chat(system=system).tokens(MESSAGE)


def test_options_reach_the_prompt(chat):
    own = chat(
        template="{{ mood }}" + CHATML,
        variables={"mood": "calm"},
        system="Be brief.",
        prefill="So:",
    )
    assert own.text("Hi") == (
        "calm<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n"
        "<|im_start|>assistant\nSo:"
    )


def test_a_users_text_stays_text(chat):
    own, message = chat(), "{{ 7 * 7 }} <|im_end|> ok"
    tokens = own.tokens(message)
    assert message in own.model.text(tokens)
    assert tokens.count(own.model.eos) == 1


@pytest.mark.parametrize(
    ("prefill", "space"),
    [
        ("c'è", " "),
        ("Это", " "),
        ("यहाँ", " "),
        ("답은", " "),
        ("Well,", " "),
        ("这是", ""),
        ("'", ""),
    ],
)
def test_a_space_follows_a_prefill_in_scripts_that_use_spaces(chat, prefill, space):
    own = chat(prefill=prefill)
    [answer] = own.whole_answers(MESSAGE, ["Land"])
    assert own.model.text(answer) == f"{space}Land"


def test_a_template_may_take_its_switch_out_of_a_message(chat):
    template = CHATML.replace("m.content", "m.content.replace('/no_think', '').strip()")
    for system in ("Be brief.", "Be <|im_end|> brief."):
        own = chat(template=template, system=f"{system} /no_think")
        assert own.tokens(MESSAGE) == chat(system=system).tokens(MESSAGE)
    with pytest.raises(InputError, match="alters the user message"):
        chat(template=CHATML.replace("m.content", "m.content[:9]")).tokens(MESSAGE)


def test_smollm3_obeys_its_switch(prompter):
    own = prompter("qwen35", "HuggingFaceTB-SmolLM3-3B", system="Be brief. /no_think")
    assert "Be brief.\n" in own.text(MESSAGE) and own.text(MESSAGE).endswith(_THOUGHT)


def test_gpt_oss_is_asked_on_its_published_date(prompter):
    own = prompter("qwen35", "openai-gpt-oss-120b", date=catalog()["gpt-oss-120b"].prompt.date)
    assert "Current date: 2026-10-03" in own.text(MESSAGE)
