"""Anthropic's messages and message batches."""

from collections.abc import AsyncIterator

import anthropic
from anthropic.types.messages import MessageBatch

from landwater.backends.hosted.ledger import Completion
from landwater.backends.hosted.protocol import BatchState, Json, Protocol

_MAX_TOKENS = 16_000  # Of thought and answer together, as MoonMapBench has it.
_PROBLEMS = {"end_turn": None, "stop_sequence": None, "refusal": "refused"}


class Api(Protocol):
    sdk = anthropic
    client_class = anthropic.AsyncAnthropic
    path = "/v1/messages"
    batch_requests = 100_000
    batch_bytes = 256_000_000

    @staticmethod
    def fields(effort: str | None) -> Json:
        fields: Json = {"max_tokens": _MAX_TOKENS}
        if effort == "none":
            fields |= {"thinking": {"type": "disabled"}}
        elif effort:
            fields |= {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
        return fields

    @staticmethod
    def messages(system: str | None, message: str) -> Json:
        first = {"system": system} if system else {}
        return first | {"messages": [{"role": "user", "content": message}]}

    def completion(self, reply: Json) -> Completion:
        usage = reply.get("usage") or {}
        cached = usage.get("cache_read_input_tokens") or 0
        others = cached + (usage.get("cache_creation_input_tokens") or 0)
        return Completion(
            model=reply["model"],
            text="".join(block["text"] for block in reply["content"] if block["type"] == "text"),
            problem=_PROBLEMS.get(reply["stop_reason"], "cut off"),
            input_tokens=usage["input_tokens"] + others if usage else None,
            cached_tokens=cached,
            output_tokens=usage.get("output_tokens") or 0,
        )

    async def submit(self, tag: str, bodies: dict[str, Json]) -> str:
        requests = [{"custom_id": id, "params": body} for id, body in bodies.items()]
        return (await self.client.messages.batches.create(requests=requests)).id

    async def batches(self) -> AsyncIterator[BatchState]:
        async for batch in self.client.messages.batches.list():
            yield _state(batch)

    async def batch(self, batch_id: str) -> BatchState:
        return _state(await self.client.messages.batches.retrieve(batch_id))

    async def results(self, batch_id: str) -> dict[str, Json]:
        found = {}
        async for line in await self.client.messages.batches.results(batch_id):
            result = line.result.to_dict(warnings=False)
            error = {"error": result.get("error") or result["type"]}
            found[line.custom_id] = result.get("message") or error
        return found


def _state(batch: MessageBatch) -> BatchState:
    counts = batch.request_counts
    done = counts.succeeded + counts.errored + counts.canceled + counts.expired
    return BatchState(batch.id, done + counts.processing, done, batch.processing_status == "ended")
