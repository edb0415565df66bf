"""OpenAI's chat completions and batches, which xAI and most servers also speak."""

import json
import math
from collections.abc import AsyncIterator

import openai
from openai.types import Batch

from landwater.backends.hosted.failures import failure
from landwater.backends.hosted.ledger import Completion
from landwater.backends.hosted.protocol import BatchState, Json, Protocol

_PROBLEMS = {"content_filter": "refused", "length": "cut off"}
_USD_A_TICK = 1e-10


class Api(Protocol):
    sdk = openai
    client_class = openai.AsyncOpenAI
    path = "/chat/completions"
    batch_requests = 50_000
    batch_bytes = 200_000_000

    @staticmethod
    def fields(effort: str | None) -> Json:
        return {"reasoning_effort": effort} if effort else {}

    @staticmethod
    def messages(system: str | None, message: str) -> Json:
        first = [{"role": "system", "content": system}] if system else []
        return {"messages": [*first, {"role": "user", "content": message}]}

    def completion(self, reply: Json) -> Completion:
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        if choice.get("error") or choice.get("finish_reason") == "error":
            raise failure(self.endpoint, choice.get("error"))
        message, tokens = choice["message"], (choice.get("logprobs") or {}).get("content") or [{}]
        listed = [(each["token"], each["logprob"]) for each in tokens[0].get("top_logprobs") or []]
        problem = (
            "refused" if message.get("refusal") else _PROBLEMS.get(choice.get("finish_reason"))
        )
        asked, ticks = usage.get("prompt_tokens"), usage.get("cost_in_usd_ticks")
        # xAI counts reasoning in the total, but not in completion_tokens.
        rest = (usage.get("total_tokens") or 0) - (asked or 0)
        return Completion(
            model=reply["model"],
            provider=reply.get("provider"),
            text=message.get("content") or message.get("refusal") or "",
            top=tuple((token, p) for token, p in listed if p is not None and math.isfinite(p)),
            problem=problem,
            input_tokens=asked,
            cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
            output_tokens=max(usage.get("completion_tokens") or 0, rest),
            cost_usd=usage.get("cost") if ticks is None else ticks * _USD_A_TICK,
        )

    async def submit(self, tag: str, bodies: dict[str, Json]) -> str:
        where = {"method": "POST", "url": f"/v1{self.path}"}
        lines = (json.dumps({"custom_id": id, **where, "body": b}) for id, b in bodies.items())
        content = "".join(line + "\n" for line in lines).encode()
        file = await self.client.files.create(file=(f"{tag}.jsonl", content), purpose="batch")
        batch = await self.client.batches.create(
            input_file_id=file.id,
            endpoint=where["url"],
            completion_window="24h",
            metadata={"landwater": tag},
        )
        return batch.id

    async def batches(self) -> AsyncIterator[BatchState]:
        async for batch in self.client.batches.list():
            yield _state(batch)

    async def batch(self, batch_id: str) -> BatchState:
        return _state(await self.client.batches.retrieve(batch_id))

    async def results(self, batch_id: str) -> dict[str, Json]:
        batch, found = await self.client.batches.retrieve(batch_id), {}
        for file_id in filter(None, (batch.error_file_id, batch.output_file_id)):
            content = (await self.client.files.content(file_id)).content
            for line in map(json.loads, filter(bytes.strip, content.splitlines())):
                body = (line.get("response") or {}).get("body")
                found[line["custom_id"]] = body or {"error": line.get("error") or "no reply"}
        return found


def _state(batch: Batch) -> BatchState:
    counts, errors = batch.request_counts, batch.errors and batch.errors.data
    return BatchState(
        id=batch.id,
        size=counts.total if counts else 0,
        done=counts.completed + counts.failed if counts else 0,
        ended=batch.status in ("completed", "failed", "expired", "cancelled"),
        tag=(batch.metadata or {}).get("landwater", ""),
        problem=(errors[0].message if errors else "failed") if batch.status == "failed" else None,
    )
