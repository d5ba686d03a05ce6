"""A remote MCP server that refuses gca is diagnosed, and the keys in its entry reach neither agents nor the vault."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.harness import FINISH


class Refuses(BaseHTTPRequestHandler):
    """The first part of the path says how to answer."""

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        how = self.path.split("/")[1]
        status = {"echo": 400, "old": 405 if self.command == "POST" else 403}.get(how) or int(how)
        error = {"code": -32000, "message": f"Bad {self.path}, {self.headers['Authorization']}"}
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if how == "echo" else "text/plain")
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": None, "error": error}).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def address():
    with ThreadingHTTPServer(("127.0.0.1", 0), Refuses) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.unsandboxed
def test_a_refusal_gives_its_status_and_no_key(gca, address, tmp_path):
    cases = {
        "sse": ("401", "sse", "HTTP 401 Unauthorized. gca has no OAuth"),
        "http": ("401", "http", "HTTP 401 Unauthorized (Server returned an error response). gca has no OAuth"),
        "untyped": ("old", "", "HTTP 403 Forbidden"),
        "lost": ("404", "sse", "HTTP 404 Not Found. Check its `url`"),
        "echo": ("echo", "http", "HTTP 400 Bad Request (Bad /echo/[hidden]?key=[hidden], Bearer [hidden])"),
    }
    headers = {"Authorization": "Bearer otter-in-header"}
    servers = {
        name: {"type": kind, "url": f"{address}/{how}/otter-in-path?key=otter-in-query", "headers": headers}
        for name, (how, kind, _) in cases.items()
    }
    (file := tmp_path / "servers.json").write_text(json.dumps(servers))

    warnings = " ".join(gca("run", "Work.", *gca.script(FINISH), "--mcp", file, "--verify", "true").err.split())

    for name, (_, _, words) in cases.items():
        assert f"{name} did not start, so its tools are left out: {words}" in warnings
    assert "otter" not in warnings
    assert "mcp.log" not in warnings
    assert [path for path in gca.vault.rglob("*") if path.is_file() and b"otter" in path.read_bytes()] == []


def test_a_key_in_a_command_that_cannot_start_is_hidden(gca, tmp_path):
    (tmp_path / "m.json").write_text(
        json.dumps({"mcpServers": {"notes": {"command": "API_KEY=private-key npx notes"}}})
    )
    result = gca("run", "Work.", *gca.script(FINISH), "--mcp", tmp_path / "m.json")
    assert "API_KEY=[hidden]" in result.err and "private-key" not in result.err + gca.journal().read_text()
