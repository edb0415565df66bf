"""Anthropic's messages and message batches."""

from collections.abc import AsyncIterator

import anthropic
from anthropic.types.messages import MessageBatch

from landwater.backends.hosted.client import ApiClient, BatchState, Json
from landwater.store.replies import CUT_OFF, REFUSED

_MAX_TOKENS = 16_000  # For thought and answer together, as MoonMapBench has it.
_PROBLEMS = {"end_turn": None, "stop_sequence": None, "refusal": REFUSED}


class Api(ApiClient):
    sdk = anthropic
    client_class = anthropic.AsyncAnthropic
    path = "/v1/messages"
    tier_field = "speed"
    batch_requests = 100_000
    batch_bytes = 256_000_000

    @staticmethod
    def effort_variants(effort: str | None) -> list[Json]:
        variants: list[Json] = [{}]
        if effort == "none":  # Both turn thinking off. A model accepts one of them, or neither.
            variants = [{"thinking": {"type": kind}} for kind in ("disabled", "between_tools")]
        elif effort:  # Opus 4.5 has effort levels, but no adaptive thinking.
            level = {"output_config": {"effort": effort}}
            variants = [{"thinking": {"type": "adaptive"}, **level}, level]
        return [{"max_tokens": _MAX_TOKENS} | variant for variant in variants]

    @staticmethod
    def messages(system: str | None, turns: list[Json]) -> Json:
        first = {"system": system} if system else {}
        return first | {"messages": turns}

    def content(self, reply: Json) -> Json:
        blocks = reply["content"]
        return {
            "model": reply["model"],
            "text": "".join(block["text"] for block in blocks if block["type"] == "text"),
            "thought": any("thinking" in block["type"] for block in blocks),
            "problem": _PROBLEMS.get(reply["stop_reason"], CUT_OFF),
        }

    def usage(self, reply: Json) -> Json:
        usage = reply["usage"]
        cached = usage.get("cache_read_input_tokens") or 0
        written = usage.get("cache_creation_input_tokens") or 0
        return {
            "input_tokens": usage["input_tokens"] + cached + written,
            "cached_tokens": cached,
            "output_tokens": usage.get("output_tokens") or 0,
            "service_tier": usage.get("speed"),
        }

    async def submit(self, tag: str, bodies: dict[str, Json]) -> str:
        requests = [{"custom_id": id, "params": body} for id, body in bodies.items()]
        return (await self.client.messages.batches.create(requests=requests)).id

    async def batches(self) -> AsyncIterator[BatchState]:
        async for batch in self.client.messages.batches.list():
            yield _state(batch)

    async def batch(self, batch_id: str) -> BatchState:
        return _state(await self.client.messages.batches.retrieve(batch_id))

    async def results(self, batch_id: str) -> dict[str, Json]:
        results = {}
        async for line in await self.client.messages.batches.results(batch_id):
            result = line.result.to_dict(warnings=False)
            error = {"error": result.get("error") or result["type"]}
            results[line.custom_id] = result.get("message") or error
        return results


def _state(batch: MessageBatch) -> BatchState:
    counts = batch.request_counts
    done = counts.succeeded + counts.errored + counts.canceled + counts.expired
    return BatchState(
        id=batch.id,
        size=done + counts.processing,
        done=done,
        ended=batch.processing_status == "ended",
        cancelled=counts.canceled > 0,
    )
