"""Anthropic's Messages API."""

import json
import re
from collections.abc import Iterator
from typing import Any

from gca.core.schema.messages import Fault, Json, Message, Reply, Request, Usage
from gca.models.adapter import ENDED_EARLY, Adapter, count, read_call, scrub

SHORT_CACHE_SECONDS = 240  # the five-minute cache, less the time for a reply
_DELTAS = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}
_STOPS: dict[str, Any] = {"end_turn": "end", "tool_use": "end", "stop_sequence": "end", "refusal": "refusal"}


class AnthropicAdapter(Adapter):
    def load_sdk(self) -> Any:
        import anthropic

        return anthropic

    def send(self, request: Request, headers: dict[str, str]) -> Any:
        system: list[Json] = [{"type": "text", "text": request.system}]
        messages = self._messages(request.messages)
        options: Json = {"output_config": {"effort": effort}} if (effort := self.effort_for(request)) else {}
        # A context without tools is asked once, so caching it would only cost the write.
        if request.tools:
            options["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
            marker = {"type": "ephemeral"} | ({"ttl": "1h"} if request.gap > SHORT_CACHE_SECONDS else {})
            # A marker looks back only 20 blocks, so the previous turn keeps one in case this batch is large.
            for blocks in (system, *(m["content"] for m in messages[-3:] if m["role"] == "user")):
                blocks[-1] = {**blocks[-1], "cache_control": marker}
        return self.client.messages.create(
            model=self.endpoint.name,
            system=system,
            messages=messages,
            max_tokens=request.max_output,
            stream=True,
            extra_headers=headers,
            **options,
        )

    def read(self, events: Iterator[Json], request: Request) -> Reply | Fault:
        blocks: dict[int, Json] = {}
        arguments: dict[int, str] = {}
        usage: Json = {}
        ending: Json = {}
        for event in events:
            match event["type"]:
                case "message_start":
                    usage = event["message"].get("usage") or {}
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "content_block_delta" if event["delta"]["type"] == "input_json_delta":
                    arguments[event["index"]] = arguments.get(event["index"], "") + event["delta"]["partial_json"]
                case "content_block_delta" if key := _DELTAS.get(event["delta"]["type"]):
                    block = blocks[event["index"]]
                    block[key] = (block.get(key) or "") + event["delta"][key]
                case "message_delta":
                    ending = event["delta"]
                    usage |= {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
        if (stop := ending.get("stop_reason")) is None:
            return ENDED_EARLY

        calls = []
        for index, block in blocks.items():
            if block["type"] == "tool_use":
                written = arguments.get(index) or json.dumps(block.get("input") or {})
                calls.append(read_call(block["id"], block["name"], written))
                block["input"] = calls[-1].arguments
        # The API can send blank text and unsigned thinking, but refuses to take either back.
        items = [block for block in blocks.values() if _returnable(block)]
        text = "\n".join(block["text"] for block in items if block["type"] == "text")
        details = ending.get("stop_details") or {}
        refusal = ": ".join(filter(None, (details.get("category"), details.get("explanation"))))
        return Reply(
            scrub(text), tuple(calls), _STOPS.get(stop, "cut"), _usage(usage), self.native(items), scrub(refusal)
        )

    def _messages(self, messages: tuple[Message, ...]) -> list[Json]:
        turns: list[Json] = []
        for message in messages:
            role = "assistant" if message.sender == "assistant" else "user"
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += self.own_items(message) or _blocks(message)
        return turns


def _blocks(message: Message) -> list[Json]:
    if message.sender == "tool":
        result = {"type": "tool_result", "tool_use_id": _id(message.call_id), "content": message.text}
        return [{**result, "is_error": True} if message.failed else result]
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    return [
        *text,
        *({"type": "tool_use", "id": _id(c.id), "name": c.name, "input": c.arguments} for c in message.calls),
    ]


def _id(call_id: str) -> str:
    """Another provider's id may not be legal here."""
    return re.sub(r"[^\w-]", "_", call_id)


def _returnable(block: Json) -> bool:
    if block["type"] == "text":
        return bool(block.get("text", "").strip())
    return block["type"] != "thinking" or bool(block.get("signature"))


def _usage(usage: Json) -> Usage:
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    long = count(usage, "cache_creation", "ephemeral_1h_input_tokens")
    return Usage(count(usage, "input_tokens") + read + written, count(usage, "output_tokens"), read, written, long)
