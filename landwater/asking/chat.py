"""A model's chat template, which renders a message and a system message as a prompt."""

import re
from contextlib import suppress
from typing import Any

from landwater.backends.tokenizer import Tokenizer
from landwater.base.settings import PromptOptions
from landwater.errors import InputError, brief

# Switches that a template such as SmolLM3's obeys, and takes out of the message.
_SWITCH = re.compile(r"(?<!<)/(?:no_?think|think|system_override)")


def between_switches(text: str) -> list[str]:
    """The parts of a message that every template must keep."""
    return [part.strip() for part in _SWITCH.split(text)]


class ChatTemplate:
    """A turn's content is text, or a list of parts for the templates that take nothing else."""

    def __init__(self, source: str, model: Tokenizer, options: PromptOptions) -> None:
        try:
            self._format = model.compile_template(source, options.date)
        except Exception as error:
            raise broken(error) from error
        self._variables: dict[str, Any] = options.variables
        for self._roles_in_parts in ((), ("user",), ("user", "system")):
            with suppress(InputError):
                # A template that wants text prints a list as it is, brackets and all.
                if "'text': " not in self.render("Hello.", options.system and "Be brief."):
                    return
        self._roles_in_parts = ()

    def render(self, message: str, system: str | None, **variables: Any) -> str:
        turns = ({} if system is None else {"system": system}) | {"user": message}
        messages: Any = [
            {
                "role": role,
                "content": [{"type": "text", "text": text}]
                if role in self._roles_in_parts
                else text,
            }
            for role, text in turns.items()
        ]
        try:
            prompt = self._format(messages=messages, **self._variables | variables)
        except Exception as error:  # A template is a program, and can raise anything.
            raise broken(error) from error
        for role, text in turns.items():
            if any(part not in prompt for part in between_switches(text)):
                raise broken(f"it leaves out or alters the {role} message")
        return prompt


def broken(reason: object) -> InputError:
    return InputError(
        f"the chat template is broken: {brief(reason)}; check --template-var and --system, "
        "give another with --template FILE, or use --completion"
    )
