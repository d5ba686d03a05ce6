"""Chat Completions, as OpenAI and the many compatible servers speak it."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from gca.core.schema.messages import Fault, Json, Message, Reply, Request, ToolCall, Usage
from gca.models.adapter import ENDED_EARLY, Adapter, count, read_call, scrub

_STOPS: dict[str, Any] = {"length": "cut", "content_filter": "refusal"}
_REASONING = ("reasoning_content", "reasoning", "reasoning_details")


class ChatAdapter(Adapter):
    ask_for_usage = True

    def load_sdk(self) -> Any:
        import openai

        return openai

    def complete(self, request: Request) -> Reply | Fault:
        result = super().complete(request)
        if isinstance(result, Fault) and self.ask_for_usage and "stream_options" in result.message:
            self.ask_for_usage = False
            return super().complete(request)
        return result

    def send(self, request: Request, headers: dict[str, str]) -> Any:
        options: Json = {"max_completion_tokens" if self.endpoint.official else "max_tokens": request.max_output}
        if effort := self.effort_for(request):
            options["reasoning_effort"] = effort
        if self.ask_for_usage:
            options["stream_options"] = {"include_usage": True}
        # The SDK would walk all of this on every request, to no effect. In `extra_body` it overrides `messages`.
        body = {"messages": [{"role": "system", "content": request.system}, *map(self._message, request.messages)]}
        if request.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
                }
                for t in request.tools
            ]
        return self.client.chat.completions.create(
            model=self.endpoint.name,
            messages=[],
            extra_body=body,
            stream=True,
            extra_headers=headers,
            **options,
        )

    def read(self, events: Iterator[Json], request: Request) -> Reply | Fault:
        text, refusal, finish = "", "", None
        usage: Json = {}
        reasoning: Json = {}
        parts: list[Json] = []
        for event in events:
            usage = event.get("usage") or usage
            for choice in (event.get("choices") or [])[:1]:
                delta = choice.get("delta") or {}
                text += delta.get("content") or ""
                refusal += delta.get("refusal") or ""
                for key in _REASONING:
                    if delta.get(key):
                        reasoning[key] = reasoning[key] + delta[key] if key in reasoning else delta[key]
                for part in delta.get("tool_calls") or []:
                    _merge(parts, part)
                finish = choice.get("finish_reason") or finish
        if finish in (None, "error"):
            return ENDED_EARLY
        calls = _calls(parts, request)
        message = Message("assistant", scrub(text or refusal), calls)
        item = self._message(message) | reasoning
        for call, part in zip(item.get("tool_calls", []), parts, strict=True):
            call |= part["extra"]  # such as a thought signature
        native = self.native([item]) if reasoning or any(part["extra"] for part in parts) else None
        return Reply(message.text, calls, "refusal" if refusal else _STOPS.get(finish, "end"), _usage(usage), native)

    def _message(self, message: Message) -> Json:
        if items := self.own_items(message):
            return items[0]
        if message.sender == "tool":
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
        if not message.calls:
            return {"role": message.sender, "content": message.text}
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": msgspec.json.encode(call.arguments).decode()},
            }
            for call in message.calls
        ]
        return {"role": "assistant", "content": message.text or None, "tool_calls": calls}


def _merge(parts: list[Json], delta: Json) -> None:
    """Add a streamed piece to its call. Some servers give every call the same index, so a new id starts one too."""
    function, index, call_id = delta.get("function") or {}, delta.get("index"), delta.get("id") or ""
    part = next((part for part in reversed(parts) if part["index"] == index), None)
    if part is None or (function.get("name") and part["name"] and call_id not in ("", part["id"])):
        part = {"index": index, "id": call_id, "name": "", "arguments": "", "extra": {}}
        parts.append(part)
    arguments = function.get("arguments") or ""
    part["name"] = part["name"] or function.get("name") or ""
    part["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
    part["extra"] |= {k: v for k, v in delta.items() if v and k not in ("index", "id", "type", "function")}


def _calls(parts: list[Json], request: Request) -> tuple[ToolCall, ...]:
    """Some servers leave ids out, or repeat them."""
    used = {call.id for message in request.messages for call in message.calls}
    calls = []
    for part in parts:
        call_id = part["id"] if part["id"] and part["id"] not in used else f"gca{len(used):06d}"
        used.add(call_id)
        calls.append(read_call(call_id, part["name"] or "unnamed", part["arguments"]))
    return tuple(calls)


def _usage(usage: Json) -> Usage:
    return Usage(
        count(usage, "prompt_tokens"),
        # Some servers count reasoning only in the total.
        max(count(usage, "completion_tokens"), count(usage, "total_tokens") - count(usage, "prompt_tokens")),
        count(usage, "prompt_tokens_details", "cached_tokens"),
        count(usage, "prompt_tokens_details", "cache_write_tokens"),
    )
