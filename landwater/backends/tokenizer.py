"""What must be known of a model to write its prompts and read its tokens."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import date

Tokens = tuple[int, ...]


class Tokenizer(ABC):
    """The defaults suit a base model with no special tokens."""

    n_vocab: int
    name = architecture = ""
    bos = eos = -1  # -1 when there is none.
    adds_bos = False
    trained_length: int | None = None
    chat_template: str | None = None

    @abstractmethod
    def tokenize(self, text: str, *, special: bool = True) -> Tokens:
        """Adds no start token. `special` reads control tokens such as `<|im_end|>`."""

    @abstractmethod
    def text(self, tokens: Tokens) -> str: ...

    def piece(self, token: int) -> str:
        return self.text((token,))

    def ends_turn(self, token: int) -> bool:
        return token == self.eos

    def is_control(self, token: int) -> bool:
        return token in (self.bos, self.eos)

    def metadata(self, key: str) -> str:
        """The value of a GGUF metadata key, or an empty string."""
        return ""

    def compile_template(self, source: str, today: date) -> Callable[..., str]:
        """A function from `messages` and a chat template's variables to the prompt."""
        raise NotImplementedError("this model takes none")


def shared_length(a: Tokens, b: Tokens) -> int:
    """Count the tokens that both start with."""
    if b[: len(a)] == a:  # The usual case, and a long one in a thought.
        return len(a)
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(b))
