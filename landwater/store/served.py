"""What a record says of a model that answered over the network, and of what that cost."""

import json
from typing import Any

from pydantic import JsonValue

from landwater.base.settings import Settings


class Served(Settings):
    """`request` holds all the fields that were sent beside the model's name and the messages."""

    name: str
    service: str
    base_url: str
    request: dict[str, JsonValue]

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "weights": f"{self.service}:{self.name}",
            "server's address": self.base_url,
            "effort or request fields": self.request,
        }

    @property
    def facts(self) -> dict[str, str]:
        return {
            "Model": f"{self.service}:{self.name}",
            "Source": self.base_url,
            "Request fields": json.dumps(self.request, ensure_ascii=False),
        }

    @property
    def unrepeatable(self) -> str | None:
        return (
            f"the answers cannot be derived again: they came from {self.service}:{self.name} at "
            f"{self.base_url}, whose weights and seed are not recorded. Only the files are checked"
        )


class Usage(Settings):
    """Of all the replies that came, also those that were no answer. An unknown cost is None."""

    replies: int
    unusable_replies: int
    input_tokens: int
    output_tokens: int  # Reasoning included.
    cost_usd: float | None
    answered_by: tuple[str, ...]  # As the replies name it.

    @property
    def summary(self) -> str:
        unusable = f" ({self.unusable_replies:,} refused or unreadable)" * bool(
            self.unusable_replies
        )
        cost = "no known price" if self.cost_usd is None else format_usd(self.cost_usd)
        return (
            f"{self.replies:,} replies{unusable}, {self.input_tokens:,} tokens in and "
            f"{self.output_tokens:,} out, cost: {cost}"
        )


def format_usd(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.1 or not usd else f"${usd:.6f}".rstrip("0")
