"""Turns one server's entry, with the keys of whichever client wrote it, into a `ServerConfig`."""

import json
import re
from collections.abc import Mapping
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
# A bad value in one of these is a fault. In any other key it is ignored, because clients give one key several meanings.
_ESSENTIAL_KEYS = ("type", "command", "args", "env", "url", "headers", "disabled")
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


class _NamedVariable(msgspec.Struct):
    name: str


class _Entry(msgspec.Struct):
    """The keys that gca reads, before variables are expanded. Those with underscores are as Codex names them."""

    type: str = ""
    command: str | list[str] = ""
    args: list[_Scalar] = []
    cwd: str = ""
    env: dict[str, _Scalar | None] = {}
    env_vars: list[str | _NamedVariable] = []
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
    # The caller has acted on these two. They are here so that a value which is not true or false is noticed.
    disabled: bool = False
    enabled: bool = True


def read_entry(name: str, given: object, variables: Variables) -> tuple[ServerConfig, list[str]]:
    """Return the server, and the keys that have no effect. Raise `ValueError` with the fault and its fix."""
    entry, ignored = _convert(given)
    words = [entry.command] if isinstance(entry.command, str) else entry.command or [""]
    command, *args = (variables.expand(_text(word)) for word in (*words, *entry.args))
    env, headers = _expanded(entry.env, variables), _expanded(entry.headers, variables)
    passed_on = (each if isinstance(each, str) else each.name for each in entry.env_vars)
    headers |= {key: value for key, source in entry.env_http_headers.items() if (value := variables.get(source))}
    if entry.bearer_token_env_var:
        headers["Authorization"] = f"Bearer {variables.require(entry.bearer_token_env_var)}"
    timeout = entry.timeout if entry.timeout <= _MAX_TIMEOUT_IN_SECONDS else entry.timeout / 1000
    server = ServerConfig(
        name=variables.expand(name),
        transports=_transports(variables.expand(entry.type), has_command=bool(command)),
        command=command,
        args=args,
        cwd=variables.expand(entry.cwd),
        env={key: value for key in passed_on if (value := variables.get(key)) is not None} | env,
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
    if isinstance(command := given.get("command"), dict):  # Zed's older form has `path`, `args` and `env` in there.
        given = given | {"command": None} | {"command" if key == "path" else key: each for key, each in command.items()}
    fields, ignored = {}, []
    for key, value in given.items():
        # `"sandboxEnabled": false` is VS Code's default, and must not give an agent's code the operator's rights.
        if value is None or _HARMLESS_KEY.fullmatch(key) or (key, value) == ("sandboxEnabled", False):
            continue
        if _is_usable(key, value):
            fields[_FIELD_OF.get(key, key)] = value
        else:
            ignored.append(key)
    return msgspec.convert(fields, _Entry), ignored


def _is_usable(key: str, value: object) -> bool:
    name = _FIELD_OF.get(key, key)
    try:
        entry = msgspec.convert({name: value}, _Entry)
    except msgspec.ValidationError as error:
        if key in _ESSENTIAL_KEYS:
            raise ValueError(f"{str(error).replace('`$.', '`')}. Correct that") from error
        return False
    return name in _Entry.__struct_fields__ and (key == "type" or bool(_KNOWN_TYPE.fullmatch(entry.type)))


def _expanded(table: Mapping[str, _Scalar | None], variables: Variables) -> dict[str, str]:
    return {
        variables.expand(key): variables.expand_value(_text(value)) for key, value in table.items() if value is not None
    }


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
