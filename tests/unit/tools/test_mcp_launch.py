"""Where a server runs, given its `cwd` and `envFile`, and which variables it gets."""

import threading

import pytest

from gca.errors import BadInput
from gca.sandbox.access import Access
from gca.sandbox.operator_commands import agent_code_in
from gca.sandbox.protected import Protected
from gca.shell.runner import Shell
from gca.tools.mcp_entry import ServerConfig
from gca.tools.mcp_launch import Launcher


@pytest.fixture
def access(tmp_path):
    for name in ("work/tools/server.js", "work/package.json", "work/.env", "srv/server.js", "srv/.env", "hidden/key"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("LD_DEBUG=all\n")
    links = {"work/out": "srv", "srv/in": "work/tools", "work/linked.env": "hidden/key"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    work = tmp_path / "work"
    access = Access(work, work / "vault", tmp_path / "temp", Protected(work, (), work / "vault"))
    access.set_rule("write", work)
    access.set_rule("hide", tmp_path / "hidden")
    return access


def start(access, words, environment=(), **entry):
    shell = Shell(access.workspace, dict(environment), str, str, threading.Event(), lambda argv: ["sandbox", *argv])
    command, *args = words.split()
    return Launcher(ServerConfig("s", command=command, args=args, **entry), shell, access).command()


@pytest.mark.parametrize(
    ("words", "entry", "is_sandboxed"),
    [
        ("node server.js", {"cwd": "tools"}, True),
        ("./server.js", {"cwd": "tools"}, True),
        ("node server.js", {"cwd": "../srv"}, False),
        ("node ../work/tools/server.js", {"cwd": "../srv"}, True),
        ("npx some-server", {"cwd": "../srv"}, False),
        ("npx some-server", {"cwd": "../srv/in"}, True),
        ("cat", {"cwd": "tools"}, False),
        ("cat", {"cwd": "out"}, True),
        ("cat", {"env_file": ".env"}, True),
        ("cat", {"env_file": "../srv/.env"}, False),
    ],
)
def test_cwd_and_env_file_count_in_the_choice_of_the_sandbox(access, words, entry, is_sandboxed):
    argv, variables = start(access, words, **entry)
    assert (argv[0] == "sandbox") == is_sandboxed
    assert ("LD_DEBUG" in variables) == ("env_file" in entry and not is_sandboxed)


@pytest.mark.parametrize(("name", "words"), [("linked.env", "a link to a hidden file"), ("no.env", "missing")])
def test_an_env_file_that_cannot_be_used(access, name, words):
    with pytest.raises(BadInput, match=words):
        start(access, "cat", env_file=name)


def test_proxies_and_certificates_are_passed_on_unless_agents_can_write_them(access):
    passed = {"https_proxy": "http://127.0.0.1:1", "NO_PROXY": "localhost", "SSL_CERT_FILE": "/etc/ssl/ca.pem"}
    others = {"TOKEN": "made-up", "NODE_EXTRA_CA_CERTS": str(access.workspace / "ca.pem")}
    _, variables = start(access, "cat", passed | others, env={"NO_PROXY": "own"})
    assert variables == {**passed, "NO_PROXY": "own", "PATH": variables["PATH"]}


@pytest.mark.parametrize(
    "script",
    [
        "# It's a comment.\nnode tools/server.js",
        "echo '#' # don't\nnode \\\n  tools/server.js # won't",
        "cat <<END\nIt's text.\nEND\nnode tools/server.js",
    ],
)
def test_agent_code_is_found_in_a_script_of_several_lines(access, script):
    assert agent_code_in(["sh", "-c", script], access.workspace, access) == access.workspace / "tools/server.js"
