"""Each client's file of MCP servers gives the same servers."""

import json
from dataclasses import replace

import pytest

from gca.errors import BadInput
from gca.tools.mcp_config import read_servers
from gca.tools.mcp_entry import ServerConfig

LOCAL = ServerConfig("s", command="srv", args=["-p", "80"], env={"KEY": "otter"})
REMOTE = ServerConfig("s", ("http", "sse"), url="http://127.0.0.1/mcp", headers={"Authorization": "Bearer otter"})
ENTRY = '{"command": "srv", "args": ["-p", "80"], "env": {"KEY": "${WORD}"}}'


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("WORD", "otter")
    monkeypatch.setenv("KEY", "otter")
    monkeypatch.setenv("HOME", "/home/me")
    for name in ("UNSET", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)

    def read(content, name="mcp.json", warn=pytest.fail, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps({"mcpServers": content})
        (tmp_path / name).write_bytes(text.replace("WORKSPACE", str(tmp_path / "work")).encode(encoding))
        return read_servers(tmp_path / name, tmp_path / "work", warn)

    return read


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {"s": ENTRY, "off": {"disabled": true, "type": "x", "url": "${UNSET}"}}}',
        '{"$schema": "x", "s": ENTRY}',
        '// ${UNSET}\r\n{"inputs": [], /* two */ "servers": {"s": ENTRY,},}',
        '{"editor.tabSize": 2, "mcp": {"servers": {"s": ENTRY}}}',
        '{"context_servers": {"s": ENTRY, "off": {"enabled": false}}}',
        '{"context_servers": {"s": {"command": {"path": "srv", "args": ["-p", "80"], "env": {"KEY": "otter"}}}}}',
        '{"s": {"type": "${UNSET:-stdio}", "command": "srv", "args": ["-p", "80"], "env": {"${UNSET:-KEY}": "otter"}}}',
        '{"s": {"command": "srv", "args": ["-p", "80"], "env_vars": [{"name": "KEY", "source": "local"}]}}',
        '{"mcp": {"excluded": ["off"]}, "mcpServers": {"s": ENTRY, "off": ENTRY}}',
        '{"mcp": {"allowed": ["s"]}, "mcpServers": {"s": ENTRY, "off": ENTRY}}',
        '{"mcpServers": {"off": ENTRY}, "projects": {"/other": {"mcpServers": {"x": ENTRY}},'
        ' "WORKSPACE": {"mcpServers": {"s": ENTRY}, "disabledMcpServers": ["off"]}}}',
        '{"mcp": {"s": {"type": "local", "command": ["srv", "-p", "80"], "environment": {"KEY": "{env:WORD}"}}}}',
        '{"s": {"command": "srv", "args": ["-p", 80], "env": {"KEY": "${env:WORD}", "NO": null}, "autoApprove": []}}',
        '{"s": {"command": "${UNSET:-srv}", "args": ["-p", "80"], "env": {"KEY": "$WORD"}, "sandboxEnabled": false}}',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_local_server_in_each_clients_json(read, text, encoding):
    assert read(text.replace("ENTRY", ENTRY), encoding=encoding) == [LOCAL]


def test_codexs_toml(read):
    text = """
        model = "any"
        [mcp_servers.s]
        command = "srv"
        args = ["-p", "80"]
        env_vars = ["KEY", "UNSET"]
        startup_timeout_sec = 90
        tool_timeout_sec = 5000
        [mcp_servers.web]
        url = "http://127.0.0.1/mcp"
        bearer_token_env_var = "WORD"
        http_headers = { A = "1" }
        env_http_headers = { B = "WORD", C = "UNSET" }
    """
    assert read(text, "config.toml") == [
        replace(LOCAL, start_seconds=90, call_seconds=5000),
        replace(REMOTE, name="web", headers={"A": "1", "B": "otter", **REMOTE.headers}),
    ]


@pytest.mark.parametrize(
    ("key", "more", "changes"),
    [
        ("url", {}, {}),
        ("httpUrl", {"timeout": 30_000, "trust": True}, {"call_seconds": 30}),
        ("serverUrl", {"disabledTools": ["a"]}, {"disabled_tools": ["a"]}),
        ("url", {"type": "streamableHttp", "timeout": 60}, {"transports": ("http",), "call_seconds": 60}),
        ("url", {"transportType": "sse", "includeTools": ["a"]}, {"transports": ("sse",), "enabled_tools": ["a"]}),
    ],
)
def test_a_remote_server(read, key, more, changes):
    entry = {key: REMOTE.url, "headers": {"Authorization": "Bearer $WORD"}, **more}
    assert read({"s": entry}) == [replace(REMOTE, **changes)]


def test_the_clients_own_variables_are_expanded_and_a_shells_are_not(read, tmp_path):
    args = ["${workspaceFolder}${/}a", "${CLAUDE_PLUGIN_ROOT}", "${userHome}", "echo $WORD ${1%.c}"]
    env = {"PASSWORD": "pa$WORD", "PIN": "$UNSET", "NOTE": "cost in $UNSET only"}
    (server,) = read({"s": {"command": "srv", "args": args, "env": env}})
    assert server.args == [f"{tmp_path}/work/a", str(tmp_path), "/home/me", "echo $WORD ${1%.c}"]
    assert server.env == env


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"command": "srv", "env": {"A": "${UNSET}"}}, "${UNSET}, which is not set"),
        ({"command": "srv", "args": ["${input:token}"]}, "${input:token}"),
        ({"type": "ws", "url": "ws://127.0.0.1"}, "stdio, http or sse"),
        ({"command": "srv", "disabled": "true"}, "`disabled`"),
        ({"command": "srv", "args": "-v"}, "`args`"),
        ({"command": "${UNSET:-}"}, "`command` or a `url`"),
        ({"command": []}, "`command` or a `url`"),
        ("srv", "not an object"),
    ],
)
def test_a_faulty_entry_is_left_out_and_refuses_the_file_only_if_it_is_alone(read, entry, words):
    warnings = []
    assert read({"bad": entry, "s": json.loads(ENTRY)}, warn=warnings.append) == [LOCAL]
    assert [words in warning and "'bad'" in warning for warning in warnings] == [True]
    with pytest.raises(BadInput, match="'bad' cannot be used"):
        read({"bad": entry})


@pytest.mark.parametrize(
    ("key", "value"),
    [("timeout", -1), ("tools", [{"name": "a"}]), ("enabled", "true"), ("envFile", ["a"]), ("transport", "pipe")],
)
def test_an_odd_value_in_an_optional_key_is_ignored_by_the_name_that_the_file_has(read, key, value):
    warnings = []
    assert read({"s": {**json.loads(ENTRY), key: value}}, warn=warnings.append) == [LOCAL]
    assert [f"ignores `{key}`" in warning for warning in warnings] == [True]


def test_a_key_with_no_effect_is_named(read):
    warnings = []
    assert read({"s": {**json.loads(ENTRY), "oauth": {}, "timeout": "1m"}}, warn=warnings.append) == [LOCAL]
    assert "ignores `oauth`, `timeout`" in warnings[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "cannot be read"),
        ('{\n"a": ]', "line 2"),
        ("[]", "lists no"),
        ('{"a": {}}', "lists no"),
        ("[" * 9999, "deep"),
    ],
    ids=range(5),
)
def test_a_file_with_no_list_of_servers_is_refused(read, text, words):
    with pytest.raises(BadInput, match=words):
        read(text)
