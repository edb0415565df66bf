"""The delimiters of each model family's reasoning, and its recommended sampling settings.

The delimiters come from the families' chat templates, and the settings from their model cards.
"""

from dataclasses import dataclass, replace

from landwater.backends.tokenizer import Tokenizer
from landwater.base.settings import Sampling
from landwater.errors import InputError

TIME_UP = "\n\nMy time is up, so I must answer now."
_DEFAULT_SAMPLING = Sampling(temperature=0.6, top_p=0.95, top_k=0)


@dataclass(frozen=True)
class Channel:
    """The delimiters of a thought. `before` and `after` are the text on either side of `end`."""

    start: str
    end: str
    before: str = ""
    after: str = ""
    marker: str = ""  # Text that identifies a template with this channel. Default: `start`.
    sampling: Sampling = _DEFAULT_SAMPLING

    @property
    def closing(self) -> str:
        return self.before + self.end + self.after

    def is_in(self, template: str) -> bool:
        return (self.marker or self.start.strip()) in template


# A model with no channel reasons in its reply (Kojima et al., 2022), and is then asked to answer.
# Without "First," a small model ends its turn at once, and without the quote it rewords the answer.
IN_REPLY = Channel("Let's think step by step. First,", "Answer:", "\n\n", " '")

HARMONY = Channel(
    "<|channel|>analysis<|message|>",
    "<|end|>",
    after="<|start|>assistant<|channel|>final<|message|>",
    marker="<|channel|>final",
    sampling=Sampling(temperature=1, top_p=1, top_k=0),
)
_MUSE = Channel(
    " to=self<|message|>",
    "<|eom|>",
    after="<|start|>assistant to=user<|message|>",
    marker="to=self",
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
    replace(_COHERE, after="<|START_TEXT|>", marker="<|START_TEXT|>"),
    replace(_COHERE, after="<|START_RESPONSE|>"),
    Channel("<|open|>think<|sep|>", "<|close|>think<|sep|>", after="<|open|>response<|sep|>"),
    *(Channel(f"<ifm|think{x}>\n", f"</ifm|think{x}>") for x in ("", "_fast", "_faster")),
    Channel("Here are my reasoning steps:\n", "[BEGIN FINAL RESPONSE]", "\n", "\n"),
    Channel("<seed:think>", "</seed:think>", after="\n"),
    Channel("<mm:think>", "</mm:think>"),
)
# Qwen's families share a channel. The first key that begins the architecture's name applies.
_BY_ARCHITECTURE = {
    "qwen35": {"temperature": 1, "top_k": 20},
    "qwen3": {"top_k": 20},
}
_GGUF_KEYS = {"temperature": "temp", "top_p": "top_p", "top_k": "top_k"}


def _left_open(template: str, prompt: str) -> Channel | None:
    opened = [channel for channel in _CHANNELS if prompt.endswith(channel.start)]
    return max(opened, key=lambda channel: channel.is_in(template), default=None)


def skip_thought(template: str, prompt: str, prefill: str) -> str:
    """Return the text that skips the thought after `prompt`, unless the prefill already does."""
    if channel := _left_open(template, prompt):
        delimiter, text = channel.end, channel.closing
    elif not prompt.endswith("<|start|>assistant"):
        return ""
    elif _MUSE.is_in(template):
        delimiter, text = "<|message|>", " to=user<|message|>"
    else:
        delimiter, text = "<|channel|>", HARMONY.start + HARMONY.closing
    return "" if delimiter in prefill else text


def find_channel(template: str, *, on: str, off: str) -> Channel:
    """Identify a template's channel from one prompt rendered with thinking `on` and `off`."""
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


def recommended_sampling(model: Tokenizer, channel: Channel) -> Sampling:
    """Return the GGUF's sampling settings, completed with those of the model's family."""
    family = next((v for k, v in _BY_ARCHITECTURE.items() if model.architecture.startswith(k)), {})
    stored = {name: model.metadata(f"general.sampling.{key}") for name, key in _GGUF_KEYS.items()}
    from_gguf = {name: max(float(value), 0) for name, value in stored.items() if value}
    return Sampling.of(channel.sampling.given | family | from_gguf, model.name)
