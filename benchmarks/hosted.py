"""Ask a stand-in server on loopback that takes a fixed time to reply, through the real SDKs.

The ideal rate is the requests at once divided by that time. The measured one is the server's:
from the first request that it gets to the last reply that it sends.
"""

import argparse
import asyncio
import json
import multiprocessing
import socket
import tempfile
import time
from typing import Any

from aiohttp import web

import landwater

TARGET = 0.5
_TOP = [("Land", -0.3), ("Water", -1.6), *((f"word{i}", -7.0 - i) for i in range(18))]
_LISTED = [{"token": token, "logprob": p, "bytes": list(token.encode())} for token, p in _TOP]
_REPLIES = {
    "/v1/chat/completions": {
        "choices": [
            {
                "finish_reason": "length",
                "message": {"role": "assistant", "content": "Land"},
                "logprobs": {"content": [_LISTED[0] | {"top_logprobs": _LISTED}]},
            }
        ],
        "usage": {"prompt_tokens": 50, "completion_tokens": 1},
    },
    "/v1/messages": {
        "content": [{"type": "text", "text": "Land"}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 50, "output_tokens": 4},
    },
}


def serve(listening: socket.socket, delay_s: float, seen: Any) -> None:
    """`seen` gets the number of requests, the time of the first and that of the last reply."""
    texts = {path: json.dumps(reply | {"model": "m"}) for path, reply in _REPLIES.items()}

    async def reply(request: web.Request) -> web.Response:
        seen[0], seen[1] = seen[0] + 1, seen[1] or time.monotonic()
        await request.read()
        await asyncio.sleep(delay_s)
        seen[2] = time.monotonic()
        return web.json_response(text=texts[request.path])

    app = web.Application()
    app.add_routes(web.post(path, reply) for path in texts)
    web.run_app(app, sock=listening, backlog=1024, print=None, access_log=None)


def measure(model: str, step: float, concurrency: int, delay_s: float) -> tuple[int, float, float]:
    """The requests, the seconds that they took, and the seconds of the whole run."""
    spawn = multiprocessing.get_context("spawn")
    seen = spawn.Array("d", 3, lock=False)
    with (
        socket.create_server(("127.0.0.1", 0), backlog=1024) as listening,
        tempfile.TemporaryDirectory() as out,
    ):
        url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        server = spawn.Process(target=serve, args=(listening, delay_s, seen), daemon=True)
        server.start()
        try:
            began = time.monotonic()
            landwater.run(
                model, base_url=url, step=step, concurrency=concurrency, price="1,5", out=out
            )
            return int(seen[0]), seen[2] - seen[1], time.monotonic() - began
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=float, default=2)
    parser.add_argument("--concurrency", type=int, default=256)
    parser.add_argument("--delay", type=float, default=0.2, help="seconds")
    parser.add_argument("--services", nargs="+", default=["openai", "anthropic"])
    given = parser.parse_args()
    ideal, shares = given.concurrency / given.delay, []
    for service in given.services:
        requests, asking_s, whole_s = measure(
            f"{service}:m", given.step, given.concurrency, given.delay
        )
        shares.append(requests / asking_s / ideal)
        print(
            f"{service}: {requests:,} requests in {asking_s:.1f} s, {requests / asking_s:,.0f} a "
            f"second, {shares[-1]:.0%} of the ideal {ideal:,.0f}; whole run {whole_s:.1f} s"
        )
    if min(shares) < TARGET:
        raise SystemExit(f"The target of {TARGET:.0%} is missed.")


if __name__ == "__main__":
    main()
