"""A stand-in on loopback for OpenAI's and Anthropic's APIs, batches included, for the real SDKs.

Its model says Land in the north and Water in the south, and the latitude times ten for a height.
"""

import asyncio
import json
import random
import re
from collections import Counter
from contextlib import contextmanager
from itertools import count

from aiohttp import web
from anyio.from_thread import start_blocking_portal

TOKENS_IN, TOKENS_OUT = 100, 10
_UNSENT = ("expired", "canceled")


def place(body):
    found = re.findall(r"([\d.]+)° ([NSEW])", body["messages"][-1]["content"])
    return tuple(float(degrees) * (-1 if side in "SW" else 1) for degrees, side in found[-2:])


def error(status, kind="api_error", message="It went wrong.", **headers):
    body = {"type": "error", "error": {"type": kind, "code": kind, "message": message}}
    return web.json_response(body, status=status, headers=headers)


def cut(request):
    request.transport.abort()
    return web.Response()


class Service:
    """Tests replace the hooks. `sold` counts the replies that were charged, by point."""

    def __init__(self):
        self.sold, self.seen, self.headers, self.bodies = Counter(), Counter(), [], []
        self.in_flight = self.most_in_flight = self.delay_s = 0
        self.batches, self.files, self.batches_end, self._numbers = {}, {}, True, count()

    def fault(self, request, body):
        """A response to give instead of the answer, or a coroutine for one."""

    def batch_fault(self, request, created):
        """The same for a batch's creation, asked before and after it is `created`."""

    def fate(self, body):
        """Of a request in a batch: "missing", "expired", "canceled", an error's type, or None."""

    def batch_error(self, size):
        """The error with which OpenAI fails a whole batch after creating it, or None."""

    def say(self, body):
        lat, _ = place(body)
        message = body["messages"][-1]["content"]
        if "elevation" in message:
            return "AL"[lat > 0] if "band" in message else f"{lat * 10:,.0f} m"
        if "Land" in message:
            return "Land" if lat > 0 else "Water"
        return (
            "Ocean" if lat < 0 else f"It is in {'Europe' if 'continent' in message else 'France'}."
        )

    def top(self, body):
        """None for a server that leaves log-probabilities out."""
        other = {"Land": "Water", "Water": "Land"}.get(said := self.say(body), "F")
        return [(said, -0.1), (other, -3.1), ("The", -6.0)]

    def edit(self, reply, body):
        return reply

    def reply(self, body, anthropic):
        self.sold[place(body)] += 1
        reply, text = {"id": "reply", "model": body["model"]}, self.say(body)
        if anthropic:
            thought = {"type": "thinking", "thinking": "Land? Water?", "signature": ""}
            reply |= {"type": "message", "role": "assistant", "stop_reason": "end_turn"}
            reply["content"] = [thought, {"type": "text", "text": text}]
            reply["usage"] = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
            return self.edit(reply, body)
        choice = {"finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        if body.get("logprobs") and (top := self.top(body)):
            listed = [{"token": token, "logprob": logp} for token, logp in top]
            choice["logprobs"] = {"content": [listed[0] | {"top_logprobs": listed}]}
            choice["finish_reason"] = "length"
        usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT}
        return self.edit(reply | {"choices": [choice], "usage": usage}, body)

    async def _ask(self, request):
        body = await request.json()
        self.seen[place(body)] += 1
        self.bodies.append(body)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            if (fault := self.fault(request, body)) is not None:
                return await fault if asyncio.iscoroutine(fault) else fault
            reply = self.reply(body, "messages" in request.path)
            await asyncio.sleep(self.delay_s)
            return web.json_response(reply)
        finally:
            self.in_flight -= 1

    async def _upload(self, request):
        name = f"file-{next(self._numbers)}"
        self.files[name] = (await request.post())["file"].file.read().decode()
        return web.json_response({"id": name})

    def _result(self, id, body, anthropic):
        fate = self.fate(body)
        problem = {"type": "error", "error": {"type": fate, "code": fate, "message": "No."}}
        if fate == "missing":
            return None
        if anthropic:
            result = {"type": "errored", "error": problem} if fate else {"type": "succeeded"}
            result = {"type": fate} if fate in _UNSENT else result
            reply = {} if fate else {"message": self.reply(body, True)}
            return {"custom_id": id, "result": result | reply}
        if fate in _UNSENT:
            return {"custom_id": id, "response": None, "error": {"code": f"batch_{fate}"}}
        return {"custom_id": id, "response": {"body": problem if fate else self.reply(body, False)}}

    def add_batch(self, bodies, anthropic, metadata=None):
        name = f"batch_{next(self._numbers)}"
        problem = self.batch_error(len(bodies))
        results = (self._result(*each, anthropic) for each in bodies.items() if not problem)
        lines = list(filter(None, results))
        random.Random(0).shuffle(lines)
        for kind, failed in (("out", False), ("err", True)):
            own = [x for x in lines if anthropic or failed == (x["response"] is None)]
            self.files[f"{name}-{kind}"] = "".join(json.dumps(line) + "\n" for line in own)
        self.batches[name] = {"size": len(bodies), "metadata": metadata}
        self.batches[name]["canceled"] = canceled = json.dumps(lines).count('canceled"')
        if problem:
            self.batches[name] |= {"status": "failed", "errors": {"data": [problem]}}
        elif canceled:
            self.batches[name]["status"] = "cancelled"
        return name

    async def _create(self, request):
        body, anthropic = await request.json(), "messages" in request.path
        if (fault := self.batch_fault(request, False)) is not None:
            return fault
        if anthropic:
            bodies = {each["custom_id"]: each["params"] for each in body["requests"]}
        else:
            lines = map(json.loads, self.files[body["input_file_id"]].splitlines())
            bodies = {each["custom_id"]: each["body"] for each in lines}
        assert all(re.fullmatch(r"[\w-]{1,64}", id) for id in bodies)
        name = self.add_batch(bodies, anthropic, body.get("metadata"))
        fault = self.batch_fault(request, True)
        return web.json_response(self._state(name)) if fault is None else fault

    def _state(self, name):
        """With the keys of both APIs."""
        batch, ended = self.batches[name], self.batches_end
        size, done = batch["size"], batch["size"] * ended
        counts = {"total": size, "completed": done, "processing": size - done}
        counts |= {"succeeded": done - batch["canceled"], "canceled": batch["canceled"]}
        return {
            "id": name,
            "status": "completed" if ended else "in_progress",
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": counts | dict.fromkeys(["failed", "errored", "expired"], 0),
            "output_file_id": f"{name}-out",
            "error_file_id": f"{name}-err",
            "results_url": f"{self.url}/v1/files/{name}-out/content",
        } | batch

    async def _list(self, request):
        states = [self._state(name) for name in reversed(self.batches)]
        return web.json_response({"data": states, "has_more": False})

    async def _retrieve(self, request):
        name = request.match_info["name"]
        return web.json_response(self._state(name)) if name in self.batches else error(404)

    async def _content(self, request):
        return web.Response(text=self.files[request.match_info["name"]])

    async def start(self):
        @web.middleware
        async def note(request, handler):
            self.headers.append(request.headers)
            return await handler(request)

        app = web.Application(middlewares=[note], client_max_size=2**28)
        app.router.add_post("/v1/chat/completions", self._ask)
        app.router.add_post("/v1/messages", self._ask)
        app.router.add_post("/v1/files", self._upload)
        app.router.add_get("/v1/files/{name}/content", self._content)
        for path in ("/v1/batches", "/v1/messages/batches"):
            app.router.add_post(path, self._create)
            app.router.add_get(path, self._list)
            app.router.add_get(path + "/{name}", self._retrieve)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        return runner


@contextmanager
def standing_in():
    with start_blocking_portal() as portal:
        runner = portal.call((service := Service()).start)
        yield service
        portal.call(runner.cleanup)
