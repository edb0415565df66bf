"""The lines of replies.jsonl: what a served model replied to each request."""

from typing import NamedTuple

from pydantic import NonNegativeFloat, NonNegativeInt

from landwater.base.settings import Settings

# The values of a reply's `problem`.
REFUSED, CUT_OFF, UNREADABLE = "refused", "cut off", "unreadable"
MALFORMED, OTHER_MODEL = "malformed", "another model"


class RequestId(NamedTuple):
    """One sample at one point. `form` is the key of the request's template."""

    form: str
    lat: float
    lon: float
    sample: int


class Completion(Settings):
    """A reply, in the same fields for every API. One with a `problem` is never data."""

    model: str
    provider: str | None = None
    fingerprint: str | None = None
    text: str = ""
    thought: bool = False  # Whether the model thought before it wrote `text`.
    top: tuple[tuple[str, float], ...] = ()  # The likeliest first tokens.
    problem: str | None = None
    input_tokens: NonNegativeInt | None = None
    cached_tokens: NonNegativeInt = 0
    output_tokens: NonNegativeInt = 0
    service_tier: str | None = None
    cost_usd: NonNegativeFloat | None = None


class LoggedReply(Completion):
    """A line of replies.jsonl."""

    form: str
    lat: float
    lon: float
    sample: int
    batch: str | None = None

    @property
    def request_id(self) -> RequestId:
        return RequestId(self.form, self.lat, self.lon, self.sample)
