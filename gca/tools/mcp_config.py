"""Reads a `.mcp.json`."""

import importlib.util
import json
import os
import re
from pathlib import Path
from typing import Literal

import msgspec

from gca.errors import BadInput


class ServerConfig(msgspec.Struct):
    name: str
    type: Literal["stdio", "http", "streamable-http", "sse"] = "stdio"
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False


def read_servers(text: str, path: Path) -> list[ServerConfig]:
    def expand(match: re.Match[str]) -> str:
        if (value := os.environ.get(match[1])) is None and match[2] is None:
            raise BadInput(f"{path} uses ${{{match[1]}}}, which is not set. Export it.")
        return json.dumps(value)[1:-1] if value or match[2] is None else match[2]

    try:
        listed = json.loads(re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", expand, text))["mcpServers"]
        servers = [msgspec.convert({**server, "name": name}, ServerConfig) for name, server in listed.items()]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        shape = '{"mcpServers": {"NAME": {"command": "...", "args": []}}}'
        raise BadInput(
            f"{path} cannot be read ({type(error).__name__}: {error}). It should be like {shape}."
        ) from error
    if vague := next((server for server in servers if bool(server.command) == bool(server.url)), None):
        raise BadInput(f"{path}: the server {vague.name!r} needs either a `command` or a `url`. Give one.")
    if not importlib.util.find_spec("mcp"):
        raise BadInput(
            "--mcp needs the MCP SDK. Install gca again from its folder as '.[mcp]', with pip or pipx --force."
        )
    return [server for server in servers if not server.disabled]
