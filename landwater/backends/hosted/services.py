"""The services that `--model SERVICE:NAME` can name. This module needs no SDK."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Service:
    """A hosted service. `maker` names its SDK and API; `price_id` is its id in genai-prices."""

    name: str
    url: str
    maker: str
    price_id: str
    has_batches: bool = True

    @property
    def key_variable(self) -> str:
        return f"{self.name.upper()}_API_KEY"


SERVICES = {
    service.name: service
    for service in (
        Service("openai", "https://api.openai.com/v1", "openai", "openai"),
        Service("anthropic", "https://api.anthropic.com", "anthropic", "anthropic"),
        Service("xai", "https://api.x.ai/v1", "openai", "x-ai", has_batches=False),
    )
}


def service_of(model: object) -> Service | None:
    prefix, colon, _ = str(model).partition(":")
    return SERVICES.get(prefix.lower()) if colon else None
