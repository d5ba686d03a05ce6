"""Turns one server's entry, with the keys of whichever client wrote it, into a `ServerConfig`."""

import json
import re
from dataclasses import dataclass, field
from typing import Annotated, Literal

import msgspec

from gca.tools.mcp_variables import Variables

Transport = Literal["stdio", "http", "sse"]

START_SECONDS = 45
# Cline gives `timeout` in seconds, up to this many. Claude Code and Gemini CLI give it in milliseconds.
_MAX_TIMEOUT_IN_SECONDS = 3600
_OTHER_NAMES = {
    "type": ("transport", "transportType"),
    "url": ("httpUrl", "serverUrl"),
    "env": ("environment",),
    "env_file": ("envFile",),
    "headers": ("http_headers",),
    "enabled_tools": ("includeTools", "tools"),
    "disabled_tools": ("excludeTools", "disabledTools"),
    "sandbox": ("sandboxEnabled",),
}
_FIELD_OF = {other: name for name, others in _OTHER_NAMES.items() for other in others}
# A value of another type means something else, as Codex's table of `tools` and OpenCode's table for `timeout` do.
_ONLY_READ_AS: dict[str, type | tuple[type, ...]] = {"tools": list, "timeout": (int, float), "transport": str}
# These keys need no warning. They are labels, or serve a client's own interface, such as its prompts for approval.
_HARMLESS_KEY = re.compile(
    r"[$_/].*|name|description|comment|source|gallery|version|dev|trust|autoApprove|always(Allow|Load)|.*approval_mode"
)
_KNOWN_TYPE = re.compile(r"|stdio|local|remote|sse|(streamable[-_]?)?http", re.IGNORECASE)

_Scalar = str | bool | int | float
_Seconds = Annotated[float, msgspec.Meta(ge=0, lt=1e15)]


@dataclass(frozen=True)
class ServerConfig:
    name: str
    transports: tuple[Transport, ...] = ("stdio",)
    """These are tried in order."""
    command: str = ""
    args: list[str] = field(default_factory=list)
    cwd: str = ""
    env: dict[str, str] = field(default_factory=dict)
    env_file: str = ""
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    sandbox: bool | None = None
    """Whether the server runs in the sandbox. If this is not given, it does so if it would run an agent's code."""
    start_seconds: float = START_SECONDS
    call_seconds: float | None = None
    """If this is not given, the `mcp-timeout` setting applies."""
    enabled_tools: list[str] | None = None
    disabled_tools: list[str] = field(default_factory=list)

    def offers(self, tool: str) -> bool:
        is_enabled = self.enabled_tools is None or tool in self.enabled_tools or "*" in self.enabled_tools
        return is_enabled and tool not in self.disabled_tools


class _Entry(msgspec.Struct):
    """The keys that gca reads, before variables are expanded. Those with underscores are as Codex names them."""

    type: str = ""
    command: str | list[str] = ""
    args: list[_Scalar] = []
    cwd: str = ""
    env: dict[str, _Scalar | None] = {}
    env_vars: list[str] = []
    env_file: str = ""
    url: str = ""
    headers: dict[str, _Scalar] = {}
    env_http_headers: dict[str, str] = {}
    bearer_token_env_var: str = ""
    sandbox: bool | None = None
    timeout: _Seconds = 0
    tool_timeout_sec: _Seconds = 0
    startup_timeout_sec: _Seconds = 0
    startup_timeout_ms: _Seconds = 0
    enabled_tools: list[str] | None = None
    disabled_tools: list[str] = []
    # The caller has acted on these two. They are here so that a value which is not true or false is refused.
    disabled: bool = False
    enabled: bool = True


def read_entry(name: str, given: object, variables: Variables) -> tuple[ServerConfig, list[str]]:
    """Return the server, and the keys that have no effect. Raise `ValueError` with the fault and its fix."""
    entry, ignored = _convert(given)
    words = [entry.command] if isinstance(entry.command, str) else entry.command or [""]
    command, *args = (variables.expand(_text(word)) for word in (*words, *entry.args))
    env = {key: variables.expand_value(_text(value)) for key, value in entry.env.items() if value is not None}
    headers = {key: variables.expand_value(_text(value)) for key, value in entry.headers.items()}
    headers |= {key: value for key, source in entry.env_http_headers.items() if (value := variables.get(source))}
    if entry.bearer_token_env_var:
        headers["Authorization"] = f"Bearer {variables.require(entry.bearer_token_env_var)}"
    timeout = entry.timeout if entry.timeout <= _MAX_TIMEOUT_IN_SECONDS else entry.timeout / 1000
    server = ServerConfig(
        name=name,
        transports=_transports(entry.type, has_command=bool(command)),
        command=command,
        args=args,
        cwd=variables.expand(entry.cwd),
        env={key: value for key in entry.env_vars if (value := variables.get(key)) is not None} | env,
        env_file=variables.expand(entry.env_file),
        url=variables.expand(entry.url),
        headers=headers,
        sandbox=entry.sandbox,
        start_seconds=max(START_SECONDS, entry.startup_timeout_sec, entry.startup_timeout_ms / 1000),
        call_seconds=entry.tool_timeout_sec or timeout or None,
        enabled_tools=entry.enabled_tools,
        disabled_tools=entry.disabled_tools,
    )
    if bool(server.command) == bool(server.url):
        raise ValueError("It needs either a `command` or a `url`. Give one")
    return server, ignored


def _convert(given: object) -> tuple[_Entry, list[str]]:
    if not isinstance(given, dict):
        raise ValueError('It is not an object. Write it like {"command": "...", "args": []}')
    fields, ignored = {}, []
    for key, value in given.items():
        name = _FIELD_OF.get(key, key)
        is_read = name in _Entry.__struct_fields__ and isinstance(value, _ONLY_READ_AS.get(key, object))
        if not is_read and not _HARMLESS_KEY.fullmatch(key):
            ignored.append(key)
        # `"sandboxEnabled": false` is VS Code's default, and must not give an agent's code the operator's rights.
        elif is_read and value is not None and (key, value) != ("sandboxEnabled", False):
            fields[name] = value
    try:
        return msgspec.convert(fields, _Entry), ignored
    except msgspec.ValidationError as error:
        raise ValueError(f"{str(error).replace('`$.', '`')}. Correct that") from error


def _transports(given: str, *, has_command: bool) -> tuple[Transport, ...]:
    kind = given.lower()
    if not _KNOWN_TYPE.fullmatch(kind):
        raise ValueError(f"Its `type` is {given!r}. Give stdio, http or sse")
    if has_command:
        return ("stdio",)
    if kind == "sse":
        return ("sse",)
    return ("http",) if kind.endswith("http") else ("http", "sse")


def _text(value: _Scalar) -> str:
    return value if isinstance(value, str) else json.dumps(value)
