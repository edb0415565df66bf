"""What the two makers' APIs have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar

import aiohttp
import httpx2

from landwater.backends.hosted.endpoint import Endpoint
from landwater.backends.hosted.failures import Cause, ServiceError, failure
from landwater.backends.hosted.ledger import Completion
from landwater.errors import LandwaterError, brief

Json = dict[str, Any]
_CONNECT_S = 20


@dataclass(frozen=True)
class BatchState:
    """`tag` is the one that it was submitted with, where the service keeps that."""

    id: str
    size: int
    done: int
    ended: bool
    tag: str | None = None
    problem: str | None = None  # Why the whole batch was turned down.


class Protocol(ABC):
    """A client of one maker's SDK. Call its methods inside `failures`."""

    sdk: ModuleType
    client_class: ClassVar[type]
    path: ClassVar[str]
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
        """Turns every way to fail into a ServiceError, with no request or key attached."""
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
            raise ServiceError(Cause.SILENT, problem) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ServiceError(Cause.PASSING, "the reply was not in this API's form") from None

    async def send(self, body: Json) -> Completion:
        """Past the SDK's typed models, which would double the CPU time of a request."""
        response = await self.client.post(
            self.endpoint.url + self.path, body=body, cast_to=httpx2.Response
        )
        return self.read(json.loads(response.content.decode(errors="replace")))

    def read(self, reply: Json) -> Completion:
        if reply.get("error"):
            raise failure(self.endpoint, reply)
        return self.completion(reply)

    @staticmethod
    @abstractmethod
    def fields(effort: str | None) -> Json:
        """Of a request for a reply in text."""

    @staticmethod
    @abstractmethod
    def messages(system: str | None, message: str) -> Json: ...

    @abstractmethod
    def completion(self, reply: Json) -> Completion: ...

    @abstractmethod
    async def submit(self, tag: str, bodies: dict[str, Json]) -> str:
        """Creates a batch of requests, each under its own id, and returns the batch's."""

    @abstractmethod
    def batches(self) -> AsyncIterator[BatchState]:
        """The account's, newest first."""

    @abstractmethod
    async def batch(self, batch_id: str) -> BatchState: ...

    @abstractmethod
    async def results(self, batch_id: str) -> dict[str, Json]:
        """For `read`, by request id. Some may be missing."""


def _wait_s(headers: httpx2.Headers) -> float:
    for name, unit_s in (("retry-after-ms", 1e-3), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0, float(headers[name]) * unit_s)
    return 0
