"""The bare SDK and a subprocess, with several ways of treating a full context. Usage: loops.py WAY URL OBJECTIVE

The ways are:

- `floor`, which the docs call the bare loop. It throws its context away, and so is the least that a loop can cost.
- `floor-tuned`, which is the same with gca's shortcut around the SDK's processing of the history.
- `compaction`, which replaces the older messages with a summary.
- `growing`, which never shortens its context.
"""

import json
import subprocess
import sys
from typing import Any

import openai

WINDOW = 100_000
PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS: Any = [{"type": "function", "function": {"name": "bash", "parameters": PARAMETERS}}]


def tuned(create: Any) -> Any:
    """With gca's shortcut: in extra_body, the SDK does not walk the history."""
    return lambda messages, **options: create(messages=[], extra_body={"messages": messages}, **options)


def main(way: str, url: str, objective: str) -> None:
    create = openai.OpenAI(base_url=url, api_key="none").chat.completions.create
    if way == "floor-tuned":
        create = tuned(create)
    start = {"role": "user", "content": objective}
    messages: list[Any] = [start]
    while (reply := create(model="bench", messages=messages, tools=TOOLS)).choices[0].message.tool_calls:
        message: Any = reply.choices[0].message.to_dict()
        [call] = message["tool_calls"]
        command = json.loads(call["function"]["arguments"])["command"]
        result = subprocess.run(["bash", "-c", command], capture_output=True, text=True).stdout
        messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": result}]
        size = (reply.usage.total_tokens if reply.usage else 0) + len(result) // 4
        if way.startswith("floor") and size >= 0.85 * WINDOW:
            messages = [start, {"role": "user", "content": result.splitlines()[-1]}]
        elif way == "compaction" and size >= 0.92 * WINDOW:
            # At its cheapest: the summary is asked for on the cached context.
            asking = [*messages, {"role": "user", "content": "Summarise."}]
            summary = create(model="bench", messages=asking, tools=TOOLS, extra_headers={"x-gca-call": "handoff"})
            kept = 2 * round(0.3 * len(messages) / 2)
            messages = [start, {"role": "user", "content": summary.choices[0].message.content}, *messages[-kept:]]


if __name__ == "__main__":
    main(*sys.argv[1:])
