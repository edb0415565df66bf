"""What the clients of the two makers' APIs have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, Protocol

import aiohttp
import httpx2

from landwater.backends.hosted.endpoint import Endpoint
from landwater.backends.hosted.failures import Cause, ServiceError, failure
from landwater.errors import LandwaterError, brief
from landwater.store.replies import MALFORMED, REFUSED, Completion, LoggedReply, RequestId
from landwater.store.served import Served

Json = dict[str, Any]
_CONNECT_S = 20
_PARSE_ERRORS = (ValueError, LookupError, TypeError, AttributeError)


class RequestTemplate(Protocol):
    """Requests that differ only in their message. To the back end, their ids are mere labels."""

    model: Served
    key: str  # The `form` of its requests.
    guessed_tokens: int  # In a prompt.
    tier: str | None  # The service tier, which changes the price.

    def body(self, request: RequestId) -> Json: ...

    def logged(self, request: RequestId, completion: Completion, batch: str | None) -> LoggedReply:
        """The completion as it is stored, with its `problem` if it is no answer."""


@dataclass(frozen=True)
class BatchState:
    """`tag` is the one that it was submitted with, where the service keeps that."""

    id: str
    size: int
    done: int
    ended: bool
    tag: str | None = None
    cancelled: bool = False
    error: Json | None = None  # Why the whole batch was turned down.


class ApiClient(ABC):
    """A client of one maker's SDK. Call its methods inside `failures`."""

    sdk: ModuleType
    client_class: ClassVar[type]
    path: ClassVar[str]
    tier_field: ClassVar[str]  # The field of a request that changes its price.
    batch_requests: ClassVar[int]
    batch_bytes: ClassVar[int]

    def __init__(self, endpoint: Endpoint, timeout_s: float) -> None:
        self.endpoint, self._timeout_s = endpoint, timeout_s
        # httpx's own pool takes time quadratic in the connections, and aiohttp's does not.
        transport = self.sdk.DefaultAioHttpClient(event_hooks={"request": [endpoint.prepare]})
        self.client = self.client_class(
            base_url=endpoint.url,
            api_key=endpoint.key or "none",  # Given nothing, the SDK would look for one.
            max_retries=0,  # Its retries would submit a batch twice.
            timeout=httpx2.Timeout(timeout_s, connect=min(timeout_s, _CONNECT_S)),
            http_client=transport,
        )

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Turn every way to fail into a ServiceError, with no request or key attached."""
        try:
            yield
        except self.sdk.APIStatusError as error:
            wait_s = _wait_s(error.response.headers)
            raise failure(self.endpoint, error.body, error.status_code, wait_s) from None
        except (self.sdk.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError) as error:
            if isinstance(error.__cause__, LandwaterError):
                raise error.__cause__ from None
            reason = brief(self.endpoint.redacted(str(error.__cause__ or error)))
            problem = reason or f"no reply in {self._timeout_s:g} s"
            raise ServiceError(Cause.NO_RESPONSE, problem) from None
        except _PARSE_ERRORS:
            raise ServiceError(Cause.TRANSIENT, "the reply was not in this API's form") from None

    async def send(self, body: Json) -> Completion:
        """Send one request. The SDK's typed models would double its CPU time, so are not used."""
        response = await self.client.post(
            self.endpoint.url + self.path, body=body, cast_to=httpx2.Response
        )
        return self.read(json.loads(response.content.decode(errors="replace")))

    def read(self, reply: Json) -> Completion:
        """Parse a reply. One that reports usage was charged, so it is kept even if malformed."""
        if reply.get("error"):
            raise failure(self.endpoint, reply)
        usage = {}
        try:
            usage = self.usage(reply) if reply.get("usage") else {}
            return Completion(**self.content(reply), **usage)
        except _PARSE_ERRORS:
            if not reply.get("usage"):
                raise
        return Completion(model=self.endpoint.model, problem=MALFORMED, **usage)

    def filtered(self) -> Completion:
        """The reply to log for a request that the service's filter refused, which is free."""
        return Completion(model=self.endpoint.model, problem=REFUSED, input_tokens=0, cost_usd=0)

    @staticmethod
    @abstractmethod
    def effort_variants(effort: str | None) -> list[Json]:
        """The fields of a request at this effort, in each way that some model wants them."""

    @staticmethod
    @abstractmethod
    def messages(system: str | None, turns: list[Json]) -> Json:
        """The fields of a request that hold the system message and the turns of the chat."""

    @abstractmethod
    def content(self, reply: Json) -> Json:
        """The fields of a `Completion` that say who answered, and what."""

    @abstractmethod
    def usage(self, reply: Json) -> Json:
        """The fields of a `Completion` that decide its cost."""

    @abstractmethod
    async def submit(self, tag: str, bodies: dict[str, Json]) -> str:
        """Create a batch of requests, given by custom id, and return the batch's id."""

    @abstractmethod
    def batches(self) -> AsyncIterator[BatchState]:
        """The account's batches, newest first."""

    @abstractmethod
    async def batch(self, batch_id: str) -> BatchState: ...

    @abstractmethod
    async def results(self, batch_id: str) -> dict[str, Json]:
        """A batch's replies for `read`, by custom id. Some may be missing."""


def _wait_s(headers: httpx2.Headers) -> float:
    for name, unit_s in (("retry-after-ms", 1e-3), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0, float(headers[name]) * unit_s)
    return 0
