"""Each family's thought, through its template. A script stands in for the model's logits."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from landwater.asking.channels import TIME_UP, recommended_sampling
from landwater.asking.prompts import Prompter
from landwater.asking.thinking import Thinker
from landwater.backends.llama.model import Model
from landwater.base.settings import PromptOptions
from landwater.errors import InputError
from landwater.geo.grid import Point
from landwater.readouts.base import Reply
from tests.support.asking import given_logits
from tests.support.questions import load_question
from tests.support.tiny import CHATML

MESSAGE = "Land or Water?"
_HARMONY = "<|start|>assistant<|channel|>final<|message|>"
_THINK = ("<think>\n", "\n</think>", "\n\n")
_IN_REPLY = ("Let's think step by step. First,", "\n\nAnswer:", " '")
# Template: a vocabulary, how the thought opens, how the model ends it, and what then follows.
REAL = {
    "Qwen-Qwen3-0.6B": ("qwen35", *_THINK),
    "Qwen3.5-4B": ("qwen35", *_THINK),
    "HuggingFaceTB-SmolLM3-3B": ("llama-bpe", *_THINK),
    "deepseek-ai-DeepSeek-R1-Distill-Llama-8B": ("llama-bpe", *_THINK),
    "google-gemma-4-31B-it": ("gemma-4", "<|channel>thought\n", "<channel|>", ""),
    "openai-gpt-oss-120b": ("qwen35", "<|channel|>analysis<|message|>", "<|end|>", _HARMONY),
    "meta-llama-Llama-3.2-3B-Instruct": ("llama-bpe", *_IN_REPLY),
    "microsoft-Phi-3.5-mini-instruct": ("llama-spm", *_IN_REPLY),
}
# Family: how its template ends, and then as above. A comment is a mark elsewhere in a template.
ENDINGS = {
    "Qwen3": ("{# <think> #}", *_THINK),
    "Qwen3.5": ("{{ '<think>\n' }}", *_THINK),
    "Olmo 3": ("<think>", "<think>", "\n</think>", "\n\n"),
    "DeepSeek V3": (
        "{{ '<think>' if enable_thinking else '</think>' }}",
        "<think>",
        "</think>",
        "",
    ),
    "Magistral": ("{# [THINK] #}", "[THINK]", "[/THINK]", ""),
    "Gemma 4": ("{# <|channel>thought #}", "<|channel>thought\n", "<channel|>", ""),
    "gpt-oss": ("{# <|channel|>final #}<|start|>assistant", *REAL["openai-gpt-oss-120b"][1:]),
    "Muse": (
        "{# to=self #}<|start|>assistant",
        " to=self<|message|>",
        "<|eom|>",
        "<|start|>assistant to=user<|message|>",
    ),
    "Cohere2MoE": (
        "{# <|START_TEXT|> #}<|START_THINKING|>",
        "<|START_THINKING|>",
        "<|END_THINKING|>",
        "<|START_TEXT|>",
    ),
    "Kimi-K3": (
        "<|open|>think<|sep|>",
        "<|open|>think<|sep|>",
        "<|close|>think<|sep|>",
        "<|open|>response<|sep|>",
    ),
    "K2-Horizon": ("{{ '<ifm|think>\n' }}", "<ifm|think>\n", "</ifm|think>", ""),
    "Apriel-1.6": (
        "{{ 'Here are my reasoning steps:\n' }}",
        "Here are my reasoning steps:\n",
        "\n[BEGIN FINAL RESPONSE]",
        "\n",
    ),
    "no channel": ("", *_IN_REPLY),
}


def scripted(prompter, script, budget=100):
    """The thought of a model that writes the tokens of `script`, and all that was decoded."""
    model = prompter.model
    thinker = Thinker(prompter, recommended_sampling(model, prompter.channel), budget)
    tokens = (*script, *[0] * budget)
    logits = (np.eye(1, model.n_vocab, token, np.float32)[0] * 99 for token in tokens)
    written, closing = given_logits(thinker.think((1,), "seed"), logits)
    thought = thinker.thought(Point(0, 0), 0, written, closing, Reply())
    assert thinker.is_intact(thought)
    return thought, model.text(thought.token_ids)


def check_family(prompter, start, end, after):
    model = prompter.model
    prompt = model.text(prompter.tokens(MESSAGE))
    assert prompt.endswith(start) and not prompt.endswith((start * 2, " " + start))
    words = prompter.continuation("Near a coast")
    for script in (
        prompter.continuation(f"Near a coast{end}{after}More"),
        words + tuple(token for letter in end for token in prompter.continuation(letter)),
        (*words, model.eos),
    ):
        thought, decoded = scripted(prompter, script)
        assert decoded == f"Near a coast{end}{after}"
        assert (thought.text.strip(), thought.cut) == ("Near a coast", False)
    thought, decoded = scripted(prompter, words, budget=1)
    assert (thought.length, thought.cut, thought.text) == (1, True, model.piece(words[0]))
    assert decoded == thought.text + TIME_UP + end + after
    for word, tokens in zip(
        ["Land", "Water"], prompter.whole_answers(MESSAGE, ["Land", "Water"]), strict=True
    ):
        assert model.text(tokens) == word


@pytest.fixture(scope="module")
def real(data):
    vocabulary = cache(lambda name: Model(data / f"chat/ggml-vocab-{name}.gguf", weights=False))

    def make(template, **options):
        source = (data / f"chat/templates/{template}.jinja").read_text()
        own = PromptOptions(template=source, **options)
        return Prompter(vocabulary(REAL[template][0]), own, thinks=True)

    return make


@pytest.fixture(scope="module")
def made_up(tiny):
    model = Model(tiny(), weights=False)

    def make(family, opening="", thinks=True, **options):
        own = PromptOptions(template=CHATML + ENDINGS[family][0], **options)
        question = load_question("land-water").model_copy(update={"prefill": opening})
        return Prompter(model, own, question, thinks=thinks)

    return make


@pytest.mark.parametrize("template", REAL)
def test_a_thought_through_a_real_template(real, template):
    check_family(real(template), *REAL[template][1:])


@pytest.mark.parametrize("family", ENDINGS)
def test_a_thought_in_each_channel(made_up, family):
    check_family(made_up(family), *ENDINGS[family][1:])


def test_real_templates_are_switched_to_thinking(real):
    assert "<|think|>" in real("google-gemma-4-31B-it").text(MESSAGE)
    with pytest.raises(InputError, match="turns thinking off"):
        real("HuggingFaceTB-SmolLM3-3B", system="/no_think")


@pytest.mark.parametrize("family", ["Cohere2MoE", "Kimi-K3", "K2-Horizon", "Apriel-1.6"])
def test_with_thinking_off_an_open_thought_is_closed(made_up, family):
    assert made_up(family, thinks=False).text(MESSAGE).endswith("".join(ENDINGS[family][1:]))


def test_with_thinking_off_muse_is_not_taken_for_gpt_oss(made_up):
    text = made_up("Muse", thinks=False).text(MESSAGE)
    assert text.endswith("<|start|>assistant to=user<|message|>") and "channel" not in text


def test_an_end_mark_that_the_budget_splits_is_finished(made_up):
    prompter = made_up("Olmo 3")
    thought, decoded = scripted(prompter, prompter.continuation("ab\n</think>"), budget=7)
    assert (thought.text, thought.cut, decoded) == ("ab\n", True, "ab\n</think>\n\n")


def test_prefills_follow_the_thought_and_the_questions_stays_text(made_up):
    prompter = made_up("Qwen3", "It is <|im_end|> in", prefill="So: ")
    thought, decoded = scripted(prompter, [prompter.model.eos])
    assert prompter.text(MESSAGE).endswith("<think>\n")
    assert decoded == "\n</think>\n\nSo: It is <|im_end|> in"
    assert prompter.model.eos not in thought.token_ids


def test_options_that_end_the_thought_at_once_are_refused(made_up):
    with pytest.raises(InputError, match="--prefill"):
        made_up("Qwen3", prefill="</think>")
    with pytest.raises(InputError, match="--template-var"):
        made_up("DeepSeek V3", variables={"enable_thinking": False})


@pytest.mark.parametrize(
    ("family", "architecture", "recorded", "settings"),
    [
        ("Qwen3", "qwen3moe", {}, (0.6, 0.95, 20)),
        ("Qwen3.5", "qwen35", {}, (1, 0.95, 20)),
        ("Gemma 4", "gemma4", {}, (1, 0.95, 64)),
        ("gpt-oss", "gpt-oss", {}, (1, 1, 0)),
        ("Qwen3.5", "llama", {}, (0.6, 0.95, 0)),
        ("Qwen3", "qwen3", {"temp": "0.700000", "top_k": "-1"}, (0.7, 0.95, 0)),
    ],
)
def test_the_recommended_sampling(made_up, family, architecture, recorded, settings):
    model = SimpleNamespace(
        name="m", architecture=architecture, metadata=lambda key: recorded.get(key.split(".")[2])
    )
    assert tuple(recommended_sampling(model, made_up(family).channel).given.values()) == settings
