"""The services' own addresses are only inspected. Requests go to stand-ins alone."""

import asyncio
from pathlib import Path

import httpx2
import pytest
from aiohttp import web

from landwater.backends.base import Cache
from landwater.backends.hosted.backend import HostedBackend
from landwater.backends.hosted.endpoint import Endpoint
from landwater.base.options import RunOptions
from landwater.errors import InputError
from tests.support.service import error, standing_in

SECRET = "sk-test-0123456789"


@pytest.mark.parametrize(
    ("name", "url", "header"),
    [
        ("openai", "https://api.openai.com/v1/", {"authorization": "Bearer OPENAI"}),
        ("anthropic", "https://api.anthropic.com", {"x-api-key": "ANTHROPIC"}),
        ("xai", "https://api.x.ai/v1/", {"authorization": "Bearer XAI"}),
    ],
)
def test_each_service_gets_its_own_address_and_key(monkeypatch, name, url, header):
    for maker in ("OPENAI", "ANTHROPIC", "XAI"):
        monkeypatch.setenv(f"{maker}_API_KEY", maker)
    backend = HostedBackend(RunOptions(f"{name}:m"), Cache())
    client = backend.api(backend.endpoint, 1).client
    assert str(client.base_url).rstrip("/") == url.rstrip("/") and client.max_retries == 0
    unsent = httpx2.Request("POST", url)
    asyncio.run(backend.endpoint.prepare(unsent))
    assert {k: v for k, v in unsent.headers.items() if "key" in k or "auth" in k} == header


def test_the_environment_beats_dotenv(monkeypatch):
    def key():
        return Endpoint(RunOptions("openai:m")).key

    with pytest.raises(InputError, match="OPENAI_API_KEY is not set"):
        key()
    Path(".env").write_bytes(b'\xef\xbb\xbfexport OPENAI_API_KEY = "filed" # mine\r\n')
    assert key() == "filed"
    monkeypatch.setenv("OPENAI_API_KEY", "set\n")
    assert key() == "set"
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    with pytest.raises(InputError, match="--base-url"):
        key()


@pytest.mark.parametrize("url", ["http://api.openai.com/v1", "https://api.openai.com.example/v1"])
def test_an_address_that_only_looks_like_the_services_has_no_key(url):
    assert Endpoint(RunOptions("openai:m", base_url=url)).key is None


@pytest.mark.parametrize("tail", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_an_address_may_be_written_in_several_ways(tail):
    for model, path in (("openai:m", "/v1"), ("anthropic:m", "")):
        options = RunOptions(model, base_url=f"http://127.0.0.1:1{tail}")
        assert Endpoint(options).url == f"http://127.0.0.1:1{path}"


def test_another_server_gets_nothing_from_the_environment(ask, service, model, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", SECRET)
        monkeypatch.setenv(f"ANTHROPIC_{name}", SECRET)
    for maker in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{maker}_CUSTOM_HEADERS", f"Authorization: {SECRET}\nX-Own: {SECRET}")
    ask(model, "--points", 6, "--batch").ok()
    assert service.headers and SECRET not in str(service.headers)


def test_a_named_key_is_sent_and_reaches_no_file_or_message(ask, service, model, monkeypatch):
    monkeypatch.setenv("MY_KEY", SECRET)
    flags, shown = ("--key-env", "MY_KEY", "--points", 6, "--batch", "--effort", "low"), []
    for status in (401, 400, 500):
        service.fault = lambda *_, status=status: error(status, message=f"Not with {SECRET}")
        shown.append(ask(model, *flags))
    shown[0].refused("refused the key in MY_KEY", code=1)
    service.fault, service.say = lambda *_: None, lambda _: f"Land, says {SECRET}"
    shown.append(ask(model, *flags).ok())
    assert all(SECRET in str(headers) for headers in service.headers)
    assert SECRET not in str(shown) + "".join(f.read_text() for f in Path("run").iterdir())


def test_a_key_in_the_wrong_place_is_not_repeated(ask, service):
    host = service.url.removeprefix("http://")
    for flags in (
        ["--base-url", f"http://me:{SECRET}@{host}"],
        ["--base-url", f"{service.url}?key={SECRET}"],
        ["--base-url", SECRET],
        ["--key-env", SECRET],
    ):
        result = ask("openai:m", *flags)
        assert result.code == 2 and SECRET not in result.err and not service.headers


def test_a_redirect_to_another_server_is_not_followed(ask, service, model):
    with standing_in() as other:
        service.fault = lambda request, _: web.Response(
            status=307, headers={"Location": other.url + request.path}
        )
        ask(model).refused("another server", code=1)
    assert not other.headers
