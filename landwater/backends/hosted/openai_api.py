"""OpenAI's chat completions and batches, which xAI and most servers also speak."""

import json
import math
from collections.abc import AsyncIterator

import openai
from openai.types import Batch

from landwater.backends.hosted.client import ApiClient, BatchState, Json
from landwater.backends.hosted.failures import failure
from landwater.store.replies import CUT_OFF, REFUSED

_PROBLEMS = {"content_filter": REFUSED, "length": CUT_OFF}
_USD_A_TICK = 1e-10


class Api(ApiClient):
    sdk = openai
    client_class = openai.AsyncOpenAI
    path = "/chat/completions"
    tier_field = "service_tier"
    batch_requests = 50_000
    batch_bytes = 200_000_000

    @staticmethod
    def effort_variants(effort: str | None) -> list[Json]:
        return [{"reasoning_effort": effort} if effort else {}]

    @staticmethod
    def messages(system: str | None, turns: list[Json]) -> Json:
        first = [{"role": "system", "content": system}] if system else []
        return {"messages": [*first, *turns]}

    def content(self, reply: Json) -> Json:
        choice = reply["choices"][0]
        if choice.get("error") or choice.get("finish_reason") == "error":
            raise failure(self.endpoint, choice.get("error"))
        message, tokens = choice["message"], (choice.get("logprobs") or {}).get("content") or [{}]
        listed = [(each["token"], each["logprob"]) for each in tokens[0].get("top_logprobs") or []]
        chunks = message.get("content") or message.get("refusal") or ""
        if isinstance(chunks, str):  # Mistral gives a list when its model reasons.
            chunks = [{"type": "text", "text": chunks}]
        details = (reply.get("usage") or {}).get("completion_tokens_details") or {}
        thoughts = [message.get("reasoning"), message.get("reasoning_content")]
        thoughts += [details.get("reasoning_tokens"), *(c["type"] == "thinking" for c in chunks)]
        finish = "content_filter" if message.get("refusal") else choice.get("finish_reason")
        return {
            "model": reply["model"],
            "provider": reply.get("provider"),
            "fingerprint": reply.get("system_fingerprint"),
            "text": "".join(chunk["text"] for chunk in chunks if chunk["type"] == "text"),
            "thought": any(thoughts),
            "top": [(token, p) for token, p in listed if p is not None and math.isfinite(p)],
            "problem": _PROBLEMS.get(finish),
        }

    def usage(self, reply: Json) -> Json:
        usage = reply["usage"]
        # xAI counts reasoning in the total, but not in completion_tokens.
        rest = (usage.get("total_tokens") or 0) - (usage.get("prompt_tokens") or 0)
        return {
            "input_tokens": usage.get("prompt_tokens"),
            "cached_tokens": (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
            "output_tokens": max(usage.get("completion_tokens") or 0, rest),
            "service_tier": reply.get("service_tier"),
            "cost_usd": _reported_cost_usd(usage),
        }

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
        batch, results = await self.client.batches.retrieve(batch_id), {}
        for file_id in filter(None, (batch.error_file_id, batch.output_file_id)):
            content = (await self.client.files.content(file_id)).content
            for line in map(json.loads, filter(bytes.strip, content.splitlines())):
                body = (line.get("response") or {}).get("body")
                results[line["custom_id"]] = body or {"error": line.get("error") or "no reply"}
        return results


def _reported_cost_usd(usage: Json) -> float | None:
    """What xAI or OpenRouter says that a reply cost, if either does."""
    if (ticks := usage.get("cost_in_usd_ticks")) is not None:
        return ticks * _USD_A_TICK
    if not isinstance(cost := usage.get("cost"), int | float):
        return None
    # With the user's own provider key, OpenRouter's `cost` is only its fee. Otherwise `cost`
    # includes the upstream cost, which is then absent or the same sum.
    upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
    if usage.get("is_byok", upstream not in (None, cost)):
        return None if upstream is None else cost + upstream
    return cost


def _state(batch: Batch) -> BatchState:
    counts, errors = batch.request_counts, batch.errors and batch.errors.data
    error = errors[0].to_dict() if errors else {"message": "failed"}
    return BatchState(
        id=batch.id,
        size=counts.total if counts else 0,
        done=counts.completed + counts.failed if counts else 0,
        ended=batch.status in ("completed", "failed", "expired", "cancelled"),
        tag=(batch.metadata or {}).get("landwater", ""),
        cancelled=batch.status == "cancelled",
        error=error if batch.status == "failed" else None,
    )
