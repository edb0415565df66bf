"""What a failed request means: wait and try again, or stop."""

import json
import re
from enum import Enum, auto
from typing import Any

from landwater.backends.hosted.endpoint import Endpoint
from landwater.errors import LandwaterError, brief


class Cause(Enum):
    RATE_LIMITED = auto()  # Try again, with fewer requests at once.
    TRANSIENT = auto()  # Try again.
    NO_RESPONSE = auto()  # Try again.
    QUEUE_FULL = auto()  # The account may not have so many requests in batches at once.
    FILTERED = auto()  # Refused by the service's content filter.
    REJECTED = auto()  # The service does not accept such a request.
    NOT_FOUND = auto()
    FATAL = auto()


_OUT_OF_CREDIT = re.compile(
    r"insufficient_quota|spend_limit_reached|billing_(error|hard_limit)|credit balance"
    r"|all available credits|specified (api |workspace api )?usage limits"
)
_BAD_KEY = re.compile(r"(incorrect|invalid)[ _](x-)?api[ _-]key|api key not valid")
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt")
_QUEUE_FULL = re.compile(r"enqueued (token|request)")
# For errors inside a 200 or a batch, which have a type but no status.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}


class ServiceError(LandwaterError):
    """A failed request. `detail` is the service's message, and `wait_s` its Retry-After."""

    def __init__(self, cause: Cause, message: str, detail: str = "", wait_s: float = 0) -> None:
        super().__init__(message)
        self.cause, self.detail, self.wait_s = cause, detail, wait_s

    @property
    def retryable(self) -> bool:
        return self.cause in (Cause.RATE_LIMITED, Cause.TRANSIENT, Cause.NO_RESPONSE)


def failure(endpoint: Endpoint, body: Any, status: int = 0, wait_s: float = 0) -> ServiceError:
    """Classify an error as the service gave it, in any number of `error` wrappers."""
    whole = json.dumps(body, default=str).lower()
    while isinstance(body, dict) and body.get("error"):
        body = body["error"]
    error = body if isinstance(body, dict) else {"message": body}
    marks = [str(error.get(key)) for key in ("code", "type")]
    statuses = (int(m) if re.fullmatch(r"[45]\d\d", m) else _STATUS_OF_TYPE.get(m) for m in marks)
    status = status or next(filter(None, statuses), 500)
    text = brief(endpoint.redacted(str(error.get("message") or body or "no reason given")))
    detail = f"HTTP {status}: {ascii(text)[1:-1].rstrip('.')}"
    if status == 402 or _OUT_OF_CREDIT.search(whole):
        problem = f"the account at {endpoint.url} is out of credit ({detail}); add some"
        return ServiceError(Cause.FATAL, f"{problem}, and repeat the command")
    if status == 401 or (status < 500 and _BAD_KEY.search(whole)):
        # Its message is left out, as it may quote part of the key.
        problem = f"refused the key in {endpoint.key_variable} (HTTP {status}); correct it"
        if not endpoint.key_variable:
            problem = f"needs a key (HTTP {status}); name the variable that holds it with --key-env"
        return ServiceError(Cause.FATAL, f"{endpoint.url} {problem}")
    if _QUEUE_FULL.search(whole):
        problem = f"the account's batch queue is full ({detail}); repeat the command later"
        return ServiceError(Cause.QUEUE_FULL, f"{problem}, or without --batch")
    if status in (408, 409, 429) or status >= 500:
        cause = Cause.RATE_LIMITED if status in (429, 503, 529) else Cause.TRANSIENT
        return ServiceError(cause, detail, detail, wait_s)
    if status == 404:
        problem = f"{endpoint.url} found nothing there ({detail}); check --model and --base-url"
        return ServiceError(Cause.NOT_FOUND, problem)
    return ServiceError(
        Cause.FILTERED if _FILTERED.search(whole) else Cause.REJECTED,
        f"{endpoint.url} rejected the request ({detail}); check --model, --effort and --param",
        detail,
    )
