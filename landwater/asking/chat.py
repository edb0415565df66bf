"""Renders a message and a system message as a prompt, through the model's chat template."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from landwater.backends.tokenizer import Tokenizer
from landwater.base.settings import PromptOptions
from landwater.errors import InputError, brief

# Switches that a template such as SmolLM3's acts on and removes from the message.
_SWITCH = re.compile(r"(?<!<)/(?:no_?think|think|system_override)")
_ROLES = ("user", "system", "assistant")


def between_switches(text: str) -> list[str]:
    """Split a message at its switches, into the parts that every template must keep."""
    return [part.strip() for part in _SWITCH.split(text)]


class ChatTemplate:
    """A compiled template. Messages are passed as text, or as lists of parts if it needs that."""

    def __init__(
        self,
        source: str,
        model: Tokenizer,
        options: PromptOptions,
        examples: Sequence[tuple[str, str]] = (),
    ) -> None:
        try:
            self._format = model.compile_template(source, options.date)
        except Exception as error:
            raise template_error(error) from error
        self._variables: dict[str, Any] = options.variables
        for self._roles_in_parts in ((), ("user",), ("user", "system"), _ROLES):
            with suppress(InputError):
                # A template that expects text prints a list's Python representation.
                if "'text': " not in self.render(
                    "Hello.", options.system and "Be brief.", examples
                ):
                    return
        self._roles_in_parts = ()

    def render(
        self,
        message: str,
        system: str | None,
        examples: Sequence[tuple[str, str]] = (),
        **variables: Any,
    ) -> str:
        """Return the prompt, or raise if the template fails or alters a message."""
        turns = [] if system is None else [("system", system)]
        for asked, answered in examples:
            turns += [("user", asked), ("assistant", answered)]
        turns.append(("user", message))
        messages: Any = [
            {
                "role": role,
                "content": [{"type": "text", "text": text}]
                if role in self._roles_in_parts
                else text,
            }
            for role, text in turns
        ]
        try:
            prompt = self._format(messages=messages, **self._variables | variables)
        except Exception as error:  # A template is a program, and can raise anything.
            raise template_error(error) from error
        for role, text in turns:
            if any(part not in prompt for part in between_switches(text)):
                raise template_error(f"it leaves out or alters the {role} message")
        return prompt


def template_error(reason: object) -> InputError:
    return InputError(
        f"the chat template is broken: {brief(reason)}; check --template-var and --system, "
        "give another with --template FILE, or use --completion"
    )
