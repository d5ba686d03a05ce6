"""Turns Chat Completions requests into text for a player, and a player's text into a reply."""

import json
import re
import secrets
from typing import Any, NamedTuple

from bench.trials import TrialError, pictures

Json = dict[str, Any]
CALL = re.compile(r"^CALL\b[ \t]*([\w-]*)[ \t]*", re.MULTILINE)


class Part(NamedTuple):
    """The list of tools, or one message. A context is a list of parts, with the tools first."""

    role: str
    text: str


def read_context(body: Json) -> list[Part]:
    tools = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in body.get("tools") or [])
    return [Part("tools", tools), *map(read_message, body["messages"])]


def read_message(message: Json) -> Part:
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "\n".join(map(_read_piece, content))
    functions = [call["function"] for call in message.get("tool_calls") or []]
    calls = [f"CALL {function['name']} {function['arguments']}" for function in functions]
    return Part(message["role"], "\n".join(filter(None, [text, *calls])))


def _read_piece(piece: Json) -> str:
    return pictures.save(piece["image_url"]["url"]) if "image_url" in piece else piece.get("text", "")


def render(parts: list[Part]) -> str:
    return "\n".join(f"=== {part.role} ===\n{part.text or '(none)'}" for part in parts)


def parse_reply(reply: str) -> Json:
    """The assistant's message that a player's reply stands for."""
    if not reply.strip():
        raise TrialError("The reply is empty.")
    text, *rest = CALL.split(reply)
    calls = [_parse_call(index, *call) for index, call in enumerate(zip(rest[::2], rest[1::2], strict=True))]
    return {"role": "assistant", "content": text.strip() or None} | ({"tool_calls": calls} if calls else {})


def _parse_call(index: int, name: str, text: str) -> Json:
    which = f"CALL number {index + 1} ({name or 'with no name'})"
    try:
        arguments = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        near = text[max(error.pos - 30, 0) : error.pos + 30]
        hint = " Any text goes before the first CALL." if error.msg == "Extra data" else ""
        raise TrialError(f"The arguments of {which} are not valid JSON: {error.msg}, near {near!r}.{hint}") from error
    if not name or not isinstance(arguments, dict):
        raise TrialError(f"{which} needs a tool's name and then a JSON object.")
    # gca sends the arguments back in this compact form, so a reply has the same size when written and when read.
    function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))}
    return {"index": index, "id": f"call_{secrets.token_hex(6)}", "type": "function", "function": function}
