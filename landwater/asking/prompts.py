"""A message as the model was trained to see it, and the tokens that begin its answers."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import chain

from landwater.asking.base import EXAMPLE
from landwater.asking.channels import (
    HARMONY,
    IN_REPLY,
    TIME_UP,
    Channel,
    find_channel,
    skip_thought,
)
from landwater.asking.chat import ChatTemplate, between_switches, template_error
from landwater.asking.requests import HEIGHT_TOKENS
from landwater.backends.tokenizer import Tokenizer, Tokens
from landwater.base.hashing import text_sha256
from landwater.base.settings import PromptOptions
from landwater.errors import InputError
from landwater.geo.grid import Point
from landwater.questions.question import Question
from landwater.readouts import readout_of
from landwater.store.record import Prompt, Record

MAX_PROMPT_TOKENS = 4096
_MAX_PROMPT_CHARACTERS = 32 * MAX_PROMPT_TOKENS
# No token joins this to what follows, so it takes the space that SentencePiece puts first.
_ANCHOR = "\x01"
# How Unicode's names begin in the scripts that put no space between words.
_UNSPACED = re.compile(
    "CJK|IDEOGRAPHIC|HIRAGANA|KATAKANA|BOPOMOFO|FULLWIDTH|HALFWIDTH|THAI|LAO|KHMER|MYANMAR|TIBETAN"
)


def default_variables(*, thinks: bool, harmony: bool = False) -> dict[str, object]:
    """The template variables that landwater sets. gpt-oss (`harmony`) cannot turn thinking off."""
    return {"enable_thinking": thinks, **({"reasoning_effort": "low"} if harmony else {})}


def token_limit(model: Tokenizer) -> int:
    return min(MAX_PROMPT_TOKENS, model.trained_length or MAX_PROMPT_TOKENS)


def too_many_examples(count: int, limit: int, tokens: int | None = None) -> InputError:
    """`tokens` is the length of a prompt with all `count` of them, if that is known."""
    fewer = f"about {max(0, count * (limit - 256) // tokens)} at most" if tokens else "fewer"
    return InputError(
        f"{count:,} examples leave no room for an answer within the limit of {limit:,} tokens; "
        f"use {fewer}"
    )


class Prompter:
    """Turns messages into prompts.

    `options` holds what is really used: the mode and the template's variables are filled in.

    The `question` gives the few-shot examples, which come first as chat turns or as plain text, and
    the start of the reply. That is always text, while the options' prefill may hold control tokens.
    With `thinks`, a prompt ends where the thought starts, and both follow the thought's closing.

    `first_rules` repeats the prompts of stored runs in which a space followed only an ASCII letter,
    digit or colon, and in which no answer was a control token.
    """

    def __init__(
        self,
        model: Tokenizer,
        options: PromptOptions,
        question: Question | None = None,
        *,
        thinks: bool = False,
        first_rules: bool = False,
    ) -> None:
        opening, examples = (question.prefill, question.turns) if question else ("", [])
        self.model, self._opening, self.first_rules = model, opening, first_rules
        self._examples = [
            (message, opening + self._spaced(opening, answer)) for message, answer in examples
        ]
        stand_ins = [("Hello.", "Hi.")] * len(examples)
        self._limit = token_limit(model)
        if sum(len(a + b) for a, b in self._examples) > _MAX_PROMPT_CHARACTERS // 2:
            raise too_many_examples(len(examples), self._limit)
        self._is_control = cache(model.is_control)
        given = options.template
        self.template = (
            None if options.completion else model.chat_template if given is None else given
        )
        self.channel: Channel | None = IN_REPLY if thinks else None
        if self.template is None:
            if given is not None or options.variables or options.system is not None:
                raise InputError(
                    "completion mode uses no chat template; drop --system, --template and "
                    "--template-var, or use a chat model"
                )
            self.options = options.model_copy(update={"completion": True})
        else:
            defaults = default_variables(thinks=thinks, harmony=HARMONY.is_in(self.template))
            self.options = options.model_copy(update={"variables": defaults | options.variables})
            self._chat = ChatTemplate(self.template, model, self.options, stand_ins[:1])
            if thinks:
                on = self._chat.render("Hello.", options.system)
                off = self._chat.render("Hello.", options.system, enable_thinking=False)
                self.channel = find_channel(self.template, on=on, off=off)
        if self.channel and self.channel.end in options.prefill:
            raise InputError(
                f"--think ends the thought with {self.channel.end} itself; "
                "leave that out of --prefill"
            )
        plain = self._render("Hello.", None if options.system is None else "Be brief.", stand_ins)
        self._template_controls = sum(map(self._is_control, model.tokenize(plain)))

    def _render(self, message: str, system: str | None, examples: Sequence[tuple[str, str]]) -> str:
        prefill, channel = self.options.prefill, self.channel
        if self.template is None:
            lead = "Answer:" if channel else f"Answer:{prefill}"
            shown = "".join(f"{a}\n{lead}{self._spaced(lead, b)}\n\n" for a, b in examples)
            return f"{shown}{message}\n{channel.start if channel else lead}"
        text = self._chat.render(message, system, examples)
        if len(text) > _MAX_PROMPT_CHARACTERS:
            raise template_error(f"it writes {len(text):,} characters, past the limit of a prompt")
        if channel:
            start = self._spaced(text, channel.start) if channel == IN_REPLY else channel.start
            return text if text.endswith(start) else text + start
        return text + skip_thought(self.template, text, prefill) + prefill

    def text(self, message: str) -> str:
        text = self._render(message, self.options.system, self._examples)
        return text if self.channel else text + self._spaced(text, self._opening)

    @cached_property
    def closing(self) -> str:
        """All that stands between a thought and the answer."""
        if not self.channel:
            return ""
        text = self.channel.closing + self.options.prefill
        return text + self._spaced(text, self._opening)

    def continuation(self, text: str, answer: str = "") -> Tokens:
        """The tokens of a closing, or of the end of one, which follow others."""
        tokens = self._tokenize_as_text(_ANCHOR + text + answer, [self._opening], answer)
        return tokens[len(self.model.tokenize(_ANCHOR)) :]

    def tokens(self, message: str, answer: str = "") -> Tokens:
        text = self.text(message) + answer
        tokens = self.model.tokenize(text)
        if sum(map(self._is_control, tokens)) > self._template_controls:
            texts = [message, self.options.system or "", self._opening, *chain(*self._examples)]
            tokens = self._tokenize_as_text(text, texts, answer)
        bos = self.model.bos
        while tokens[:2] == (bos, bos):
            tokens = tokens[1:]
        if self.model.adds_bos and tokens[0] != bos:
            tokens = (bos, *tokens)
        if len(tokens) + HEIGHT_TOKENS > self._limit:
            if self._examples:
                raise too_many_examples(len(self._examples), self._limit, len(tokens))
            raise InputError(
                f"the prompt is {len(tokens):,} tokens, which leaves no room for an answer within "
                f"the limit of {self._limit:,}; shorten the message, system message or prefill"
            )
        return tokens

    def _tokenize_as_text(self, prompt: str, texts: list[str], answer: str) -> Tokens:
        """Tokenize so that a control token spelt in the user's texts stays text.

        An answer that is just one token is that token, as a fine-tuned model's labels are.
        """
        if self.first_rules or len(self.model.tokenize(answer.strip())) > 1:
            texts = [*texts, answer]
        kept = ([text] if text.strip() in prompt else between_switches(text) for text in texts)
        texts = [part for parts in kept for part in parts]
        risky = [t.strip() for t in texts if any(map(self._is_control, self.model.tokenize(t)))]
        pattern = "|".join(map(re.escape, sorted(risky, key=len, reverse=True)))
        parts = re.split(f"({pattern})", prompt) if risky else [prompt]
        return tuple(
            token
            for i, part in enumerate(parts)
            for token in self.model.tokenize(part, special=i % 2 == 0)
        )

    def whole_answers(self, message: str, candidates: Sequence[str]) -> tuple[Tokens, ...]:
        """Each candidate's tokens, as the tokenizer cuts it after this prompt."""
        text = self.closing or self.text(message)
        encode = partial(self.continuation, text) if self.channel else partial(self.tokens, message)
        prompt = encode("")
        word_of: dict[Tokens, str] = {}
        for word in candidates:
            whole = encode(self._spaced(text, word))
            if whole[: len(prompt)] != prompt or len(whole) == len(prompt):
                raise InputError(
                    f"the answer {word!r} merges with the prompt's last token "
                    f"{self.model.piece(prompt[-1])!r}; end the prefill or template another way, "
                    "such as without a trailing space"
                )
            if (other := word_of.setdefault(whole[len(prompt) :], word)) != word:
                raise InputError(
                    f"the answers {other!r} and {word!r} are the same tokens; choose other words"
                )
        return tuple(word_of)

    def answer_tokens(self, message: str, candidates: Sequence[str]) -> Tokens:
        """Each candidate's first token, which must tell it from the others."""
        word_of: dict[int, str] = {}
        for word, (first, *_) in zip(
            candidates, self.whole_answers(message, candidates), strict=True
        ):
            piece = self.model.piece(first)
            if first in word_of:
                raise InputError(
                    f"the answers {word_of[first]!r} and {word!r} both begin with the token "
                    f"{piece!r}, so it cannot tell them apart; use --readout whole"
                )
            if not piece.strip():
                raise InputError(
                    f"the answer {word!r} begins with the blank token {piece!r}, which any word "
                    "could follow; choose another word, or give the blank as --prefill"
                )
            word_of[first] = word
        return tuple(word_of)

    def describe(self, question: Question, point: Point = EXAMPLE) -> Prompt:
        """The prompt at a point with its answers' tokens, as a record holds it."""
        message = question.message_at(point)
        texts = question.candidates.all_texts if question.candidates else ()
        tokens, answers = self.tokens(message), self.whole_answers(message, texts)
        by_first = readout_of(question).request == "first tokens"
        first = self.answer_tokens(message, texts) if by_first else tuple(a[0] for a in answers)
        return Prompt(
            options=self.options,
            template_sha256=self.template and text_sha256(self.template),
            text=self.model.text(tokens),
            tokens=tokens,
            answer_tokens=first,
            answer_pieces=tuple(map(self.model.piece, first)),
            whole_answers=() if by_first else answers,
            closing=self.closing,
            time_up=TIME_UP if self.channel else "",
        )

    def _spaced(self, prompt: str, words: str) -> str:
        """Put a space before words that follow a word or a stop, as in `Answer:`."""
        last = prompt[-1:] or " "
        if self.first_rules:
            follows = last.isascii() and (last.isalnum() or last == ":")
        else:
            follows = last in ":;,.!?" or unicodedata.category(last)[0] in "LMN"
            follows &= not _UNSPACED.match(unicodedata.name(last, ""))
        return f" {words}" if follows and words[:1].strip() else words


def recorded_prompter(model: Tokenizer, record: Record) -> Prompter | None:
    """The prompter that gives the record's prompt and answer tokens, if there is one."""
    question, options, thinks = record.question, record.prompt.options, bool(record.think)
    for rules in (False, True):
        with suppress(InputError):
            prompter = Prompter(model, options, question, thinks=thinks, first_rules=rules)
            if prompter.describe(question) == record.prompt:
                return prompter
    return None
