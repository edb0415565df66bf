"""Where requests go, and which key goes with them."""

import os
import re
from functools import cached_property
from io import StringIO
from pathlib import Path

import httpx2
from dotenv import dotenv_values

from landwater.backends.hosted.services import SERVICES, service_of
from landwater.base.files import read_text
from landwater.base.options import RunOptions
from landwater.errors import InputError, LandwaterError

_DOTENV = Path(".env")
_PLAIN_HEADERS = re.compile(
    rb"(?i)host|accept.*|content-.*|transfer-encoding|connection|user-agent|anthropic-version"
)
_SHORTEST_SECRET = 8  # A shorter key, such as `none`, would be found in innocent text.


def _variable(name: str) -> str:
    """A variable from the environment, or else from .env, which is never loaded into it."""
    value = os.environ.get(name, "").strip()
    if not value and _DOTENV.is_file():
        value = dotenv_values(stream=StringIO(read_text(_DOTENV))).get(name) or ""
    return value.strip()


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _parsed(address: str) -> httpx2.URL:
    """Parse --base-url. An error never quotes it, since a bad one may hold a key."""
    try:
        url = httpx2.URL(address.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise InputError("--base-url is not an address; write it as http://localhost:8080/v1")
    if url.userinfo or url.query or url.fragment:
        raise InputError(
            "--base-url is recorded, so it may hold no password or query; give a key with --key-env"
        )
    return url


class Endpoint:
    def __init__(self, options: RunOptions) -> None:
        self.service = service = service_of(options.model) or SERVICES["openai"]
        self.model = str(options.model).partition(":")[2].strip()
        if not self.model:
            raise InputError(f"--model {options.model} names no model; write {service.name}:NAME")
        if not options.base_url and _variable(usual := f"{service.name.upper()}_BASE_URL"):
            raise InputError(
                f"{usual} is set, so {service.key_variable} may be another server's key; "
                f"unset it, or say where to ask with --base-url"
            )
        self._url = _parsed(options.base_url or service.url)
        self.is_official = _origin(self._url) == _origin(httpx2.URL(service.url))
        path = self._url.path.rstrip("/").removesuffix("/chat/completions")
        if service.maker == "anthropic":  # Its SDK adds the /v1.
            path = path.removesuffix("/messages").removesuffix("/v1")
        else:
            path = path or "/v1"
        self.url = str(self._url.copy_with(path=path)).rstrip("/")
        if options.key_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", options.key_env):
            raise InputError("--key-env takes a variable's name in capitals, not the key itself")
        self.key_variable = options.key_env or (service.key_variable if self.is_official else None)

    @cached_property
    def key(self) -> str | None:
        """The API key, read only when a request is due, so that a finished run needs none."""
        if not self.key_variable:
            return None
        if not (key := _variable(self.key_variable)):
            raise InputError(f"{self.key_variable} is not set; set it, or put it in {_DOTENV}")
        if not re.fullmatch(r"[!-~]+", key):
            raise InputError(f"{self.key_variable} holds a space or an odd character; correct it")
        return key

    def redacted(self, text: str) -> str:
        """`text` without the key, which a server may quote back."""
        key = self.key or ""
        return text.replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else text

    async def prepare(self, request: httpx2.Request) -> None:
        """Check each request's address before it leaves, and set its credentials.

        The SDKs follow redirects and addresses in replies, and add headers from the environment.
        """
        if _origin(request.url) != _origin(self._url):
            raise LandwaterError(
                f"{self.url} points on to another server, {request.url.netloc.decode()}; "
                "if you trust that one, give it as --base-url"
            )
        if not (self.is_official and self.service.name == self.service.maker):
            plain = [each for each in request.headers.raw if _PLAIN_HEADERS.fullmatch(each[0])]
            request.headers = httpx2.Headers(plain)
        if self.key and self.service.maker == "anthropic":
            request.headers["x-api-key"] = self.key
        elif self.key:
            request.headers["authorization"] = f"Bearer {self.key}"
