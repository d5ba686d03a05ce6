"""OpenAI's Responses API, with nothing stored on the server."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from gca.core.schema.messages import Fault, Json, Message, Reply, Request, Usage
from gca.models.adapter import ENDED_EARLY, Adapter, count, read_call, scrub
from gca.models.faults import classify

SHORT_CACHE_SECONDS = 25 * 60
_HAS_CACHE_OPTIONS = re.compile(r"gpt-(5\.[6-9]|[6-9]|\d\d)")


class ResponsesAdapter(Adapter):
    def load_sdk(self) -> Any:
        import openai

        return openai

    def send(self, request: Request, headers: dict[str, str]) -> Any:
        options: Json = {"reasoning": {"effort": effort}} if (effort := self.effort_for(request)) else {}
        if request.tools:
            options["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": False,
                }
                for tool in request.tools
            ]
            if request.gap > SHORT_CACHE_SECONDS and _HAS_CACHE_OPTIONS.match(self.endpoint.name):
                options["prompt_cache_options"] = {"ttl": "12h"}
        return self.client.responses.create(
            model=self.endpoint.name,
            instructions=request.system,
            input=[item for message in request.messages for item in self.own_items(message) or _items(message)],
            max_output_tokens=request.max_output,
            prompt_cache_key="gca-" + hashlib.sha256(request.system.encode()).hexdigest()[:24],
            store=False,
            stream=True,
            extra_headers=headers,
            **options,
        )

    def read(self, events: Iterator[Json], request: Request) -> Reply | Fault:
        items: list[Json] = []
        response = None
        for event in events:
            match event["type"]:
                case "response.output_item.done":
                    items.append(event["item"])
                case "response.completed" | "response.incomplete" | "response.failed":
                    response = event["response"]
                case "error":
                    return classify(None, event)
        if response is None:
            return ENDED_EARLY
        error = response.get("error") or {}
        if re.fullmatch(r"(?!misalignment)\w+_policy(_violation)?", str(error.get("code"))):
            return Reply(stop="refusal", usage=_usage(response), refusal=scrub(error.get("message") or error["code"]))
        if error or response.get("status") == "failed":
            return classify(None, error)
        return self._reply(items or response.get("output") or [], response, request)

    def _reply(self, items: list[Json], response: Json, request: Request) -> Reply:
        # Reasoning cannot go back without its content, nor without the item that followed it.
        items = [item for item in items if item["type"] != "reasoning" or item.get("encrypted_content")]
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        calls = []
        for item in items:
            if item["type"] == "function_call":
                calls.append(read_call(item["call_id"], item["name"], item.get("arguments") or ""))
                if calls[-1].unparsed is not None:  # some servers fail on broken JSON in the history
                    item["arguments"] = "{}"
        parts = [part for item in items if item["type"] == "message" for part in item.get("content") or []]
        text = "\n".join(part.get("text") or part.get("refusal") or "" for part in parts)
        usage, reason = _usage(response), (response.get("incomplete_details") or {}).get("reason")
        stop: Any = "end"
        if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
            stop = "refusal"
        elif response.get("status") == "incomplete" or usage.output == request.max_output:  # llama.cpp never says so
            stop = "cut"
        return Reply(scrub(text), tuple(calls), stop, usage, self.native(items))


def _items(message: Message) -> list[Json]:
    if message.sender == "tool":
        return [{"type": "function_call_output", "call_id": message.call_id, "output": message.text}]
    if message.sender == "user":
        return [{"role": "user", "content": message.text}]
    text = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": message.text}]}
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)}
        for call in message.calls
    ]
    return [text, *calls] if message.text.strip() else [*calls]


def _usage(response: Json) -> Usage:
    return Usage(
        count(response, "usage", "input_tokens"),
        count(response, "usage", "output_tokens"),
        count(response, "usage", "input_tokens_details", "cached_tokens"),
        count(response, "usage", "input_tokens_details", "cache_write_tokens"),
    )
