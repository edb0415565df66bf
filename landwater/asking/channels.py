"""Where each family of models thinks, and how its makers sample.

The marks are those of the families' chat templates, and the settings those of their model cards.
"""

from dataclasses import dataclass, replace

from landwater.backends.tokenizer import Tokenizer
from landwater.base.settings import Sampling
from landwater.errors import InputError

TIME_UP = "\n\nMy time is up, so I must answer now."
_USUAL = Sampling(temperature=0.6, top_p=0.95, top_k=0)


@dataclass(frozen=True)
class Channel:
    """A thought stands between `start` and `end`. `before` and `after` go round `end`."""

    start: str
    end: str
    before: str = ""
    after: str = ""
    sign: str = ""  # In the source of a template with this channel. Default: `start`.
    sampling: Sampling = _USUAL

    @property
    def closing(self) -> str:
        return self.before + self.end + self.after

    def is_in(self, template: str) -> bool:
        return (self.sign or self.start.strip()) in template


# For a model with no channel: it reasons in its reply (Kojima et al., 2022), and is then cued.
# Without "First," a small model ends its turn at once, and without the quote it rewords the answer.
IN_REPLY = Channel("Let's think step by step. First,", "Answer:", "\n\n", " '")

HARMONY = Channel(
    "<|channel|>analysis<|message|>",
    "<|end|>",
    after="<|start|>assistant<|channel|>final<|message|>",
    sign="<|channel|>final",
    sampling=Sampling(temperature=1, top_p=1, top_k=0),
)
_MUSE = Channel(
    " to=self<|message|>", "<|eom|>", after="<|start|>assistant to=user<|message|>", sign="to=self"
)
_THINK = Channel("<think>\n", "</think>", "\n", "\n\n")
_TIGHT_THINK = Channel("<think>", "</think>")
_COHERE = Channel("<|START_THINKING|>", "<|END_THINKING|>")
_CHANNELS = (
    HARMONY,
    _MUSE,
    _THINK,
    Channel("<think>\n\n", "</think>", after="\n\n"),
    _TIGHT_THINK,
    Channel(
        "<|channel>thought\n", "<channel|>", sampling=Sampling(temperature=1, top_p=0.95, top_k=64)
    ),
    Channel("[THINK]", "[/THINK]", sampling=Sampling(temperature=0.7, top_p=0.95, top_k=0)),
    replace(_COHERE, after="<|START_TEXT|>", sign="<|START_TEXT|>"),
    replace(_COHERE, after="<|START_RESPONSE|>"),
    Channel("<|open|>think<|sep|>", "<|close|>think<|sep|>", after="<|open|>response<|sep|>"),
    *(Channel(f"<ifm|think{x}>\n", f"</ifm|think{x}>") for x in ("", "_fast", "_faster")),
    Channel("Here are my reasoning steps:\n", "[BEGIN FINAL RESPONSE]", "\n", "\n"),
    Channel("<seed:think>", "</seed:think>", after="\n"),
    Channel("<mm:think>", "</mm:think>"),
)
# Qwen's families share a channel. The first key that begins the architecture's name holds.
_BY_ARCHITECTURE = {
    "qwen35": {"temperature": 1, "top_k": 20},
    "qwen3": {"top_k": 20},
}
_GGUF_KEYS = {"temperature": "temp", "top_p": "top_p", "top_k": "top_k"}


def _left_open(template: str, prompt: str) -> Channel | None:
    opened = [channel for channel in _CHANNELS if prompt.endswith(channel.start)]
    return max(opened, key=lambda channel: channel.is_in(template), default=None)


def skip_thought(template: str, prompt: str, prefill: str) -> str:
    """What must follow a rendered prompt for the answer to come next, unless the prefill does."""
    if channel := _left_open(template, prompt):
        mark, text = channel.end, channel.closing
    elif not prompt.endswith("<|start|>assistant"):
        return ""
    elif _MUSE.is_in(template):
        mark, text = "<|message|>", " to=user<|message|>"
    else:
        mark, text = "<|channel|>", HARMONY.start + HARMONY.closing
    return "" if mark in prefill else text


def find_channel(template: str, *, on: str, off: str) -> Channel:
    """`on` and `off` are a prompt as the template renders it with thinking on and off."""
    if channel := _left_open(template, on):
        if channel == _TIGHT_THINK and off.endswith(channel.start):  # Olmo 3 closes as Qwen does.
            return replace(_THINK, start=channel.start)
        return channel
    channel = next((channel for channel in _CHANNELS if channel.is_in(template)), IN_REPLY)
    if on.rstrip().endswith(channel.end) and channel != IN_REPLY:
        raise InputError(
            f"the chat template ends the thought with {channel.end} before it has begun; "
            "drop the --template-var or --system that turns thinking off, or drop --think"
        )
    return channel


def makers_sampling(model: Tokenizer, channel: Channel) -> Sampling:
    """What the GGUF itself records, and for the rest its family's settings."""
    family = next((v for k, v in _BY_ARCHITECTURE.items() if model.architecture.startswith(k)), {})
    found = {name: model.metadata(f"general.sampling.{key}") for name, key in _GGUF_KEYS.items()}
    own = {name: max(float(value), 0) for name, value in found.items() if value}
    return Sampling.of(channel.sampling.given | family | own, model.name)
