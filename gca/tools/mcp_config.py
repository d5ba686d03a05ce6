"""Reads the list of MCP servers from a `.mcp.json` file."""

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
    sandbox: bool | None = None
    """Whether the server runs in the sandbox. If this is not given, it does so if it would run an agent's code."""


def read_servers(text: str, path: Path) -> list[ServerConfig]:
    """Return the servers that are not disabled. `text` is the content of the file at `path`."""
    try:
        listed = json.loads(_expand_variables(text, path))["mcpServers"]
        servers = [msgspec.convert({**server, "name": name}, ServerConfig) for name, server in listed.items()]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        shape = '{"mcpServers": {"NAME": {"command": "...", "args": []}}}'
        raise BadInput(
            f"{path} cannot be read ({type(error).__name__}: {error}). It should be like {shape}."
        ) from error
    for server in servers:
        if bool(server.command) == bool(server.url):
            raise BadInput(f"{path}: the server {server.name!r} needs either a `command` or a `url`. Give one.")
    if not importlib.util.find_spec("mcp"):
        raise BadInput(
            "--mcp needs the MCP SDK. Install gca again from its folder as '.[mcp]', with pip or pipx --force."
        )
    return [server for server in servers if not server.disabled]


def _expand_variables(text: str, path: Path) -> str:
    """Replace each `${NAME}` and `${NAME:-default}` with the value of that environment variable."""

    def expand(match: re.Match[str]) -> str:
        name, default = match[1], match[2]
        value = os.environ.get(name)
        if not value and default is not None:
            return default
        if value is None:
            raise BadInput(f"{path} uses ${{{name}}}, which is not set. Export it.")
        return json.dumps(value)[1:-1]  # The value is escaped, because it goes inside a JSON string.

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", expand, text)
